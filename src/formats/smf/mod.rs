//! The CSV files of mq-smf-csv, added up by member and interval as they stream past.

mod cells;
mod extracts;
mod records;
mod sheet;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufRead},
};

use rustc_hash::FxHashMap;

pub use self::cells::{DateOrder, DateOrderError};
pub(crate) use self::{extracts::Tally, sheet::Header};
use super::fault::{Fault, MAX_FAULTS};

pub(crate) const LOG_PAGE_BYTES: f64 = 4096.0;

/// What a file's rows are, in the order that files must be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// WTAS: when each task's interval ran.
    Tasks,
    /// WQ: each task's use of each queue.
    TaskQueues,
    /// QQST.
    Queues,
    /// QEST.
    Structures,
    /// QJST.
    Log,
    /// Such as QMAC, which names no queue.
    Other,
}

#[derive(Debug, Default)]
pub(crate) struct Statistics {
    /// Whether to add up private queues too, other than the members' own SYSTEM queues.
    pub keep_private: bool,
    pub date_order: Option<DateOrder>,
    pub members: Vec<Member>,
    pub queues: Vec<QueueSeen>,
    /// The puts to private queues that were left out.
    pub private_puts: u64,
    pub rows: BTreeMap<Kind, u64>,
    pub faults: Vec<Fault>,
    queues_by_name: FxHashMap<String, Vec<usize>>,
}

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
    /// From WQ and from QQST: by interval, each queue's traffic.
    pub by_tasks: Timeline<FxHashMap<usize, Tally>>,
    pub by_queues: Timeline<FxHashMap<usize, Traffic>>,
    /// The bytes that its log grew by.
    pub log: Timeline<f64>,
    pub structures: BTreeMap<String, StructureSeen>,
    /// From the first task's start to the last one's end, if WTAS was given.
    pub task_span: Option<Interval>,
    /// From the first open of a queue with traffic to the last close. It is on another clock, and only has a length.
    pub open_span: Option<Interval>,
    /// From QEST and QJST: requests to the facility, and writes of one page of log.
    pub requests: Timed,
    pub page_writes: Timed,
    /// The puts that more than one WQ extract held, and that count once.
    pub repeated_puts: f64,
    /// The WQ extract that is being read.
    extract: Timeline<FxHashMap<usize, Tally>>,
    /// When each QEST record that found a structure full was written.
    found_full: BTreeSet<(Interval, String)>,
    long_tasks: FxHashMap<String, Vec<Interval>>,
}

pub(crate) type Timeline<T> = BTreeMap<Interval, T>;

/// In milliseconds, on the clock of the records' own `Date` and `Time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval {
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct QueueSeen {
    pub name: String,
    /// `None` for a private queue.
    pub structure: Option<String>,
}

/// Each pair is non-persistent, then persistent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    pub puts: [f64; 2],
    pub bytes: [f64; 2],
    pub gets: f64,
    pub longest: u64,
    pub depth: u64,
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

impl Header {
    pub fn kind(&self) -> Kind {
        let telling = [
            ("Correl", "WTAS_Interval_Start (DATE)", Kind::Tasks),
            ("Base_Name", "Scope", Kind::TaskQueues),
            ("Queue", "Queue_Disp", Kind::Queues),
            ("Structure_Name", "Max_In_Use_Entries", Kind::Structures),
            ("Interval_Duration", "Active_Log_CI", Kind::Log),
        ];
        let has = |name| self.optional(name).is_some();
        telling.into_iter().find(|&(first, second, _)| has(first) && has(second)).map_or(Kind::Other, |(.., kind)| kind)
    }
}

impl Statistics {
    pub fn new(keep_private: bool, date_order: Option<DateOrder>) -> Self {
        Self { keep_private, date_order, ..Self::default() }
    }

    /// Files must come in the order of their kinds. Faults are kept, and a faulty row is left out.
    pub fn read(&mut self, header: &Header, reader: impl BufRead) -> io::Result<()> {
        let (kind, mut faults, mut rows) = (header.kind(), std::mem::take(&mut self.faults), 0);
        let outcome = match records::reader_of(kind, header) {
            Ok(take) => {
                let (order, mut extract) = (self.date_order, 0);
                let visit = |row: &sheet::Row| {
                    if std::mem::replace(&mut extract, row.extract) != row.extract {
                        self.end_extract();
                    }
                    take(self, row).map(|()| rows += 1)
                };
                header.read(reader, order, visit, |fault| {
                    // A mistake in a column or a layout is in every row, and once is enough to say so.
                    if faults
                        .iter()
                        .filter(|known| (known.file(), known.remedy()) == (fault.file(), fault.remedy()))
                        .count()
                        < 5
                    {
                        faults.push(fault);
                    }
                    faults.len() < MAX_FAULTS
                })
            }
            Err(fault) => {
                faults.push(fault);
                Ok(())
            }
        };
        *self.rows.entry(kind).or_default() += rows;
        self.faults = faults;
        self.end_extract();
        outcome
    }

    fn end_extract(&mut self) {
        for member in &mut self.members {
            for (interval, tallies) in std::mem::take(&mut member.extract) {
                let known = member.by_tasks.entry(interval).or_default();
                for (queue, tally) in tallies {
                    known.entry(queue).and_modify(|known| member.repeated_puts += known.merge(tally)).or_insert(tally);
                }
            }
        }
    }
}

impl Interval {
    pub fn ending(end_s: f64, length_s: f64) -> Self {
        let end = (end_s * 1e3).round() as i64;
        Self { start: end - (length_s.min(1e9) * 1e3).round() as i64, end }
    }

    pub fn seconds(self) -> f64 {
        (self.end - self.start) as f64 / 1e3
    }

    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn overlap_s(self, other: Self) -> f64 {
        (self.end.min(other.end) - self.start.max(other.start)).max(0) as f64 / 1e3
    }
}

impl Traffic {
    pub fn add(&mut self, other: &Self, share: f64) {
        for kind in 0..2 {
            self.puts[kind] += other.puts[kind] * share;
            self.bytes[kind] += other.bytes[kind] * share;
        }
        self.gets += other.gets * share;
        (self.longest, self.depth) = (self.longest.max(other.longest), self.depth.max(other.depth));
    }

    pub fn all_puts(&self) -> f64 {
        self.puts[0] + self.puts[1]
    }
}
