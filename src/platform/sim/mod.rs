//! The simulated side of the seam: one thread, a nanosecond clock and a disk in memory. Its results are modelled.

mod disk;

use std::{
    cell::Cell,
    collections::VecDeque,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::Waker,
    time::Duration,
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use slab::Slab;

pub(crate) use self::disk::SimulatedDisk;
use super::{
    task::Task,
    timers::{TimerKey, Timers},
};
use crate::model::{
    cost::Costs,
    profile::Profile,
    time::{Time, nanos},
};

/// How many times a task may move the clock, or find no need to, before the others get a turn.
const SKIPS_PER_TURN: u64 = 64;

/// A task carries its world, since a scheduler that captured it would cost each waking three atomic operations more.
type Runnable = async_task::Runnable<Simulation>;

/// A world in virtual time, with a disk of its own. One seed gives one history.
///
/// Open a group in it with [`GroupOptions::simulate`](crate::GroupOptions::simulate), inside [`run`](Self::run).
#[derive(Clone)]
pub struct Simulation(Arc<World>);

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
#[error("seed {seed} hangs at {at:?} of virtual time: {cause}")]
pub struct Hang {
    seed: u64,
    at: Duration,
    cause: &'static str,
}

struct World {
    conditions: Conditions,
    clock: AtomicU64,
    /// When another task will next run, so that moving the clock needs no lock. Zero if one is ready now.
    horizon: AtomicU64,
    /// Only the running thread counts, so it needs no atomic addition.
    steps: AtomicU64,
    free_of_charge: AtomicBool,
    schedule: Mutex<Schedule>,
    disk: SimulatedDisk,
}

struct Schedule {
    ready: VecDeque<Runnable>,
    timers: Timers,
    /// A waker for every task, by which the end of a run finds and drops them.
    tasks: Slab<Waker>,
    random: Xoshiro256PlusPlus,
}

/// A timer fires only when no task is ready, so the one that it wakes is next, and need not pass through the schedule.
enum Handover {
    None,
    Awaited(*const World),
    Made(Runnable),
}

thread_local! {
    static HANDOVER: Cell<Handover> = const { Cell::new(Handover::None) };
}

impl Conditions {
    pub fn ideal(seed: u64) -> Self {
        Self { seed, costs: Costs::default(), jitter: Duration::ZERO, step_limit: u64::MAX }
    }
}

impl Simulation {
    /// A world in which the group's own work takes no time.
    pub fn new(seed: u64) -> Self {
        Self::under(Conditions::ideal(seed))
    }

    /// A world in which the group's work costs what it would on the hardware of `profile`.
    pub fn of(profile: &Profile, seed: u64) -> Self {
        Self::under(Conditions { costs: profile.costs(), ..Conditions::ideal(seed) })
    }

    pub(crate) fn under(conditions: Conditions) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(conditions.seed);
        let disk = SimulatedDisk::new(random.random());
        let schedule = Schedule { ready: VecDeque::new(), timers: Timers::default(), tasks: Slab::new(), random };
        let ([clock, horizon, steps], free_of_charge) = ([0; 3].map(AtomicU64::new), AtomicBool::new(false));
        Self(Arc::new(World {
            conditions,
            clock,
            horizon,
            steps,
            free_of_charge,
            schedule: Mutex::new(schedule),
            disk,
        }))
    }

    /// Runs `main` to its end on this thread, then drops every task that is left. The clock and the disk carry over
    /// to the next run. A panic in any task comes out here.
    ///
    /// # Errors
    /// If `main` can never finish.
    pub fn run<T: 'static>(&self, main: impl Future<Output = T> + 'static) -> Result<T, Hang> {
        let _tidy = DropTasks(self);
        let (runnable, main) = async_task::Builder::new().metadata(self.clone()).spawn_local(|_| main, schedule);
        runnable.schedule();
        // Called from a tokio task, tokio's channels would use up that task's budget and then never be ready.
        pollster::block_on(tokio::task::coop::unconstrained(async {
            while !main.is_finished() {
                self.step()?;
            }
            Ok(main.await)
        }))
    }

    fn step(&self) -> Result<(), Hang> {
        if self.0.count_step() > self.0.conditions.step_limit {
            return Err(self.hang("its tasks keep running without finishing"));
        }
        let next = self.0.reschedule(|schedule| match schedule.ready.pop_front() {
            Some(runnable) => Ok(runnable),
            None => Err(schedule.timers.pop_due(Time::NEVER)),
        });
        match next {
            Ok(runnable) => drop(runnable.run()),
            Err(Some((deadline, waker))) => {
                self.0.clock.store(deadline.0.max(self.clock().0), Relaxed);
                HANDOVER.set(Handover::Awaited(Arc::as_ptr(&self.0)));
                waker.wake();
                if let Handover::Made(runnable) = HANDOVER.replace(Handover::None) {
                    self.0.count_step();
                    runnable.run();
                }
            }
            Err(None) => return Err(self.hang("every task is waiting and nothing is left to wake one")),
        }
        Ok(())
    }

    fn hang(&self, cause: &'static str) -> Hang {
        Hang { seed: self.0.conditions.seed, at: self.clock().since_zero(), cause }
    }

    pub(crate) fn disk(&self) -> &SimulatedDisk {
        &self.0.disk
    }

    /// Waives every cost, or charges them again, so that setting a scene takes no virtual time.
    pub(crate) fn waive_costs(&self, waived: bool) {
        self.0.free_of_charge.store(waived, Relaxed);
    }

    pub(super) fn clock(&self) -> Time {
        Time(self.0.clock.load(Relaxed))
    }

    pub(super) fn costs(&self) -> &Costs {
        &self.0.conditions.costs
    }

    /// Whether its seed is meant to vary how tasks interleave.
    pub(super) fn varies_order(&self) -> bool {
        !self.0.conditions.jitter.is_zero()
    }

    pub(super) fn random(&self) -> u64 {
        self.0.schedule.lock().random.random()
    }

    pub(super) fn charge(&self, price: impl FnOnce(&Costs) -> Duration) -> Duration {
        let Conditions { costs, jitter, .. } = &self.0.conditions;
        if self.0.free_of_charge.load(Relaxed) {
            Duration::ZERO
        } else if jitter.is_zero() {
            price(costs)
        } else {
            // Mostly short and now and then long, which reaches more orders than an even spread does.
            let random = self.random();
            price(costs) + Duration::from_nanos(((random >> 3) % nanos(*jitter)) >> (random & 7))
        }
    }

    /// Moves the clock to `deadline` if no other task would run before then.
    #[inline]
    pub(super) fn skip_to(&self, deadline: Time) -> bool {
        if self.0.count_step().is_multiple_of(SKIPS_PER_TURN) {
            return false;
        }
        if deadline <= self.clock() {
            return true;
        }
        let alone = deadline.0 < self.0.horizon.load(Relaxed);
        if alone {
            self.0.clock.store(deadline.0, Relaxed);
        }
        alone
    }

    pub(super) fn set_timer(&self, existing: Option<TimerKey>, deadline: Time, waker: &Waker) -> TimerKey {
        self.0.reschedule(|schedule| schedule.timers.set(existing, deadline, waker))
    }

    pub(super) fn cancel_timer(&self, timer: TimerKey) {
        let _waker = self.0.reschedule(|schedule| schedule.timers.cancel(timer));
    }

    pub(super) fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let listing =
            Listing { simulation: self.clone(), key: self.0.schedule.lock().tasks.insert(Waker::noop().clone()) };
        let key = listing.key;
        let listed = async move {
            let _listing = listing;
            work.await
        };
        let (runnable, task) = async_task::Builder::new().metadata(self.clone()).spawn(|_| listed, schedule);
        self.0.schedule.lock().tasks[key] = runnable.waker();
        runnable.schedule();
        Task::simulated(task)
    }
}

