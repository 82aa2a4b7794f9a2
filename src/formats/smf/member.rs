//! What the files say of one queue manager.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Coverage, Interval, extracts::Extracts};

/// Shorter tasks count in the minute that they ended, so that memory does not grow with their number.
const LONG_TASK_MS: i64 = 60_000;

/// Which queue sharing group a queue manager is in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Membership {
    Group(String),
    /// Its release does not say.
    #[default]
    Unknown,
    None,
}

#[derive(Debug, Default)]
pub(crate) struct Member {
    pub name: String,
    pub membership: Membership,
    /// By a queue's number, and whether it is shared.
    pub queues: FxHashMap<(usize, bool), QueueUse>,
    /// Whether it put to any of them.
    pub has_puts: bool,
    /// The time that its QQST data covers.
    pub statistics: Coverage,
    /// The bytes that its log grew by.
    pub log: BTreeMap<Interval, f64>,
    pub structures: BTreeMap<String, StructureSeen>,
    /// From the first task's start to the last one's end, if WTAS was given.
    pub task_span: Option<Interval>,
    /// From the first open of a queue with traffic to the last close. It is on another clock, and only has a length.
    pub open_span: Option<Interval>,
    /// From QEST and QJST: requests to the facility, and writes of one page of log.
    pub requests: Timed,
    pub page_writes: Timed,
    /// The puts that more than one extract held, and that count once.
    pub repeated_puts: f64,
    /// When each QEST record that found a structure full was written.
    pub(super) found_full: BTreeSet<(Interval, String)>,
    private_log: BTreeMap<Interval, PrivateLog>,
    /// Each task's intervals, in order of their ends.
    long_tasks: FxHashMap<String, Vec<Interval>>,
}

/// A member's use of one queue.
#[derive(Debug, Default)]
pub(crate) struct QueueUse {
    /// Empty for a private queue, or if the data does not say.
    pub structure: String,
    /// The time for which QQST counts its messages.
    pub counted: Coverage,
    /// The non-persistent and persistent puts in the rows that say which they were.
    pub known_puts: [f64; 2],
    pub(super) extracts: Extracts,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StructureSeen {
    pub entries: u64,
    pub elements: u64,
    pub times_full: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timed {
    pub count: f64,
    pub seconds: f64,
}

/// Extracts may overlap, so the one with the most for an interval stands for all.
#[derive(Debug, Default)]
struct PrivateLog {
    extract: u64,
    in_extract: f64,
    most: f64,
}

impl Member {
    pub(super) fn new(name: String, group: String) -> Self {
        let membership = match group.chars().next() {
            None => Membership::None,
            Some('.') => Membership::Unknown,
            Some(_) => Membership::Group(group),
        };
        Self {
            name,
            membership,
            ..Self::default()
        }
    }

    /// The part of its log that QQST's rows for the private queues that were left out account for.
    pub fn private_log(&self) -> impl Iterator<Item = (Interval, f64)> {
        self.private_log
            .iter()
            .map(|(&interval, log)| (interval, log.most))
    }

    pub(super) fn add_private_log(&mut self, extract: u64, interval: Interval, bytes: f64) {
        // An interval's queues fill many records, written moments apart.
        let to_the_second =
            Interval::ending((interval.end as f64 / 1e3).round(), interval.seconds());
        let log = self.private_log.entry(to_the_second).or_default();
        if log.extract != extract {
            log.extract = extract;
            log.in_extract = 0.0;
        }
        log.in_extract += bytes;
        log.most = log.most.max(log.in_extract);
    }

    pub(super) fn add_task(&mut self, key: &str, interval: Interval) {
        self.task_span = Some(self.task_span.map_or(interval, |span| span.hull(interval)));
        if interval.length_ms() >= LONG_TASK_MS {
            let intervals = self.long_tasks.entry(key.to_owned()).or_default();
            let place = intervals.partition_point(|known| known.end <= interval.end);
            intervals.insert(place, interval);
        }
    }

    /// The time that a WQ row, written at `instant`, counts in.
    pub(super) fn interval_of_task(&self, key: &str, instant: i64) -> Interval {
        if let Some(interval) = self.long_task(key, instant) {
            return interval;
        }
        let start = (instant - 1).div_euclid(LONG_TASK_MS) * LONG_TASK_MS;
        let minute = Interval {
            start,
            end: start + LONG_TASK_MS,
        };
        let Some(span) = self.task_span.filter(|&span| minute.overlap_s(span) > 0.0) else {
            return minute;
        };
        // A task that ended in the first whole minute may have been the first to start.
        let is_first = minute.start - span.start < LONG_TASK_MS;
        Interval {
            start: if is_first { span.start } else { minute.start },
            end: minute.end.min(span.end),
        }
    }

    fn long_task(&self, key: &str, instant: i64) -> Option<Interval> {
        let intervals = self.long_tasks.get(key)?;
        let later = intervals.partition_point(|task| task.end < instant);
        let distance = |task: &Interval| (task.end - instant).abs();
        let nearest = intervals[later.saturating_sub(1)..]
            .iter()
            .take(2)
            .copied()
            .min_by_key(distance)?;
        (distance(&nearest) * 2 < nearest.length_ms()).then_some(nearest)
    }
}
