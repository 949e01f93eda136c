//! Threads that take tasks from a list, while the calling thread hears how far they are.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::{Error, Result};

/// A task, and what hears of each further share of it that is done.
pub(super) type Work<'a, Task, Output> = dyn Fn(Task, &dyn Fn(f64)) -> Result<Output> + Sync + 'a;

pub(super) struct Crew {
    pub pool: rayon::ThreadPool,
}

enum Message<Task, Output> {
    Advanced { task: Task, share: f64 },
    Finished(Result<Output>),
}

impl Crew {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        Ok(Self { pool: pool.map_err(|error| Error::Limit(format!("cannot start {threads} threads: {error}")))? })
    }

    /// Outputs come in the order that tasks end. A thread that finds no task left is free to help with the others.
    pub fn run<Task: Copy + Send + Sync, Output: Send>(
        &self,
        tasks: &[Task],
        at_once: usize,
        work: &Work<Task, Output>,
        advanced: &mut dyn FnMut(Task, f64),
    ) -> Result<Vec<Output>> {
        let next = &AtomicUsize::new(0);
        let (sender, receiver) = mpsc::channel();
        let mut outcomes = Vec::new();
        self.pool.in_place_scope(|scope| {
            scope.spawn_broadcast(move |_, thread| {
                if thread.index() >= at_once {
                    return;
                }
                while let Some(&task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let outcome = work(task, &|share| drop(sender.send(Message::Advanced { task, share })));
                    if outcome.is_err() {
                        next.store(tasks.len(), Ordering::Relaxed);
                    }
                    drop(sender.send(Message::Finished(outcome)));
                }
            });
            for message in receiver {
                match message {
                    Message::Advanced { task, share } => advanced(task, share),
                    Message::Finished(outcome) => outcomes.push(outcome),
                }
            }
        });
        outcomes.into_iter().collect()
    }
}
