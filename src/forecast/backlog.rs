//! The messages of one class on their queue, as cohorts in the order of their puts.

use std::{
    collections::VecDeque,
    ops::{AddAssign, Mul, Sub},
};

/// Less than this many messages are what rounding leaves of none.
pub(super) const TRACE: f64 = 1e-7;

/// Some messages, and what they take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Amount {
    pub messages: f64,
    pub elements: f64,
    pub data_set_bytes: f64,
    /// How many of them lie outside the structure.
    pub offloaded: f64,
    /// What their data adds to putting them, or to getting them.
    pub data_seconds: f64,
}

/// A message's times, in seconds into the run. One that set the scene was never due, and has NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub put: f64,
    /// When its lifetime began. A message that the broker has moved was put later.
    pub born: f64,
    pub due: f64,
    /// When the message at the head of its chain was due.
    pub chain_due: f64,
}

/// Messages that were put at an even pace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cohort {
    pub messages: f64,
    /// What one of them takes.
    pub each: Amount,
    /// The longest message that the offload rules then left in the structure.
    pub longest_kept: u32,
    /// `last.put` is after `first.put`.
    pub first: Stamp,
    pub last: Stamp,
    pub is_restored: bool,
}

#[derive(Clone, Default)]
pub(super) struct Backlog {
    cohorts: VecDeque<Cohort>,
    total: Amount,
}

/// A backlog with the cohort that a step may add to it.
#[derive(Clone, Copy)]
pub(super) struct Prospect<'a> {
    backlog: &'a Backlog,
    incoming: Option<Cohort>,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        self.messages += more.messages;
        self.elements += more.elements;
        self.data_set_bytes += more.data_set_bytes;
        self.offloaded += more.offloaded;
        self.data_seconds += more.data_seconds;
    }
}

impl Mul<f64> for Amount {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            messages: self.messages * factor,
            elements: self.elements * factor,
            data_set_bytes: self.data_set_bytes * factor,
            offloaded: self.offloaded * factor,
            data_seconds: self.data_seconds * factor,
        }
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        Self {
            messages: self.messages - less.messages,
            elements: self.elements - less.elements,
            data_set_bytes: self.data_set_bytes - less.data_set_bytes,
            offloaded: self.offloaded - less.offloaded,
            data_seconds: self.data_seconds - less.data_seconds,
        }
    }
}

impl Stamp {
    /// Of a message that is put just when it is due.
    pub fn at(time: f64) -> Self {
        Self {
            put: time,
            born: time,
            due: time,
            chain_due: time,
        }
    }

    /// That share of the way to `other`.
    pub fn towards(self, other: Self, share: f64) -> Self {
        let between = |from: f64, to: f64| from + (to - from) * share;
        Self {
            put: between(self.put, other.put),
            born: between(self.born, other.born),
            due: between(self.due, other.due),
            chain_due: between(self.chain_due, other.chain_due),
        }
    }
}

impl Cohort {
    fn share_before(&self, time: f64) -> f64 {
        ((time - self.first.put) / (self.last.put - self.first.put)).clamp(0.0, 1.0)
    }
}

impl Backlog {
    pub fn total(&self) -> Amount {
        self.total
    }

    pub fn is_empty(&self) -> bool {
        self.cohorts.is_empty()
    }

