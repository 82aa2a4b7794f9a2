//! A handle on a spawned task, the same on both sides of the seam.

use std::{
    fmt, panic,
    pin::Pin,
    task::{Context, Poll, ready},
};

use super::sim::JoinHandle;

/// A running task. Awaiting it gives its output, or `None` if it was crashed. Dropping it lets the task run on.
pub struct Task<T>(Handle<T>);

enum Handle<T> {
    Live(tokio::task::JoinHandle<T>),
    Simulated(JoinHandle<T>),
}

impl<T> Task<T> {
    pub(super) fn live(handle: tokio::task::JoinHandle<T>) -> Self {
        Self(Handle::Live(handle))
    }

    pub(super) fn simulated(handle: JoinHandle<T>) -> Self {
        Self(Handle::Simulated(handle))
    }

    /// Ends the task where it is waiting, as if its program had abended, and waits until it is gone.
    ///
    /// What it owned is dropped, so its connections back out. Returns its output if it had already finished.
    pub async fn crash(self) -> Option<T> {
        match &self.0 {
            Handle::Live(handle) => handle.abort(),
            Handle::Simulated(handle) => handle.crash(),
        }
        self.await
    }

    /// The output of a task that nobody crashes. If its runtime ends first, so does the caller.
    pub(crate) async fn output(self) -> T {
        match self.await {
            Some(output) => output,
            None => std::future::pending().await,
        }
    }
}

impl<T> Future for Task<T> {
    type Output = Option<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        match &mut self.0 {
            Handle::Live(handle) => Poll::Ready(match ready!(Pin::new(handle).poll(context)) {
                Ok(output) => Some(output),
                Err(error) if error.is_panic() => panic::resume_unwind(error.into_panic()),
                Err(_) => None,
            }),
            Handle::Simulated(handle) => handle.poll(context),
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
