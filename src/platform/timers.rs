//! Wakers in order of deadline, for both sides of the seam.

use std::{cmp::Reverse, collections::BinaryHeap, num::NonZeroU64, task::Waker};

use slab::Slab;

use crate::model::time::Time;

/// How many cancelled timers the heap may hold beyond the number of live ones.
const SPARE_CANCELLED: usize = 16;

const SLOT_BITS: u32 = 24;

/// A serial number and a slot. The serial keeps equal deadlines in the order they were set, and tells a slot's timer
/// from its earlier ones. It is small because every sleep has room for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerKey(NonZeroU64);

#[derive(Default)]
pub(super) struct Timers {
    /// Cancelled timers stay here for a while, but never on top.
    order: BinaryHeap<Reverse<(Time, TimerKey)>>,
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
        let key = NonZeroU64::new(self.serial << SLOT_BITS | slot);
        let key = TimerKey(key.unwrap_or(NonZeroU64::MAX));
        self.wakers.insert((key, waker.clone()));
        self.order.push(Reverse((deadline, key)));
        key
    }

    /// The caller drops the waker outside its lock, since the last waker of a task may schedule it.
    #[must_use]
    pub fn cancel(&mut self, key: TimerKey) -> Option<Waker> {
        let (_, waker) = key
            .is_in(&self.wakers)
            .then(|| self.wakers.remove(key.slot()))?;
        if self.order.len() > 2 * self.wakers.len() + SPARE_CANCELLED {
            self.order
                .retain(|Reverse((_, key))| key.is_in(&self.wakers));
        }
        while self
            .order
            .peek()
            .is_some_and(|Reverse((_, top))| !top.is_in(&self.wakers))
        {
            self.order.pop();
        }
        Some(waker)
    }

    #[inline]
    pub fn earliest(&self) -> Time {
        self.order
            .peek()
            .map_or(Time::NEVER, |&Reverse((deadline, _))| deadline)
    }

    pub fn pop_due(&mut self, by: Time) -> Option<(Time, Waker)> {
        let &Reverse((deadline, key)) = self
            .order
            .peek()
            .filter(|Reverse((deadline, _))| *deadline <= by)?;
        Some((deadline, self.cancel(key)?))
    }
}

impl TimerKey {
    fn is_in(self, wakers: &Slab<(TimerKey, Waker)>) -> bool {
        wakers.get(self.slot()).is_some_and(|&(key, _)| key == self)
    }

    fn slot(self) -> usize {
        self.0.get() as usize % (1 << SLOT_BITS)
    }
}
