//! The seam between the engine and the world: time, tasks, files, parallel work and the cost of a request.
//!
//! The live side is tokio, real files and real threads. The simulated side is one thread, a virtual clock and a
//! disk in memory.

pub(crate) mod disk;
pub(crate) mod live;
pub(crate) mod sim;
pub(crate) mod task;
mod timers;

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use self::{live::Live, sim::Simulation, task::Task, timers::TimerKey};
use crate::model::{cost::Costs, time::Time};

#[derive(Clone)]
pub(crate) enum Platform {
    Live(Live),
    Simulated(Simulation),
}

impl Platform {
    pub fn now(&self) -> Time {
        match self {
            Self::Live(live) => live.now(),
            Self::Simulated(simulation) => simulation.clock(),
        }
    }

    /// The prices of modelled hardware. Live work costs what it takes.
    pub fn costs(&self) -> Option<&Costs> {
        match self {
            Self::Live(_) => None,
            Self::Simulated(simulation) => Some(simulation.costs()),
        }
    }

    pub fn sleep_until(&self, deadline: Time) -> Sleep<'_> {
        Sleep { platform: self, deadline, timer: None }
    }

    pub fn sleep(&self, span: Duration) -> Sleep<'_> {
        self.sleep_until(self.now() + span)
    }

    /// Sleeps, for a task that waits on nothing else meanwhile. That lets the simulator move its clock without
    /// leaving the task when nothing else is due. With no time to pass, other tasks still get a turn now and then.
    pub async fn pass_until(&self, deadline: Time) {
        match self {
            Self::Live(live) if deadline == Time::default() || deadline <= live.now() => live.take_turns().await,
            Self::Simulated(simulation) if simulation.skip_to(deadline) => {}
            _ => self.sleep_until(deadline).await,
        }
    }

    /// Charges a modelled cost. It takes no time on the live platform.
    pub async fn spend(&self, price: impl FnOnce(&Costs) -> Duration) {
        let done = match self {
            Self::Live(_) => Time::default(),
            Self::Simulated(simulation) => simulation.clock() + simulation.charge(price),
        };
        self.pass_until(done).await;
    }

    /// The output of `work`, or `None` if the deadline comes first.
    pub async fn before<T>(&self, deadline: Time, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut timer) = (pin!(work), self.sleep_until(deadline));
        poll_fn(|context| {
            // The timer goes first so that the simulator knows of it before `work` moves the clock.
            let late = Pin::new(&mut timer).poll(context).is_ready();
            match work.as_mut().poll(context) {
                Poll::Ready(output) => Poll::Ready(Some(output)),
                Poll::Pending if late => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            }
        })
        .await
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        match self {
            Self::Live(live) => live.spawn(work),
            Self::Simulated(simulation) => simulation.spawn(work),
        }
    }

    /// Runs `work` to its end even if the caller stops waiting.
    pub async fn finish<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        self.spawn(work).output().await
    }

    /// Starts a long-lived task that may call the disk directly.
    pub fn spawn_for_disk(&self, name: String, work: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
        match self {
            Self::Live(_) => live::spawn_thread(name, work)?,
            Self::Simulated(simulation) => drop(simulation.spawn(work)),
        }
        Ok(())
    }

    /// Runs `work`, which may call the disk or compute for long, to its end even if the caller stops waiting.
    pub async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self {
            Self::Live(live) => live.spawn_blocking(work).output().await,
            Self::Simulated(_) => work(),
        }
    }

    /// Shares `items` among the cores. Each folds its part into an accumulator of its own; one error stops all.
    ///
    /// It blocks, and which accumulator gets which item is not fixed.
    pub fn fold_in_parallel<I: Send, A: Send, E: Send>(
        &self,
        items: Vec<I>,
        start: impl Fn() -> A + Sync,
        fold: impl Fn(&mut A, I) -> Result<(), E> + Sync,
    ) -> Result<Vec<A>, E> {
        live::fold_on_threads(self.threads(), items.into_iter(), start, fold)
    }

    /// Maps `items` on all the cores, and keeps their order. It blocks.
    pub fn map_in_parallel<I: Send, T: Send>(&self, items: Vec<I>, map: impl Fn(I) -> T + Sync) -> Vec<T> {
        live::map_on_threads(self.threads(), items, map)
    }

    /// The first is the caller's own, so a simulation stays on its thread.
    fn threads(&self) -> usize {
        match self {
            Self::Live(_) => live::cores(),
            Self::Simulated(_) => 1,
        }
    }

    /// A number that another directory is unlikely to have drawn.
    pub fn salt(&self) -> u64 {
        match self {
            Self::Live(_) => live::random(),
            Self::Simulated(simulation) => simulation.random(),
        }
    }
}

/// Ready once the platform's clock reaches a deadline.
pub(crate) struct Sleep<'a> {
    platform: &'a Platform,
    deadline: Time,
    timer: Option<TimerKey>,
}

impl Future for Sleep<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let (deadline, now) = (self.deadline, self.platform.now());
        // A simulated sleep always gives up its turn once, or a loop of empty sleeps would never let the clock move.
        let may_end = self.timer.is_some() || matches!(self.platform, Platform::Live(_));
        if may_end && now >= deadline {
            self.timer = None;
            return Poll::Ready(());
        }
        if deadline != Time::NEVER {
            self.timer = Some(match self.platform {
                Platform::Live(live) => live.set_timer(self.timer, deadline, context.waker()),
                Platform::Simulated(simulation) => simulation.set_timer(self.timer, deadline.max(now), context.waker()),
            });
        }
        Poll::Pending
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        match (self.timer, self.platform) {
            (None, _) => {}
            (Some(timer), Platform::Live(live)) => live.cancel_timer(timer),
            (Some(timer), Platform::Simulated(simulation)) => simulation.cancel_timer(timer),
        }
    }
}
