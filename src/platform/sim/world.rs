//! Virtual time, and the executor that moves it.
//!
//! A call acts at once, and its cost is a debt: the running task's own time goes ahead of the clock. The task pays
//! when it next waits, or before its next call acts. So a call and the sleep that follows it need only one timer.

use std::{
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

use parking_lot::Mutex;

use super::schedule::{Body, Rare, Schedule, TaskId};
use crate::{model::time::Time, platform::timers::TimerKey};

/// How many times a task may move the clock, or find no need to, before the others get a turn.
const SKIPS_PER_TURN: u64 = 64;

/// Only the running thread writes the atomics, so they need no ordering and no atomic addition.
#[derive(Default)]
pub(super) struct World {
    clock: AtomicTime,
    /// The running task's: the clock, and its debt.
    task_time: AtomicTime,
    /// The earliest deadline among the sleeps that the running task has polled in this turn.
    wake_at: AtomicTime,
    /// When another task will next run, so that moving the clock needs no lock. Zero if one is ready now.
    horizon: AtomicTime,
    /// The address of the running task's waker.
    running: AtomicUsize,
    steps: AtomicU64,
    /// Those in which a task had no time to pass.
    idle_skips: AtomicU64,
    schedule: Mutex<Schedule>,
}

#[derive(Default)]
struct AtomicTime(AtomicU64);

struct TaskWaker {
    world: Arc<World>,
    id: TaskId,
}

/// Tasks own the world that owns them, so they must be dropped by hand, after a panic too.
struct DropTasks<'a>(&'a World);

impl World {
    #[inline]
    pub fn clock(&self) -> Time {
        self.clock.get()
    }

    #[inline]
    pub fn task_time(&self) -> Time {
        self.task_time.get()
    }

    /// Makes the running task busy until then, if it is not already.
    #[inline]
    pub fn owe_until(&self, time: Time) {
        self.task_time.set(time.max(self.task_time()));
    }

    /// Moves the clock to `deadline`, which must not be before the task's time, if nothing else is due until then.
    #[inline]
    pub fn skip_to(&self, deadline: Time) -> bool {
        let steps = self.count_step();
        if deadline <= self.clock() {
            // Counted apart, so that a task which only watches, such as a sampler, cannot change whose turn it is.
            let skips = self.idle_skips.load(Relaxed) + 1;
            self.idle_skips.store(skips, Relaxed);
            return !skips.is_multiple_of(SKIPS_PER_TURN);
        }
        if steps.is_multiple_of(SKIPS_PER_TURN) {
            return false;
        }
        let is_alone = deadline < self.horizon.get().min(self.wake_at.get());
        if is_alone {
            self.set_time(deadline);
        }
        is_alone
    }

    /// Has `waker` woken at `deadline`. The running task's own needs no timer, if it asks again in each turn.
    #[inline]
    pub fn set_timer(
        &self,
        existing: Option<TimerKey>,
        deadline: Time,
        waker: &Waker,
    ) -> Option<TimerKey> {
        if waker.data().addr() == self.running.load(Relaxed) {
            self.wake_at.set(deadline.min(self.wake_at.get()));
            return existing;
        }
        Some(self.set_other_timer(existing, deadline, waker))
    }

    #[cold]
    fn set_other_timer(
        &self,
        existing: Option<TimerKey>,
        deadline: Time,
        waker: &Waker,
    ) -> TimerKey {
        let deadline = deadline.max(self.task_time());
        self.reschedule(|schedule| schedule.other_timers().set(existing, deadline, waker))
    }

    #[cold]
    pub fn cancel_timer(&self, timer: TimerKey) {
        let _waker = self.reschedule(|schedule| schedule.other_timers().cancel(timer));
    }

    /// It starts at the running task's time.
    pub fn spawn(
        self: &Arc<Self>,
        future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    ) -> TaskId {
        let waker = |id| {
            Arc::new(TaskWaker {
                world: Arc::clone(self),
                id,
            })
            .into()
        };
        self.reschedule(|schedule| {
            let id = schedule.add(future, waker);
            schedule.wake(id, self.task_time(), self.clock());
            id
        })
    }