fn schedule(runnable: Runnable) {
    HANDOVER.with(|handover| match handover.replace(Handover::None) {
        Handover::Awaited(by) if by == Arc::as_ptr(&runnable.metadata().0) => handover.set(Handover::Made(runnable)),
        other => {
            handover.set(other);
            runnable.metadata().clone().0.reschedule(|schedule| schedule.ready.push_back(runnable));
        }
    });
}

impl World {
    #[inline]
    fn reschedule<T>(&self, change: impl FnOnce(&mut Schedule) -> T) -> T {
        let mut schedule = self.schedule.lock();
        let output = change(&mut schedule);
        self.horizon.store(if schedule.ready.is_empty() { schedule.timers.earliest().0 } else { 0 }, Relaxed);
        output
    }

    fn count_step(&self) -> u64 {
        let steps = self.steps.load(Relaxed) + 1;
        self.steps.store(steps, Relaxed);
        steps
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("seed", &self.0.conditions.seed).field("clock", &self.clock()).finish()
    }
}

/// A task's place among the world's tasks.
struct Listing {
    simulation: Simulation,
    key: usize,
}

impl Drop for Listing {
    fn drop(&mut self) {
        let _waker = self.simulation.0.schedule.lock().tasks.remove(self.key);
    }
}

/// Tasks own the world that owns their wakers, so they must be dropped by hand, after a panic too.
struct DropTasks<'a>(&'a Simulation);

