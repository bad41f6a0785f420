//! Running a call on the package's own threads, without the GIL, where Python can watch it and stop it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use logitron::{Error, ErrorKind, Progress, Result};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::raised;

/// It is never dropped: in a forked child that would wait for threads which are not there.
#[pyclass(frozen)]
pub struct Pool(&'static ThreadPool);

#[pymethods]
impl Pool {
    #[new]
    fn new(threads: usize) -> PyResult<Self> {
        let refused = |error| {
            raised(Error::new(
                ErrorKind::Other,
                format_args!("{error}: set fewer threads"),
            ))
        };
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_err(refused)?;
        Ok(Self(Box::leak(Box::new(pool))))
    }

    /// Those that this process may use, also within a container.
    #[staticmethod]
    fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}

#[derive(Default)]
struct Watch {
    is_stopped: AtomicBool,
    steps: AtomicUsize,
}

#[pyclass(frozen)]
pub struct Job {
    pool: &'static ThreadPool,
    watch: Arc<Watch>,
}

#[pymethods]
impl Job {
    #[new]
    fn new(pool: &Pool) -> Self {
        Self {
            pool: pool.0,
            watch: Arc::default(),
        }
    }

    fn stop(&self) {
        self.watch.is_stopped.store(true, Relaxed);
    }

    /// The iterations of all its fits so far.
    fn steps(&self) -> usize {
        self.watch.steps.load(Relaxed)
    }
}

impl Job {
    pub fn run<R: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce() -> Result<R> + Send,
    ) -> PyResult<R> {
        py.detach(|| self.pool.install(call)).map_err(raised)
    }

    pub fn observer(&self) -> impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let watch = Arc::clone(&self.watch);
        move |_| {
            watch.steps.fetch_add(1, Relaxed);
            if watch.is_stopped.load(Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }

    /// A stopped fit returns its model so far, which must not be taken further.
    pub fn check(&self) -> Result<()> {
        match self.watch.is_stopped.load(Relaxed) {
            true => Err(Error::new(ErrorKind::Stopped, "the fit was interrupted")),
            false => Ok(()),
        }
    }
}
