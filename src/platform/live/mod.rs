//! The live side of the seam: tokio, real threads and real files. Its results are measured.
#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this is the side that touches the world"
)]

mod clock;
mod disk;

use std::{
    hash::{BuildHasher, RandomState},
    io, panic,
    sync::Arc,
    task::{Context, Poll, Waker},
    thread,
};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use self::clock::Clock;
pub(crate) use self::disk::RealDisk;
use super::{task::Task, timers::TimerKey};
use crate::model::{cost::Costs, time::Time};

#[derive(Clone)]
pub(crate) struct Live {
    runtime: Handle,
    clock: Arc<Clock>,
    /// Set if work takes at least as long as it would on modelled hardware.
    pace: Option<Arc<Costs>>,
}

impl Live {
    /// Uses the tokio runtime of the calling task.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            runtime: Handle::try_current().map_err(io::Error::other)?,
            clock: Arc::new(Clock::start()?),
            pace: None,
        })
    }

    pub fn paced(mut self, pace: Option<Costs>) -> Self {
        self.pace = pace.map(Arc::new);
        self
    }

    #[inline]
    pub(super) fn pace(&self) -> Option<&Costs> {
        self.pace.as_deref()
    }

    pub(super) fn now(&self) -> Time {
        self.clock.now()
    }

    pub(super) fn set_timer(
        &self,
        existing: Option<TimerKey>,
        deadline: Time,
        waker: &Waker,
    ) -> TimerKey {
        self.clock.set_timer(existing, deadline, waker)
    }

    pub(super) fn cancel_timer(&self, timer: TimerKey) {
        self.clock.cancel_timer(timer);
    }

    /// Keeps a task whose calls never wait from starving the others.
    pub(super) fn take_turns(&self, context: &mut Context<'_>) -> Poll<()> {
        tokio::task::coop::poll_proceed(context).map(|budget| budget.made_progress())
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        Task::live(self.runtime.spawn(work))
    }

    pub(super) fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let span = tracing::Span::current();
        Task::live(self.runtime.spawn_blocking(move || span.in_scope(work)))
    }
}

/// A thread for one task that blocks on the disk.
pub(super) fn spawn_thread(
    name: String,
    work: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    thread::Builder::new()
        .name(name)
        .spawn(|| pollster::block_on(work))?;
    Ok(())
}

pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Maps `items` and keeps their order.
pub(crate) fn map_on_threads<I: Send, T: Send>(
    threads: usize,
    items: Vec<I>,
    map: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let Ok(parts) = fold_on_threads(
        threads,
        items.into_iter().enumerate(),
        Vec::new,
        |part, (number, item)| {
            part.push((number, map(item)));
            Ok::<_, std::convert::Infallible>(())
        },
    );
    let mut outputs: Vec<_> = parts.into_iter().flatten().collect();
    outputs.sort_by_key(|&(number, _)| number);
    outputs.into_iter().map(|(_, output)| output).collect()
}

/// Each call has threads of its own, not a pool, so that one structure's recovery never queues behind another's.
pub(crate) fn fold_on_threads<I: Send, A: Send, E: Send>(
    threads: usize,
    items: impl ExactSizeIterator<Item = I> + Send,
    start: impl Fn() -> A + Sync,
    fold: impl Fn(&mut A, I) -> Result<(), E> + Sync,
) -> Result<Vec<A>, E> {
    let threads = threads.min(items.len());
    let items = Mutex::new(Some(items));
    let next = || items.lock().as_mut()?.next();
    let work = || {
        let mut accumulator = start();
        while let Some(item) = next() {
            fold(&mut accumulator, item).inspect_err(|_| *items.lock() = None)?;
        }
        Ok(accumulator)
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads)
            .flat_map(|_| thread::Builder::new().spawn_scoped(scope, work))
            .collect();
        let joined = others.into_iter().map(|other| {
            other
                .join()
                .unwrap_or_else(|panic| panic::resume_unwind(panic))
        });
        std::iter::once(work()).chain(joined).collect()
    })
}
