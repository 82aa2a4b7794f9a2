//! WQ extracts that may overlap. Remembering every row would let memory grow with them, so a row is taken as a repeat
//! if an earlier extract had rows for its member and queue around that time.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{Coverage, Interval};

/// An extract is taken to hold every row between two that it has this close together.
const UNBROKEN_MS: i64 = 60_000;

/// When one member wrote the rows for one queue.
#[derive(Debug, Default)]
pub(super) struct Extracts {
    earlier: Coverage,
    /// An extract may be cut between rows of one instant, so at its ends the rows themselves are known, by a hash.
    earlier_ends: BTreeMap<i64, FxHashSet<u64>>,
    current: Extract,
}

#[derive(Debug, Default)]
struct Extract {
    number: u64,
    coverage: Coverage,
    /// The rows of its first and last instants, and of those at which an earlier extract ends.
    ends: BTreeMap<i64, FxHashSet<u64>>,
}

impl Extracts {
    /// Whether no earlier extract had this row, which was written at `instant`.
    pub fn admit(&mut self, extract: u64, instant: i64, hash: u64) -> bool {
        if extract != self.current.number {
            self.begin(extract);
        }
        let moment = Interval {
            start: instant,
            end: instant,
        };
        let is_repeat = match self.earlier_ends.get(&instant) {
            Some(rows) => rows.contains(&hash),
            None => self.earlier.contains(moment),
        };
        if is_repeat {
            return false;
        }
        let current = &mut self.current;
        let before = current.coverage.hull().unwrap_or(moment);
        let span = before.hull(moment);
        current.coverage.add_bridging(moment, UNBROKEN_MS);
        let is_end = |time: i64| {
            time == span.start || time == span.end || self.earlier_ends.contains_key(&time)
        };
        for former_end in [before.start, before.end] {
            if !is_end(former_end) {
                current.ends.remove(&former_end);
            }
        }
        if is_end(instant) {
            current.ends.entry(instant).or_default().insert(hash);
        }
        true
    }

    fn begin(&mut self, number: u64) {
        let ended = std::mem::replace(
            &mut self.current,
            Extract {
                number,
                ..Extract::default()
            },
        );
        for interval in ended.coverage.intervals() {
            self.earlier.add_bridging(interval, 0);
        }
        for (instant, rows) in ended.ends {
            self.earlier_ends.entry(instant).or_default().extend(rows);
        }
    }
}
