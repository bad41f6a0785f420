//! An all-reduce from outside the crate, whose workers are threads.

use std::sync::{Barrier, Mutex};

use logitron::{AllReduce, Result};

pub const WORKERS: usize = 4;

struct Thread<'a>(usize, &'a Barrier, &'a Mutex<[Vec<f64>; WORKERS]>);

impl AllReduce for Thread<'_> {
    fn worker(&self) -> usize {
        self.0
    }

    fn workers(&self) -> usize {
        WORKERS
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.2.lock().unwrap()[self.0] = values.to_vec();
        self.1.wait();
        let all = self.2.lock().unwrap().clone();
        self.1.wait();
        assert!(
            all.iter().all(|theirs| theirs.len() == values.len()),
            "the lengths differ"
        );
        values
            .iter_mut()
            .enumerate()
            .for_each(|(i, value)| *value = all.iter().map(|theirs| theirs[i]).sum());
        Ok(())
    }
}

pub fn on_all<R: Send>(job: impl Fn(usize, &dyn AllReduce) -> R + Sync) -> [R; WORKERS] {
    let (barrier, slots) = (Barrier::new(WORKERS), Mutex::default());
    let work = &|worker| job(worker, &Thread(worker, &barrier, &slots));
    std::thread::scope(|scope| {
        std::array::from_fn(|worker| scope.spawn(move || work(worker)))
            .map(|thread| thread.join().unwrap())
    })
}