    pub fn with(&self, incoming: Option<Cohort>) -> Prospect<'_> {
        Prospect {
            backlog: self,
            incoming,
        }
    }

    pub fn add(&mut self, cohort: Cohort) {
        let place = self
            .cohorts
            .partition_point(|other| other.first.put <= cohort.first.put);
        self.cohorts.insert(place, cohort);
        self.total += cohort.each * cohort.messages;
    }

    /// Removes the oldest messages, and shows `visit` each cohort or part of one that goes.
    pub fn remove(&mut self, mut messages: f64, mut visit: impl FnMut(&Cohort)) {
        while let Some(oldest) = self.cohorts.front_mut().filter(|_| messages > 0.0) {
            let mut gone = *oldest;
            let boundary = oldest
                .first
                .towards(oldest.last, messages / oldest.messages);
            if messages < oldest.messages - TRACE && boundary.put < oldest.last.put {
                gone.messages = messages;
                gone.last = boundary;
                oldest.messages -= messages;
                oldest.first = boundary;
            } else {
                self.cohorts.pop_front();
            }
            messages -= gone.messages;
            self.total = self.total - gone.each * gone.messages;
            visit(&gone);
        }
        if self.cohorts.is_empty() {
            self.total = Amount::default();
        }
    }

    /// Says how many had not been restored before.
    pub fn restore(&mut self) -> f64 {
        let mut first_time = 0.0;
        for cohort in self.cohorts.iter_mut().filter(|cohort| !cohort.is_restored) {
            cohort.is_restored = true;
            first_time += cohort.messages;
        }
        first_time
    }
}

impl Prospect<'_> {
    fn cohorts(&self) -> impl Iterator<Item = &Cohort> {
        self.backlog.cohorts.iter().chain(&self.incoming)
    }

    pub fn total(&self) -> Amount {
        let mut total = self.backlog.total;
        if let Some(cohort) = &self.incoming {
            total += cohort.each * cohort.messages;
        }
        total
    }

    /// What was put before `time`.
    pub fn before(&self, time: f64) -> Amount {
        if time == f64::INFINITY {
            return self.total();
        }
        let mut amount = Amount::default();
        for cohort in self.cohorts().take_while(|cohort| cohort.first.put < time) {
            amount += cohort.each * (cohort.messages * cohort.share_before(time));
        }
        amount
    }

    /// The time of put before which messages of this `lifetime` have expired by `now`.
    pub fn expired_by(&self, now: f64, lifetime: f64) -> f64 {
        let moved_after = self
            .cohorts()
            .next()
            .map_or(0.0, |cohort| cohort.first.put - cohort.first.born);
        now - lifetime + moved_after
    }

    /// When the first message at or after `time` was put.
    pub fn first_from(&self, time: f64) -> f64 {
        let cohort = self.cohorts().find(|cohort| cohort.last.put > time);
        cohort.map_or(f64::INFINITY, |cohort| cohort.first.put.max(time))
    }

    /// The time of put that servers reach from `start` in `budget` seconds, at `seconds` for each message.
    pub fn reach(&self, start: f64, mut budget: f64, seconds: f64) -> f64 {
        for cohort in self.cohorts() {
            let whole = cohort.messages * (seconds + cohort.each.data_seconds);
            let skipped = cohort.share_before(start);
            if whole * (1.0 - skipped) > budget {
                return cohort
                    .first
                    .towards(cohort.last, skipped + budget / whole)
                    .put;
            }
            budget -= whole * (1.0 - skipped);
        }
        f64::INFINITY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cohort(messages: f64, from: f64, until: f64) -> Cohort {
        let each = Amount {
            messages: 1.0,
            elements: 4.0,
            ..Amount::default()
        };
        Cohort {
            messages,
            each,
            longest_kept: 0,
            first: Stamp::at(from),
            last: Stamp::at(until),
            is_restored: false,
        }
    }

    #[test]
    fn messages_leave_oldest_first_with_their_own_times() {
        let mut backlog = Backlog::default();
        backlog.add(cohort(300.0, 10.0, 20.0));
        backlog.add(cohort(100.0, 0.0, 10.0));
        assert_eq!(backlog.with(None).before(15.0).messages, 250.0);
        assert_eq!(backlog.with(None).reach(5.0, 100.0, 0.5), 15.0);

        let mut gone = Vec::new();
        backlog.remove(250.0, |cohort| {
            gone.push((cohort.messages, cohort.last.put))
        });
        assert_eq!(gone, [(100.0, 10.0), (150.0, 15.0)]);
        assert_eq!(backlog.total().elements, 600.0);
        assert_eq!(backlog.with(None).first_from(0.0), 15.0);
    }
}
