//! The simulated side of the seam: one thread, a nanosecond clock and a disk of its own. Its results are modelled.

mod disk;
mod inode;
mod joining;
mod schedule;
mod spill;
mod task_timers;
mod world;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Waker,
    time::Duration,
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(crate) use self::disk::SimulatedDisk;
pub(super) use self::joining::JoinHandle;
use self::world::World;
use super::timers::TimerKey;
use crate::model::{
    cost::Costs,
    profile::Profile,
    time::{Time, nanos},
};

/// A world in virtual time, with a disk of its own. One seed gives one history.
///
/// Open a group in it with [`GroupOptions::simulate`](crate::GroupOptions::simulate), inside [`run`](Self::run).
#[derive(Clone)]
pub struct Simulation {
    world: Arc<World>,
    hardware: Arc<Hardware>,
}

/// How a world behaves.
#[derive(Clone, Debug)]
pub(crate) struct Conditions {
    pub seed: u64,
    pub costs: Costs,
    /// Each cost grows by up to this much, at random, so that seeds differ in how tasks interleave.
    pub jitter: Duration,
    /// A run that passes this limit is taken to hang.
    pub step_limit: u64,
}

/// A simulated run that could not finish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("seed {seed} hangs at {at:?} of virtual time: {cause}{story}")]
pub struct Hang {
    seed: u64,
    at: Duration,
    cause: &'static str,
    story: String,
}

struct Hardware {
    conditions: Conditions,
    is_free_of_charge: AtomicBool,
    random: Mutex<Xoshiro256PlusPlus>,
    disk: SimulatedDisk,
}

impl Hang {
    pub(crate) fn with_story(mut self, story: String) -> Self {
        self.story = format!(". The last lines show what was waiting:\n{story}");
        self
    }
}

impl Conditions {
    pub fn ideal(seed: u64) -> Self {
        Self {
            seed,
            costs: Costs::default(),
            jitter: Duration::ZERO,
            step_limit: u64::MAX,
        }
    }
}

impl Simulation {
    /// A world in which the group's own work takes no time.
    pub fn new(seed: u64) -> Self {
        Self::under(Conditions::ideal(seed))
    }

    /// A world in which the group's work costs what it would on the hardware of `profile`.
    pub fn of(profile: &Profile, seed: u64) -> Self {
        Self::under(Conditions {
            costs: profile.costs(),
            ..Conditions::ideal(seed)
        })
    }

