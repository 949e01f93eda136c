//! Doing the library's work with the interpreter lock released.
//!
//! It never runs on Rayon's global pool, whose threads a forked process would lack and wait for.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use trainer::Cancellation;

use crate::errors::guarded;

/// How often Ctrl-C is looked for, and progress is shown.
const POLL: Duration = Duration::from_millis(50);
/// How long cancelled work is waited for. A fit that cannot stop halfway then ends by itself, unheeded.
const WIND_DOWN: Duration = Duration::from_secs(1);
/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

struct KeptPool {
    process: u32,
    threads: usize,
    pool: Arc<ThreadPool>,
}

static KEPT: Mutex<Option<KeptPool>> = Mutex::new(None);

fn new_pool(threads: usize) -> PyResult<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map_err(|error| PyValueError::new_err(format!("threads: cannot start {threads}: {error}")))
}

fn kept_pool(threads: usize) -> PyResult<Arc<ThreadPool>> {
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    // Dropping the pool of a parent process would signal threads that are not here.
    std::mem::forget(kept.take_if(|kept| kept.process != process));
    if let Some(kept) = kept.as_ref().filter(|kept| kept.threads == threads) {
        return Ok(kept.pool.clone());
    }
    let pool = Arc::new(new_pool(threads)?);
    *kept = Some(KeptPool { process, threads, pool: pool.clone() });
    Ok(pool)
}

/// For short work, on threads that are kept between calls.
pub fn briefly<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce() -> trainer::Result<T> + Send,
) -> PyResult<T> {
    let pool = kept_pool(threads)?;
    py.detach(|| pool.install(|| guarded(work)))
}

/// What long work shares with the thread that waits for it.
#[derive(Clone, Default)]
pub struct Watch {
    pub cancellation: Cancellation,
    /// The bits of an f64.
    share: Arc<AtomicU64>,
}

impl Watch {
    pub fn advance_to(&self, share: f64) {
        self.share.store(share.to_bits(), Ordering::Relaxed);
    }

    fn attend(&self, py: Python<'_>, progress: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        py.check_signals()?;
        let share = f64::from_bits(self.share.load(Ordering::Relaxed));
        progress.map_or(Ok(()), |progress| progress.call1((share,)).map(drop))
    }
}

/// For long work, on threads of its own. Ctrl-C, or an exception from `progress`, cancels it.
pub fn watched<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    progress: Option<&Bound<'_, PyAny>>,
    work: impl FnOnce(&Watch) -> trainer::Result<T> + Send + 'static,
) -> PyResult<T> {
    let watch = Watch::default();
    let shared = watch.clone();
    let (sender, receiver) = mpsc::channel();
    let pool = new_pool(threads)?;
    pool.spawn(move || drop(sender.send(guarded(|| work(&shared)))));
    let receiver = Mutex::new(receiver);
    let wait = |time| py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(time));
    loop {
        match wait(POLL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("the work ended with no result"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(interruption) = watch.attend(py, progress) {
            watch.cancellation.cancel();
            drop(wait(WIND_DOWN));
            return Err(interruption);
        }
    }
}
