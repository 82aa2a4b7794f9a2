//! A simulation's tasks, and which of them runs next.

use std::{collections::VecDeque, pin::Pin, task::Waker};

use slab::Slab;

use super::task_timers::TaskTimers;
use crate::{model::time::Time, platform::timers::Timers};

/// A deadline further off than this is most likely a timeout that a wake-up will come before.
const DISTANT_NANOS: u64 = 1_000_000_000;

#[derive(Default)]
pub(super) struct Schedule {
    tasks: Slab<Slot>,
    ready: VecDeque<usize>,
    timers: TaskTimers,
    /// They stay set when their tasks are woken, since a task that waits again mostly has the same deadline.
    distant_timers: TaskTimers,
    /// For sleeps inside a combinator that has wakers of its own.
    other_timers: Timers,
    /// The earliest of the distant and the other timers, or before it.
    next_rare: Time,
    spawned: u64,
}

/// A place in the table, and which of the tasks that have had it.
#[derive(Clone, Copy)]
pub(super) struct TaskId {
    place: usize,
    serial: u64,
}

/// What it takes to poll a task. It is taken out of the schedule for its turn.
pub(super) struct Body {
    /// The main task's is kept by its caller, since it need not be `Send`.
    pub future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    pub waker: Waker,
    /// It is to be dropped, not polled.
    pub is_crashed: bool,
    place: usize,
}

/// What a rare timer asks for.
pub(super) enum Rare {
    Nothing,
    Wake(Time, Waker),
    /// Every task is waiting, and there is no timer.
    Deadlock,
}

struct Slot {
    serial: u64,
    /// `None` during its turn.
    body: Option<Box<Body>>,
    status: Status,
    /// When it will have paid for the calls that it has made.
    busy_until: Time,
    /// The distant deadline that it is waiting for now, if any.
    distant: Time,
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
    pub fn add(
        &mut self,
        future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
        waker: impl FnOnce(TaskId) -> Waker,
    ) -> TaskId {
        self.spawned += 1;
        let place = self.tasks.vacant_key();
        let id = TaskId {
            place,
            serial: self.spawned,
        };
        let body = Body {
            future,
            waker: waker(id),
            is_crashed: false,
            place,
        };
        self.tasks.insert(Slot {
            serial: id.serial,
            body: Some(Box::new(body)),
            status: Status::Waiting,
            busy_until: Time::default(),
            distant: Time::NEVER,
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
    pub fn suspend(&mut self, body: Box<Body>, task_time: Time, wake_at: Time, clock: Time) {
        let place = body.place;
        let slot = &mut self.tasks[place];
        let was_woken = slot.status == Status::WokenWhileRunning;
        slot.body = Some(body);
        slot.status = Status::Waiting;
        slot.busy_until = task_time;
        slot.distant = Time::NEVER;
        if was_woken {
            let id = TaskId {
                place,
                serial: slot.serial,
            };
            self.wake(id, task_time, clock);
        } else if wake_at.nanos_since(task_time) < DISTANT_NANOS {
            self.timers.set(place, wake_at.max(task_time));
        } else if wake_at < self.distant_timers.deadline(place) {
            slot.distant = wake_at;
            self.distant_timers.cancel(place);
            self.distant_timers.set(place, wake_at);
            self.next_rare = self.next_rare.min(wake_at);
        } else {
            slot.distant = wake_at;
        }
    }

    /// Forgets a task that has ended.
    pub fn remove(&mut self, body: &Body) {
        self.tasks.remove(body.place);
        self.distant_timers.cancel(body.place);
    }

    /// The next task and its time, or `None` if [`next_rare`](Self::next_rare) must come first. A timer fires only
    /// when no task is ready.
    #[inline]
    pub fn next(&mut self, clock: Time) -> Option<(Time, Box<Body>)> {
        let (at, place) = match self.ready.pop_front() {
            Some(place) => (clock, place),
            None if self.next_rare < self.timers.earliest() => return None,
            None => self.timers.pop()?,
        };
        let slot = &mut self.tasks[place];
        slot.status = Status::Running;
        let mut body = slot.body.take().expect("a task has one turn at a time");
        body.is_crashed = slot.is_crashed;
        Some((at, body))
    }

    /// Takes the first of the distant and the other timers, if it comes before every task.
    pub fn next_rare(&mut self) -> Rare {
        let distant = self.distant_timers.earliest();
        let other = self.other_timers.earliest();
        self.next_rare = distant.min(other);
        if self.next_rare >= self.timers.earliest() {
            return if self.timers.earliest() == Time::NEVER {
                Rare::Deadlock
            } else {
                Rare::Nothing
            };
        }
        if other < distant {
            let due = self.other_timers.pop_due(Time::NEVER);
            return due.map_or(Rare::Nothing, |(at, waker)| Rare::Wake(at, waker));
        }
        if let Some((at, place)) = self.distant_timers.pop() {
            let wanted = self.tasks[place].distant;
            if wanted == at {
                self.timers.cancel(place);
                self.timers.set(place, at);
            } else if wanted != Time::NEVER {
                self.distant_timers.set(place, wanted);
            }
        }
        Rare::Nothing
    }

    /// When a task other than the running one is next due, or before that.
    #[inline]
    pub fn horizon(&self) -> Time {
        if self.ready.is_empty() {
            self.timers.earliest().min(self.next_rare)
        } else {
            Time::default()
        }
    }

    pub fn other_timers(&mut self) -> &mut Timers {
        self.next_rare = Time::default();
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
