//! Waiting for a simulated task's output.

use std::{
    sync::Arc,
    task::{Context, Poll, Waker},
};

use parking_lot::Mutex;

use super::{schedule::TaskId, world::World};
use crate::model::time::Time;

/// Dropping it lets the task run on.
pub(in crate::platform) struct JoinHandle<T> {
    world: Arc<World>,
    id: TaskId,
    outcome: Arc<Mutex<Outcome<T>>>,
}

struct Outcome<T> {
    /// `None` if the task was crashed.
    output: Option<T>,
    ended_at: Option<Time>,
    waiter: Option<Waker>,
}

/// It lives inside the task, and so is dropped however the task ends.
struct Ending<T> {
    world: Arc<World>,
    outcome: Arc<Mutex<Outcome<T>>>,
}

impl<T> JoinHandle<T> {
    pub(super) fn spawn(world: &Arc<World>, work: impl Future<Output = T> + Send + 'static) -> Self
    where
        T: Send + 'static,
    {
        let outcome = Arc::new(Mutex::new(Outcome {
            output: None,
            ended_at: None,
            waiter: None,
        }));
        let ending = Ending {
            world: Arc::clone(world),
            outcome: Arc::clone(&outcome),
        };
        let id = world.spawn(Some(Box::pin(async move {
            let output = work.await;
            ending.outcome.lock().output = Some(output);
            drop(ending);
        })));
        Self {
            world: Arc::clone(world),
            id,
            outcome,
        }
    }

    pub fn crash(&self) {
        self.world.crash(self.id);
    }

    pub fn poll(&self, context: &mut Context<'_>) -> Poll<Option<T>> {
        let mut outcome = self.outcome.lock();
        let Some(ended_at) = outcome.ended_at else {
            outcome.waiter = Some(context.waker().clone());
            return Poll::Pending;
        };
        self.world.owe_until(ended_at);
        Poll::Ready(outcome.output.take())
    }
}

impl<T> Drop for Ending<T> {
    fn drop(&mut self) {
        let mut outcome = self.outcome.lock();
        outcome.ended_at = Some(self.world.task_time());
        let waiter = outcome.waiter.take();
        drop(outcome);
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    }
}
