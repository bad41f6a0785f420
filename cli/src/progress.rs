//! Bars on standard error. They are drawn only on a terminal, and only once a job has lasted.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use logitron::Progress;

const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// The length of a bar that shows a share.
const WHOLE: u64 = 1000;

pub fn is_shown() -> bool {
    io::stderr().is_terminal()
}

/// It is wiped when it is dropped.
pub struct Bar {
    bar: ProgressBar,
    /// The thread that draws it, which ends when the sender is dropped.
    painter: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Bar {
    fn new(template: &str, length: Option<u64>) -> Self {
        let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden());
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        let painter = is_shown().then(|| paint(bar.clone())).flatten();
        Self { bar, painter }
    }

    pub fn hidden() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            painter: None,
        }
    }

    /// For a source of so many bytes, if that is known.
    pub fn of_reading(bytes: Option<u64>) -> Self {
        match bytes {
            Some(_) => Self::new(
                "reading {bar:30} {bytes} of {total_bytes} [{elapsed}]",
                bytes,
            ),
            None => Self::new("reading {spinner} {bytes} [{elapsed}]", None),
        }
    }

    /// For a job that says nothing of how far it is.
    pub fn of_waiting(job: &str) -> Self {
        Self::new(&format!("{job} {{spinner}} [{{elapsed}}]"), None)
    }

    pub fn of_fit() -> Self {
        Self::new("fitting {bar:30} {msg} [{elapsed}]", Some(WHOLE))
    }

    /// For a path, or for tuning, of about so many fits.
    pub fn of_fits(job: &str, fits: usize) -> Self {
        Self::new(
            &format!("{job} {{bar:30}} fit {{pos}} of about {{len}} [{{elapsed}}]"),
            Some(fits as u64),
        )
    }

    pub fn counting<R: io::Read>(&self, source: R) -> impl io::Read + use<R> {
        self.bar.wrap_read(source)
    }

    /// Runs a job that writes to the terminal.
    pub fn aside<R>(&self, job: impl FnOnce() -> R) -> R {
        self.bar.suspend(job)
    }

    /// Shows the share of any `steps` that a fit has taken, or else of the digits that its gap has to lose.
    pub fn fit_observer(
        &self,
        steps: Option<usize>,
        tolerance: f64,
    ) -> impl Fn(&Progress) -> ControlFlow<()> + use<> {
        let bar = self.bar.clone();
        move |at| {
            let of_gap = at.gap().map_or(0.0, |gap| gap.value().log(tolerance));
            let share = steps.map_or(of_gap, |steps| at.iterations() as f64 / steps as f64);
            bar.set_position(bar.position().max((share.min(1.0) * WHOLE as f64) as u64));
            bar.set_message(format!(
                "iteration {}, objective {:.8}",
                at.iterations(),
                at.objective()
            ));
            ControlFlow::Continue(())
        }
    }

    /// Counts the fits that start.
    pub fn fits_observer(&self) -> impl Fn(&Progress) -> ControlFlow<()> + use<> {
        let bar = self.bar.clone();
        move |at| {
            if at.iterations() == 0 {
                bar.inc(1);
                bar.set_length(bar.length().unwrap_or(0).max(bar.position()));
            }
            ControlFlow::Continue(())
        }
    }
}

fn paint(bar: ProgressBar) -> Option<(mpsc::Sender<()>, JoinHandle<()>)> {
    let (sender, receiver) = mpsc::channel();
    let goes_on = move |wait| receiver.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    let draw = move || {
        if goes_on(DELAY) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while goes_on(TICK) {
                bar.tick();
            }
        }
    };
    Some((sender, std::thread::Builder::new().spawn(draw).ok()?))
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((sender, painter)) = self.painter.take() {
            drop(sender);
            _ = painter.join();
        }
        self.bar.finish_and_clear();
    }
}
