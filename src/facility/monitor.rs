//! Who waits on a list, and which of them an entry that becomes available is announced to.

use std::{collections::VecDeque, task::Waker};

use rustc_hash::FxHashMap;

use super::entry::{Content, Entry};
use crate::model::{
    id::{Id, IdStem},
    index::HandleIndex,
    message::Ids,
};

/// What a waiter is waiting for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interest {
    pub wanted: Ids,
    /// It will remove the entry, and so an entry is announced to only one such waiter.
    pub takes: bool,
}

/// For a waiter that has been taken out of line.
pub(crate) struct Notice {
    pub waiter: HandleIndex,
    pub waker: Waker,
    /// Nobody else has been told of the entry.
    pub is_exclusive: bool,
}

/// Each line is in the order that its waiters came.
#[derive(Default)]
pub(super) struct Monitors {
    takers_of_any: VecDeque<Waiter>,
    /// Hundreds of requesters may wait on one reply queue, each for a CorrelId of its own. No line is empty.
    takers_by_correl_id: FxHashMap<Id, VecDeque<Waiter>>,
    takers_by_message_id: VecDeque<Waiter>,
    readers: VecDeque<Waiter>,
    waiting: usize,
    arrivals: u64,
}

struct Waiter {
    index: HandleIndex,
    arrival: u64,
    wanted: Ids,
    waker: Waker,
}

impl Monitors {
    #[inline]
    pub fn len(&self) -> usize {
        self.waiting
    }

    #[inline]
    pub fn start(&mut self, index: HandleIndex, interest: &Interest, waker: &Waker) {
        self.arrivals += 1;
        self.waiting += 1;
        let waiter = Waiter {
            index,
            arrival: self.arrivals,
            wanted: interest.wanted,
            waker: waker.clone(),
        };
        self.line_for(interest).push_back(waiter);
    }

    /// The waiter must be in line, with this interest.
    pub fn stop(&mut self, index: HandleIndex, interest: &Interest) {
        let line = self.line_for(interest);
        let place = line.iter().position(|waiter| waiter.index == index);
        line.remove(place.expect("a waiter stays in line until it has a notice"));
        self.waiting -= 1;
        self.forget_if_empty(interest.wanted.correl);
    }

    /// Tells one taker, a selective one first; failing that, every reader that wants the entry.
    #[inline]
    pub fn announce(
        &mut self,
        entry: &Entry<impl Content>,
        stem: IdStem,
        mut tell: impl FnMut(Notice),
    ) {
        let taker = self
            .remove_selective_taker(entry, stem)
            .or_else(|| self.takers_of_any.pop_front());
        if let Some(taker) = taker {
            self.waiting -= 1;
            tell(taker.into_notice(true));
            return;
        }
        for reader in std::mem::take(&mut self.readers) {
            if entry.matches(&reader.wanted, stem) {
                self.waiting -= 1;
                tell(reader.into_notice(false));
            } else {
                self.readers.push_back(reader);
            }
        }
    }

    /// Takes everyone out of line.
    pub fn take_all(&mut self) -> Vec<Notice> {
        let monitors = std::mem::take(self);
        let mut waiters = Vec::from(monitors.takers_by_message_id);
        waiters.extend(monitors.takers_by_correl_id.into_values().flatten());
        waiters.sort_by_key(|waiter| waiter.arrival);
        waiters.extend(monitors.takers_of_any);
        waiters.extend(monitors.readers);
        waiters
            .into_iter()
            .map(|waiter| waiter.into_notice(false))
            .collect()
    }

    #[inline]
    fn line_for(&mut self, interest: &Interest) -> &mut VecDeque<Waiter> {
        if !interest.takes {
            &mut self.readers
        } else if interest.wanted.correl != Id::NONE {
            self.takers_by_correl_id
                .entry(interest.wanted.correl)
                .or_default()
        } else if interest.wanted.message != Id::NONE {
            &mut self.takers_by_message_id
        } else {
            &mut self.takers_of_any
        }
    }

    /// The one that has waited longest among those that want this entry in particular.
    #[inline]
    fn remove_selective_taker(
        &mut self,
        entry: &Entry<impl Content>,
        stem: IdStem,
    ) -> Option<Waiter> {
        if self.takers_by_correl_id.is_empty() && self.takers_by_message_id.is_empty() {
            return None;
        }
        let correl_id = entry.correl_id();
        let lines = self
            .takers_by_correl_id
            .get_mut(&correl_id)
            .into_iter()
            .chain([&mut self.takers_by_message_id]);
        let firsts = lines.filter_map(|line| {
            let place = line
                .iter()
                .position(|waiter| entry.matches(&waiter.wanted, stem))?;
            Some((line, place))
        });
        let (line, place) = firsts.min_by_key(|(line, place)| line[*place].arrival)?;
        let taker = line.remove(place);
        self.forget_if_empty(correl_id);
        taker
    }

    fn forget_if_empty(&mut self, correl_id: Id) {
        if self
            .takers_by_correl_id
            .get(&correl_id)
            .is_some_and(VecDeque::is_empty)
        {
            self.takers_by_correl_id.remove(&correl_id);
        }
    }
}

impl Waiter {
    fn into_notice(self, is_exclusive: bool) -> Notice {
        Notice {
            waiter: self.index,
            waker: self.waker,
            is_exclusive,
        }
    }
}