    pub fn crash(&self, id: TaskId) {
        self.reschedule(|schedule| schedule.crash(id, self.task_time(), self.clock()));
    }

    /// Runs `main` to its end, then drops every task that is left. The error says why it cannot end.
    pub fn run<T>(
        self: &Arc<Self>,
        main: impl Future<Output = T>,
        step_limit: u64,
    ) -> Result<T, &'static str> {
        let _tidy = DropTasks(self);
        let mut main = pin!(main);
        self.spawn(None);
        let mut suspended = None;
        loop {
            if self.count_step() > step_limit {
                return Err("its tasks keep running without finishing");
            }
            let Some(mut body) = self.next_turn(suspended.take()) else {
                self.fire_rare_timer()?;
                continue;
            };
            let mut context = Context::from_waker(&body.waker);
            let has_ended = match &mut body.future {
                Some(future) => body.is_crashed || future.as_mut().poll(&mut context).is_ready(),
                None => match main.as_mut().poll(&mut context) {
                    Poll::Ready(output) => return Ok(output),
                    Poll::Pending => false,
                },
            };
            if has_ended {
                self.reschedule(|schedule| schedule.remove(&body));
                drop(body);
            } else {
                suspended = Some(body);
            }
        }
    }

    /// Takes back the task that ran last, and moves the clock to the next.
    #[inline]
    fn next_turn(&self, suspended: Option<Box<Body>>) -> Option<Box<Body>> {
        let clock = self.clock();
        let mut schedule = self.schedule.lock();
        if let Some(body) = suspended {
            schedule.suspend(body, self.task_time(), self.wake_at.get(), clock);
        }
        self.wake_at.set(Time::NEVER);
        let (at, body) = schedule.next(clock)?;
        self.horizon.set(schedule.horizon());
        self.set_time(at.max(clock));
        self.running.store(body.waker.data().addr(), Relaxed);
        Some(body)
    }

    fn fire_rare_timer(&self) -> Result<(), &'static str> {
        match self.reschedule(Schedule::next_rare) {
            Rare::Nothing => {}
            Rare::Wake(at, waker) => {
                self.set_time(at.max(self.clock()));
                waker.wake();
            }
            Rare::Deadlock => return Err("every task is waiting and nothing is left to wake one"),
        }
        Ok(())
    }

    #[inline]
    fn set_time(&self, time: Time) {
        self.clock.set(time);
        self.task_time.set(time);
    }

    #[inline]
    fn reschedule<T>(&self, change: impl FnOnce(&mut Schedule) -> T) -> T {
        let mut schedule = self.schedule.lock();
        let output = change(&mut schedule);
        self.horizon.set(schedule.horizon());
        output
    }

    #[inline]
    fn count_step(&self) -> u64 {
        let steps = self.steps.load(Relaxed) + 1;
        self.steps.store(steps, Relaxed);
        steps
    }
}

impl AtomicTime {
    #[inline]
    fn get(&self) -> Time {
        Time(self.0.load(Relaxed))
    }

    #[inline]
    fn set(&self, time: Time) {
        self.0.store(time.0, Relaxed);
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    /// At the waking task's own time, so that no task sees an effect before its cause.
    fn wake_by_ref(self: &Arc<Self>) {
        let world = &self.world;
        world.reschedule(|schedule| schedule.wake(self.id, world.task_time(), world.clock()));
    }
}

impl Drop for DropTasks<'_> {
    fn drop(&mut self) {
        let world = self.0;
        world.set_time(world.task_time());
        world.running.store(usize::MAX, Relaxed);
        // Dropping a task may start another.
        while let Some(tasks) = world.reschedule(Schedule::take_all) {
            drop(tasks);
        }
        while let Some(timer) =
            world.reschedule(|schedule| schedule.other_timers().pop_due(Time::NEVER))
        {
            drop(timer);
        }
    }
}
