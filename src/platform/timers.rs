//! Wakers in order of deadline, for both sides of the seam.

use std::{cmp::Reverse, collections::BinaryHeap, task::Waker};

use slab::Slab;

use crate::model::time::Time;

/// How many cancelled timers the heap may hold beyond the number of live ones.
const SPARE_CANCELLED: usize = 16;

const SLOT_BITS: u32 = 24;

/// A deadline, a serial number and a slot, in one integer that compares without a branch. The serial keeps equal
/// deadlines in the order they were set, and tells a slot's timer from its earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerKey(u128);

#[derive(Default)]
pub(super) struct Timers {
    /// Cancelled timers stay here for a while, but never on top.
    order: BinaryHeap<Reverse<TimerKey>>,
    wakers: Slab<(TimerKey, Waker)>,
    serial: u64,
}

impl Timers {
    /// Sets a timer, or gives `existing` a new waker.
    pub fn set(&mut self, existing: Option<TimerKey>, deadline: Time, waker: &Waker) -> TimerKey {
        if let Some(key) = existing.filter(|key| key.is_in(&self.wakers)) {
            self.wakers[key.slot()].1.clone_from(waker);
            return key;
        }
        self.serial += 1;
        let slot = self.wakers.vacant_key() as u64;
        assert!(
            slot < 1 << SLOT_BITS,
            "there are more timers than tasks can have"
        );
        let key =
            TimerKey(u128::from(deadline.0) << 64 | u128::from(self.serial << SLOT_BITS | slot));
        self.wakers.insert((key, waker.clone()));
        self.order.push(Reverse(key));
        key
    }

    /// The caller drops the waker outside its lock, since the last waker of a task may schedule it.
    #[must_use]
    pub fn cancel(&mut self, key: TimerKey) -> Option<Waker> {
        let (_, waker) = key
            .is_in(&self.wakers)
            .then(|| self.wakers.remove(key.slot()))?;
        if self.order.len() > 2 * self.wakers.len() + SPARE_CANCELLED {
            self.order.retain(|Reverse(key)| key.is_in(&self.wakers));
        }
        while self
            .order
            .peek()
            .is_some_and(|Reverse(top)| !top.is_in(&self.wakers))
        {
            self.order.pop();
        }
        Some(waker)
    }

    #[inline]
    pub fn earliest(&self) -> Time {
        self.order
            .peek()
            .map_or(Time::NEVER, |Reverse(key)| key.deadline())
    }

    pub fn pop_due(&mut self, by: Time) -> Option<(Time, Waker)> {
        let &Reverse(key) = self
            .order
            .peek()
            .filter(|Reverse(key)| key.deadline() <= by)?;
        Some((key.deadline(), self.cancel(key)?))
    }
}

impl TimerKey {
    fn is_in(self, wakers: &Slab<(TimerKey, Waker)>) -> bool {
        wakers.get(self.slot()).is_some_and(|&(key, _)| key == self)
    }

    fn deadline(self) -> Time {
        Time((self.0 >> 64) as u64)
    }

    fn slot(self) -> usize {
        self.0 as usize % (1 << SLOT_BITS)
    }
}
