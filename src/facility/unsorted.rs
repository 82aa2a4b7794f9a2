//! Entries as a replay finds them, and the order of their keys.
//!
//! Logs leave long ascending runs. Noting those on arrival spares a sort, whose fresh memory would cost a third of a
//! recovery.

use std::{cmp::Reverse, collections::BinaryHeap};

use slab::Slab;

use super::entry::{Entry, Slot};
use crate::model::id::Lrsn;

pub(crate) struct UnsortedEntries<C> {
    entries: Slab<Entry<C>>,
    runs: Vec<Run>,
    last_key: Lrsn,
}

/// Neighbouring slots whose keys ascend from `key`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    key: Lrsn,
    start: Slot,
    end: Slot,
}

/// Gives slots in order of key. Only runs that overlap are in its heap at once.
pub(super) struct Merge {
    current: Option<Run>,
    /// No other run has a key below this.
    limit: Lrsn,
    begun: BinaryHeap<Reverse<Run>>,
    /// The lowest is last.
    waiting: Vec<Run>,
}

impl<C> UnsortedEntries<C> {
    pub fn new() -> Self {
        Self {
            entries: Slab::new(),
            runs: Vec::new(),
            last_key: Lrsn::default(),
        }
    }

    #[inline]
    pub fn push(&mut self, entry: Entry<C>) {
        let key = entry.key;
        let start = self.entries.insert(entry) as Slot;
        match self.runs.last_mut() {
            Some(run) if key > self.last_key => run.end += 1,
            _ => self.runs.push(Run {
                key,
                start,
                end: start + 1,
            }),
        }
        self.last_key = key;
    }

    /// The entries where they lie, and their order.
    pub(super) fn into_merge(mut self) -> (Slab<Entry<C>>, Merge) {
        self.runs.sort_unstable_by_key(|&run| Reverse(run));
        let merge = Merge {
            current: None,
            limit: Lrsn::MAX,
            begun: BinaryHeap::new(),
            waiting: self.runs,
        };
        (self.entries, merge)
    }
}

impl Merge {
    /// `key_at` is asked only about slots that have not been given yet.
    #[inline]
    pub fn next(&mut self, key_at: impl Fn(Slot) -> Lrsn) -> Option<Slot> {
        let rest = self
            .current
            .filter(|run| run.start < run.end)
            .map(|run| Run {
                key: key_at(run.start),
                ..run
            });
        let run = match rest {
            Some(run) if run.key <= self.limit => run,
            overtaken => self.take_lowest(overtaken)?,
        };
        self.current = Some(Run {
            start: run.start + 1,
            ..run
        });
        Some(run.start)
    }

    fn take_lowest(&mut self, overtaken: Option<Run>) -> Option<Run> {
        self.begun.extend(overtaken.map(Reverse));
        let is_lowest =
            |run: &mut Run| self.begun.peek().is_none_or(|Reverse(begun)| *run < *begun);
        let lowest = self
            .waiting
            .pop_if(is_lowest)
            .or_else(|| self.begun.pop().map(|Reverse(run)| run));
        let others = self
            .waiting
            .last()
            .into_iter()
            .chain(self.begun.peek().map(|Reverse(run)| run));
        self.limit = others.map(|run| run.key).min().unwrap_or(Lrsn::MAX);
        lowest
    }
}
