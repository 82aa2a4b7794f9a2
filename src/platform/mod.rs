//! The seam between the engine and the world: time, tasks, files, parallel work and the cost of a request.
//!
//! The live side is tokio, real files and real threads. The simulated side is one thread, a virtual clock and a
//! disk that knows what is durable.

pub(crate) mod disk;
pub(crate) mod live;
pub(crate) mod sim;
pub(crate) mod task;
mod timers;
mod waking;

use std::{
    future::poll_fn,
    io,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

pub(crate) use self::waking::Passing;
use self::{live::Live, sim::Simulation, task::Task, waking::Sleep};
use crate::model::{
    cost::Costs,
    time::{Time, nanos},
};

#[derive(Clone)]
pub(crate) enum Platform {
    Live(Live),
    Simulated(Simulation),
}

impl Platform {
    /// The calling task's time, which includes what it owes for its calls.
    #[inline]
    pub fn now(&self) -> Time {
        match self {
            Self::Live(live) => live.now(),
            Self::Simulated(simulation) => simulation.task_time(),
        }
    }

    /// The time that every task has reached.
    #[inline]
    pub fn clock(&self) -> Time {
        match self {
            Self::Live(live) => live.now(),
            Self::Simulated(simulation) => simulation.clock(),
        }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// Whether it is a simulation that explores the orders in which tasks can run.
    #[inline]
    pub fn varies_order(&self) -> bool {
        matches!(self, Self::Simulated(simulation) if simulation.varies_order())
    }

    /// The prices of modelled hardware. Live work costs what it takes, unless it is paced.
    pub fn costs(&self) -> Option<&Costs> {
        match self {
            Self::Live(live) => live.pace(),
            Self::Simulated(simulation) => Some(simulation.costs()),
        }
    }

    pub fn sleep_until(&self, deadline: Time) -> Sleep<'_> {
        Sleep::until(self, deadline)
    }

    pub fn sleep(&self, span: Duration) -> Sleep<'_> {
        self.sleep_until(self.now() + span)
    }

    /// Sleeps, for a task that waits on nothing else meanwhile. That lets the simulator move its clock without
    /// leaving the task when nothing else is due. With no time to pass, other tasks still get a turn now and then.
    #[inline]
    pub fn pass_until(&self, deadline: Time) -> Passing<'_> {
        Passing::until(self, deadline)
    }

    /// Adds a modelled cost, in nanoseconds, to the calling task's time. Live work costs what it takes.
    #[inline]
    pub fn owe(&self, price: impl FnOnce(&Costs) -> u64) {
        if let Self::Simulated(simulation) = self {
            simulation.owe(price);
        }
    }

    /// Waits until the clock has reached the calling task's time. Now and then other tasks get a turn regardless.
    #[inline]
    pub fn catch_up(&self) -> Passing<'_> {
        self.pass_until(match self {
            Self::Live(_) => Time::default(),
            Self::Simulated(simulation) => simulation.task_time(),
        })
    }

    /// As [`catch_up`](Self::catch_up), but a task that owes nothing keeps its turn.
    pub async fn pay_debt(&self) {
        if !self.is_live() && self.now() > self.clock() {
            self.catch_up().await;
        }
    }

    /// Waits for as long as something costs on modelled hardware. Unlike a debt, that can be cut short.
    #[inline]
    pub fn spend(&self, price: impl FnOnce(&Costs) -> Duration) -> Passing<'_> {
        self.pass_until(match self {
            Self::Live(live) => live
                .pace()
                .map_or(Time::default(), |costs| live.now() + price(costs)),
            Self::Simulated(simulation) => simulation.time_after(|costs| nanos(price(costs))),
        })
    }

    /// Whether it is live, and makes work take its modelled time.
    #[inline]
    pub fn is_paced(&self) -> bool {
        matches!(self, Self::Live(live) if live.pace().is_some())
    }

    /// The output of `work`, or `None` if the deadline comes first.
    pub async fn before<T>(&self, deadline: Time, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let mut timer = self.sleep_until(deadline);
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

    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        match self {
            Self::Live(live) => live.spawn(work),
            Self::Simulated(simulation) => Task::simulated(simulation.spawn(work)),
        }
    }

    /// Starts a task that nobody waits for.
    pub fn start(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn(work);
    }

    /// Runs `work` to its end even if the caller stops waiting.
    pub async fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        self.spawn(work).output().await
    }

    /// Starts a long-lived task that may call the disk directly.
    pub fn start_for_disk(
        &self,
        name: String,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        match self {
            Self::Live(_) => live::spawn_thread(name, work)?,
            Self::Simulated(simulation) => drop(simulation.spawn(work)),
        }
        Ok(())
    }

    /// Lets other tasks run.
    pub async fn yield_now(&self) {
        match self {
            Self::Live(_) => tokio::task::yield_now().await,
            Self::Simulated(_) => self.sleep(Duration::ZERO).await,
        }
    }

    /// Runs `work`, which may call the disk or compute for long, to its end even if the caller stops waiting.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        match self {
            Self::Live(live) => live.spawn_blocking(work).output().await,
            Self::Simulated(simulation) if !simulation.varies_order() => work(),
            Self::Simulated(_) => {
                let platform = self.clone();
                let slowly = async move {
                    platform.wait_for_disk().await;
                    let output = work();
                    platform.wait_for_disk().await;
                    output
                };
                self.finish(slowly).await
            }
        }
    }

    /// As [`blocking`](Self::blocking), for work that in a simulation must be done before any other task runs.
    pub async fn blocking_at_once(&self, work: impl FnOnce() + Send + 'static) {
        match self {
            Self::Live(live) => live.spawn_blocking(work).output().await,
            Self::Simulated(_) => work(),
        }
    }

    /// Stands for the time of a call to the disk, in which other threads would run. Only a simulation that explores
    /// the orders of tasks waits here; a profile prices the disk's work elsewhere.
    pub async fn wait_for_disk(&self) {
        if self.varies_order() {
            self.spend(|costs| costs.request).await;
        }
    }

    /// As [`blocking`](Self::blocking), without waiting.
    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        match self {
            Self::Live(live) => drop(live.spawn_blocking(work)),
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
    pub fn map_in_parallel<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        map: impl Fn(I) -> T + Sync,
    ) -> Vec<T> {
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
