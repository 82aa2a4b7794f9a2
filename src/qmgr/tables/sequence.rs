//! The group-wide sequence, from which both LRSNs and order keys come.

use std::{collections::VecDeque, time::Duration};

use crate::model::{
    id::Lrsn,
    time::{MAX_EXCLINT, Time},
};

/// How much earlier than asked the LRSN for a time may be.
const GRAIN: Duration = Duration::from_millis(10);

pub(crate) struct Sequence {
    next: Lrsn,
    /// Puts stop here, which leaves numbers enough for the gets and backups that follow.
    puts_end: Lrsn,
    recent: VecDeque<Stretch>,
}

/// LRSNs issued within one grain of time.
struct Stretch {
    first: Lrsn,
    closes: Time,
    ended: Time,
}

impl Sequence {
    pub fn for_opening(opening: u32) -> Self {
        let puts_end = Lrsn(Lrsn::first_of(opening + 1).0 - (1 << 40));
        Self {
            next: Lrsn::first_of(opening),
            puts_end,
            recent: VecDeque::new(),
        }
    }

    /// Above everything issued so far.
    pub fn peek(&self) -> Lrsn {
        self.next
    }

    pub fn next_key(&mut self) -> Option<Lrsn> {
        (self.next < self.puts_end).then(|| self.advance())
    }

    pub fn next_lrsn(&mut self, now: Time) -> Lrsn {
        match self.recent.back_mut() {
            Some(stretch) if now < stretch.closes => stretch.ended = now,
            _ => {
                while self
                    .recent
                    .front()
                    .is_some_and(|oldest| oldest.ended < now - MAX_EXCLINT)
                {
                    self.recent.pop_front();
                }
                self.recent.push_back(Stretch {
                    first: self.next,
                    closes: now + GRAIN,
                    ended: now,
                });
            }
        }
        self.advance()
    }

    /// Has [`as_of`](Self::as_of) tell what was issued until now from what follows, however soon that is.
    pub fn end_stretch(&mut self) {
        if let Some(stretch) = self.recent.back_mut() {
            stretch.closes = stretch.ended;
        }
    }

    /// An LRSN at or below every one issued after `time`.
    pub fn as_of(&self, time: Time) -> Lrsn {
        let later = self.recent.partition_point(|stretch| stretch.ended <= time);
        self.recent
            .get(later)
            .map_or(self.next, |stretch| stretch.first)
    }

    fn advance(&mut self) -> Lrsn {
        let next = Lrsn(self.next.0 + 1);
        std::mem::replace(&mut self.next, next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_maps_to_the_first_lrsn_after_it() {
        let at = |seconds| Time::default() + Duration::from_secs(seconds);
        let mut sequence = Sequence::for_opening(2);
        let issued = [10, 20, 30].map(|seconds| sequence.next_lrsn(at(seconds)));
        assert_eq!(issued[0], Lrsn::first_of(2));
        assert_eq!(
            [5, 10, 25, 30].map(|s| sequence.as_of(at(s))),
            [issued[0], issued[1], issued[2], sequence.peek()]
        );
    }
}