impl Drop for DropTasks<'_> {
    fn drop(&mut self) {
        let schedule = &self.0.0.schedule;
        // Dropping a task may start another.
        loop {
            let wakers: Vec<_> = schedule.lock().tasks.iter().map(|(_, waker)| waker.clone()).collect();
            wakers.into_iter().for_each(Waker::wake);
            let ready = std::mem::take(&mut schedule.lock().ready);
            if ready.is_empty() {
                break;
            }
        }
        while let Some(_timer) = self.0.0.reschedule(|schedule| schedule.timers.pop_due(Time::NEVER)) {}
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
        let (platform, woken) = (Platform::Simulated(simulation.clone()), Arc::new(Mutex::new(Vec::new())));
        for (name, nanos) in [("late", 3), ("first", 1), ("second", 1)] {
            let (own, woken) = (platform.clone(), Arc::clone(&woken));
            platform.spawn(async move {
                own.pass_until(Time(nanos)).await;
                woken.lock().push((name, own.now().0));
            });
        }
        simulation.run(async move { platform.sleep(SECOND).await }).unwrap();
        assert_eq!(*woken.lock(), [("first", 1), ("second", 1), ("late", 3)]);
    }

    #[test]
    fn a_timeout_cuts_short_work_that_would_move_the_clock_past_it() {
        let simulation = Simulation::new(1);
        let platform = Platform::Simulated(simulation.clone());
        let outcome = simulation.run(async move { platform.before(Time(5), platform.spend(|_| SECOND)).await });
        assert_eq!((outcome, simulation.clock()), (Ok(None), Time(5)));
    }

    #[test]
    fn a_hang_names_its_seed_and_its_tasks_are_dropped() {
        let simulation = Simulation::new(7);
        let (platform, owned) = (Platform::Simulated(simulation.clone()), Arc::new(()));
        let in_task = Arc::clone(&owned);
        let task = platform.spawn(async move { std::future::pending::<Arc<()>>().await == in_task });
        assert!(simulation.run(task).unwrap_err().to_string().starts_with("seed 7 hangs"));
        assert_eq!(Arc::strong_count(&owned), 1);
    }

    #[test]
    fn a_loop_that_takes_no_time_meets_the_step_limit() {
        let simulation = Simulation::under(Conditions { step_limit: 1000, ..Conditions::ideal(1) });
        let platform = Platform::Simulated(simulation.clone());
        let spin = async move {
            loop {
                platform.spend(|costs| costs.request).await;
            }
        };
        assert_eq!(simulation.run::<()>(spin).unwrap_err().cause, "its tasks keep running without finishing");
    }
}
