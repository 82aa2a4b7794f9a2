//! Wakers in order of deadline, for both sides of the seam.

use std::{collections::BTreeMap, task::Waker};

use crate::model::time::Time;

/// A deadline, and a serial number that keeps equal deadlines in the order they were set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerKey(Time, u64);

#[derive(Default)]
pub(super) struct Timers {
    waiting: BTreeMap<TimerKey, Waker>,
    serial: u64,
}

impl Timers {
    /// Sets a timer, or gives `existing` a new waker.
    pub fn set(&mut self, existing: Option<TimerKey>, deadline: Time, waker: &Waker) -> TimerKey {
        self.serial += 1;
        let key = existing.unwrap_or(TimerKey(deadline, self.serial));
        self.waiting.entry(key).and_modify(|old| old.clone_from(waker)).or_insert_with(|| waker.clone());
        key
    }

    /// The caller drops the waker outside its lock, since the last waker of a task may schedule it.
    #[must_use]
    pub fn cancel(&mut self, key: TimerKey) -> Option<Waker> {
        self.waiting.remove(&key)
    }

    pub fn earliest(&self) -> Time {
        self.waiting.first_key_value().map_or(Time::NEVER, |(key, _)| key.0)
    }

    pub fn pop_due(&mut self, by: Time) -> Option<(Time, Waker)> {
        let (key, waker) = self.waiting.first_entry().filter(|first| first.key().0 <= by)?.remove_entry();
        Some((key.0, waker))
    }
}
