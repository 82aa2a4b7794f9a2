//! A simulation's tasks, and which of them runs next.

use std::{collections::VecDeque, pin::Pin, task::Waker};

use slab::Slab;

use super::task_timers::TaskTimers;
use crate::{model::time::Time, platform::timers::Timers};

#[derive(Default)]
pub(super) struct Schedule {
    tasks: Slab<Slot>,
    ready: VecDeque<usize>,
    timers: TaskTimers,
    /// For sleeps inside a combinator that has wakers of its own.
    other_timers: Timers,
    spawned: u64,
}

/// A place in the table, and which of the tasks that have had it.
#[derive(Clone, Copy)]
pub(super) struct TaskId {
    place: usize,
    serial: u64,
}

/// What it takes to poll a task.
pub(super) struct Body {
    /// The main task's is kept by its caller, since it need not be `Send`.
    pub future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    pub waker: Waker,
}

/// A task that has been taken out to run.
pub(super) struct Turn {
    place: usize,
    pub body: Body,
    /// It is to be dropped, not polled.
    pub is_crashed: bool,
}

pub(super) enum Next {
    Run(Time, Turn),
    Wake(Time, Waker),
    Nothing,
}

struct Slot {
    serial: u64,
    /// `None` during its turn.
    body: Option<Body>,
    status: Status,
    /// When it will have paid for the calls that it has made.
    busy_until: Time,
    is_crashed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Waiting,
    Ready,
    Running,
    WokenWhileRunning,
}

impl Schedule {
    /// It waits until it is woken.
    pub fn add(&mut self, body: impl FnOnce(TaskId) -> Body) -> TaskId {
        self.spawned += 1;
        let id = TaskId {
            place: self.tasks.vacant_key(),
            serial: self.spawned,
        };
        self.tasks.insert(Slot {
            serial: id.serial,
            body: Some(body(id)),
            status: Status::Waiting,
            busy_until: Time::default(),
            is_crashed: false,
        });
        id
    }

    /// Has a task run at `at`, or once it has paid its debts if that is later.
    #[inline]
    pub fn wake(&mut self, id: TaskId, at: Time, clock: Time) {
        let Some(slot) = self
            .tasks
            .get_mut(id.place)
            .filter(|slot| slot.serial == id.serial)
        else {
            return;
        };
        match slot.status {
            Status::Ready | Status::WokenWhileRunning => {}
            Status::Running => slot.status = Status::WokenWhileRunning,
            Status::Waiting => {
                let at = at.max(slot.busy_until);
                if at <= clock {
                    slot.status = Status::Ready;
                    self.timers.cancel(id.place);
                    self.ready.push_back(id.place);
                } else if at < self.timers.deadline(id.place) {
                    self.timers.cancel(id.place);
                    self.timers.set(id.place, at);
                }
            }
        }
    }

    /// Has a task dropped at its next turn, which its debts do not delay.
    pub fn crash(&mut self, id: TaskId, at: Time, clock: Time) {
        if let Some(slot) = self
            .tasks
            .get_mut(id.place)
            .filter(|slot| slot.serial == id.serial)
        {
            slot.is_crashed = true;
            slot.busy_until = Time::default();
            self.wake(id, at, clock);
        }
    }

    /// Takes back a task that has not finished. It is busy until `task_time`, and wants a turn at `wake_at`.
    #[inline]
    pub fn suspend(&mut self, turn: Turn, task_time: Time, wake_at: Time, clock: Time) {
        let slot = &mut self.tasks[turn.place];
        let was_woken = slot.status == Status::WokenWhileRunning;
        slot.body = Some(turn.body);
        slot.status = Status::Waiting;
        slot.busy_until = task_time;
        if was_woken {
            let id = TaskId {
                place: turn.place,
                serial: slot.serial,
            };
            self.wake(id, task_time, clock);
        } else if wake_at != Time::NEVER {
            self.timers.set(turn.place, wake_at.max(task_time));
        }
    }

    /// Forgets a task that has ended, and gives what is left of it to be dropped outside the lock.
    pub fn remove(&mut self, turn: Turn) -> Body {
        self.tasks.remove(turn.place);
        turn.body
    }

    /// A timer fires only when no task is ready.
    #[inline]
    pub fn next(&mut self, clock: Time) -> Next {
        let (at, place) = if let Some(place) = self.ready.pop_front() {
            (clock, place)
        } else if self.other_timers.earliest() < self.timers.earliest() {
            return self
                .other_timers
                .pop_due(Time::NEVER)
                .map_or(Next::Nothing, |(at, waker)| Next::Wake(at, waker));
        } else if let Some(due) = self.timers.pop() {
            due
        } else {
            return Next::Nothing;
        };
        let slot = &mut self.tasks[place];
        slot.status = Status::Running;
        let body = slot.body.take().expect("a task has one turn at a time");
        Next::Run(
            at,
            Turn {
                place,
                body,
                is_crashed: slot.is_crashed,
            },
        )
    }

    /// When a task other than the running one is next due.
    #[inline]
    pub fn horizon(&self) -> Time {
        if self.ready.is_empty() {
            self.timers.earliest().min(self.other_timers.earliest())
        } else {
            Time::default()
        }
    }

    pub fn other_timers(&mut self) -> &mut Timers {
        &mut self.other_timers
    }

    /// Leaves an empty schedule, and gives the old one to be dropped outside the lock. `None` if it had no tasks.
    pub fn take_all(&mut self) -> Option<Self> {
        if self.tasks.is_empty() {
            return None;
        }
        let empty = Self {
            spawned: self.spawned,
            other_timers: std::mem::take(&mut self.other_timers),
            ..Self::default()
        };
        Some(std::mem::replace(self, empty))
    }
}