    pub(crate) fn under(conditions: Conditions) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(conditions.seed);
        let hardware = Hardware {
            conditions,
            is_free_of_charge: AtomicBool::new(false),
            disk: SimulatedDisk::new(random.random()),
            random: Mutex::new(random),
        };
        Self {
            world: Arc::default(),
            hardware: Arc::new(hardware),
        }
    }

    /// Runs `main` to its end on this thread, then drops every task that is left. The clock and the disk carry over
    /// to the next run. A panic in any task comes out here.
    ///
    /// # Errors
    /// If `main` can never finish.
    pub fn run<T: 'static>(&self, main: impl Future<Output = T> + 'static) -> Result<T, Hang> {
        let Conditions {
            seed, step_limit, ..
        } = self.hardware.conditions;
        // Called from a tokio task, tokio's channels would use up that task's budget and then never be ready.
        let running = tokio::task::coop::unconstrained(async { self.world.run(main, step_limit) });
        pollster::block_on(running).map_err(|cause| Hang {
            seed,
            at: self.clock().since_zero(),
            cause,
            story: String::new(),
        })
    }

    pub(crate) fn disk(&self) -> &SimulatedDisk {
        &self.hardware.disk
    }

    /// Waives every cost, or charges them again, so that setting a scene takes no virtual time.
    pub(crate) fn waive_costs(&self, waived: bool) {
        self.hardware.is_free_of_charge.store(waived, Relaxed);
    }

    #[inline]
    pub(super) fn clock(&self) -> Time {
        self.world.clock()
    }

    #[inline]
    pub(super) fn task_time(&self) -> Time {
        self.world.task_time()
    }

    #[inline]
    pub(super) fn costs(&self) -> &Costs {
        &self.hardware.conditions.costs
    }

    /// Whether its seed is meant to vary how tasks interleave.
    #[inline]
    pub(super) fn varies_order(&self) -> bool {
        !self.hardware.conditions.jitter.is_zero()
    }

    pub(super) fn random(&self) -> u64 {
        self.hardware.random.lock().random()
    }

    /// Adds a cost, in nanoseconds, to the running task's debt.
    #[inline]
    pub(super) fn owe(&self, price: impl FnOnce(&Costs) -> u64) {
        self.world.owe_until(self.time_after(price));
    }

    /// When the running task would have done something that costs this many nanoseconds.
    #[inline]
    pub(super) fn time_after(&self, price: impl FnOnce(&Costs) -> u64) -> Time {
        if self.hardware.is_free_of_charge.load(Relaxed) {
            return self.task_time();
        }
        let mut cost = price(self.costs());
        if self.varies_order() {
            // Mostly short and now and then long, which reaches more orders than an even spread does.
            let random = self.random();
            cost = cost.saturating_add(
                ((random >> 3) % nanos(self.hardware.conditions.jitter)) >> (random & 7),
            );
        }
        self.task_time().after_nanos(cost)
    }

    /// Moves the clock to `deadline`, or to the task's own time if that is later, if nothing else is due until then.
    #[inline]
    pub(super) fn skip_to(&self, deadline: Time) -> bool {
        self.world.skip_to(deadline.max(self.task_time()))
    }

    #[inline]
    pub(super) fn set_timer(
        &self,
        existing: Option<TimerKey>,
        deadline: Time,
        waker: &Waker,
    ) -> Option<TimerKey> {
        self.world.set_timer(existing, deadline, waker)
    }

    pub(super) fn cancel_timer(&self, timer: TimerKey) {
        self.world.cancel_timer(timer);
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        JoinHandle::spawn(&self.world, work)
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seed = self.hardware.conditions.seed;
        f.debug_struct("Simulation")
            .field("seed", &seed)
            .field("clock", &self.clock())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Platform;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn tasks_wake_in_order_of_deadline_then_of_sleeping() {
        let simulation = Simulation::new(1);
        let platform = Platform::Simulated(simulation.clone());
        let woken = Arc::new(Mutex::new(Vec::new()));
        for (name, nanos) in [("late", 3), ("first", 1), ("second", 1)] {
            let own = platform.clone();
            let woken = Arc::clone(&woken);
            platform.spawn(async move {
                own.pass_until(Time(nanos)).await;
                woken.lock().push((name, own.now().0));
            });
        }
        simulation
            .run(async move { platform.sleep(SECOND).await })
            .unwrap();
        assert_eq!(*woken.lock(), [("first", 1), ("second", 1), ("late", 3)]);
    }

    #[test]
    fn a_timeout_cuts_short_work_that_would_move_the_clock_past_it() {
        let simulation = Simulation::new(1);
        let platform = Platform::Simulated(simulation.clone());
        let outcome = simulation
            .run(async move { platform.before(Time(5), platform.spend(|_| SECOND)).await });
        assert_eq!((outcome, simulation.clock()), (Ok(None), Time(5)));
    }

    #[test]
    fn a_debt_is_paid_at_the_next_wait_and_passes_to_whoever_the_task_wakes() {
        let simulation = Simulation::new(1);
        let platform = Platform::Simulated(simulation.clone());
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let own = platform.clone();
        platform.spawn(async move {
            own.sleep(Duration::from_nanos(1)).await;
            own.owe(|_| 70);
            sender.send((own.clock(), own.now())).unwrap();
        });
        let times = simulation.run(async move { (receiver.await.unwrap(), platform.clock()) });
        assert_eq!(times, Ok(((Time(1), Time(71)), Time(71))));
    }

    #[test]
    fn a_hang_names_its_seed_and_its_tasks_are_dropped() {
        let simulation = Simulation::new(7);
        let platform = Platform::Simulated(simulation.clone());
        let owned = Arc::new(());
        let in_task = Arc::clone(&owned);
        let task =
            platform.spawn(async move { std::future::pending::<Arc<()>>().await == in_task });
        assert!(
            simulation
                .run(task)
                .unwrap_err()
                .to_string()
                .starts_with("seed 7 hangs")
        );
        assert_eq!(Arc::strong_count(&owned), 1);
    }

    #[test]
    fn a_loop_that_takes_no_time_meets_the_step_limit() {
        let simulation = Simulation::under(Conditions {
            step_limit: 1000,
            ..Conditions::ideal(1)
        });
        let platform = Platform::Simulated(simulation.clone());
        let spin = async move {
            loop {
                platform.spend(|costs| costs.request).await;
            }
        };
        assert_eq!(
            simulation.run::<()>(spin).unwrap_err().cause,
            "its tasks keep running without finishing"
        );
    }
}
