//! The CSV files of mq-smf-csv, read as they stream past.

mod cells;
mod counts;
mod extracts;
mod interval;
mod member;
mod records;
mod sheet;
mod traffic;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufRead},
};

use rustc_hash::FxHashMap;

pub use self::cells::{DateOrder, DateOrderError};
use self::counts::Counts;
pub(crate) use self::{
    counts::{Count, Source, Traffic},
    interval::{Coverage, Interval, SLACK_MS},
    member::{Member, Membership, StructureSeen, Timed},
    sheet::Header,
    traffic::{ASSUMED_LENGTH, Lack},
};
use super::diagnostic::{Diagnostic, MAX_FAULTS};

pub(crate) const LOG_PAGE_BYTES: f64 = 4096.0;
/// A mistake in a column or a layout is in every row, and a few are enough to say so.
const MAX_FAULTS_ALIKE: usize = 5;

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
    /// Whether to count private queues too, other than the members' own SYSTEM queues.
    keep_private: bool,
    date_order: Option<DateOrder>,
    pub members: Vec<Member>,
    /// The queues' names, by number.
    pub queues: Vec<String>,
    pub counts: Counts,
    /// The puts to private queues that were left out.
    pub private_puts: u64,
    pub rows: BTreeMap<Kind, u64>,
    /// What some file of a kind has no columns for.
    pub lacks: BTreeSet<(Kind, Lack)>,
    pub faults: Vec<Diagnostic>,
    queue_numbers: FxHashMap<String, usize>,
    /// Which file, or part of one with its own header row, is being read.
    extract: u64,
}

impl Header {
    pub fn kind(&self) -> Kind {
        let telling = [
            ("Correl", "WTAS_Interval_Start (DATE)", Kind::Tasks),
            ("Base_Name", "Scope", Kind::TaskQueues),
            ("Queue", "Queue_Disp", Kind::Queues),
            ("Structure_Name", "Max_In_Use_Entries", Kind::Structures),
            ("Structure_Name", "Max_In_Use_Elements", Kind::Structures),
            ("Interval_Duration", "Active_Log_CI", Kind::Log),
        ];
        let has = |name| self.optional(name).is_some();
        telling
            .into_iter()
            .find(|&(first, second, _)| has(first) && has(second))
            .map_or(Kind::Other, |(.., kind)| kind)
    }
}

impl Statistics {
    pub fn new(keep_private: bool, date_order: Option<DateOrder>) -> Self {
        Self {
            keep_private,
            date_order,
            ..Self::default()
        }
    }

    /// Files must come in the order of their kinds. Faults are kept, and a faulty row is left out.
    pub fn read(&mut self, header: &Header, reader: impl BufRead) -> io::Result<()> {
        let kind = header.kind();
        let take = match records::reader_of(kind, header, self) {
            Ok(take) => take,
            Err(fault) => {
                self.faults.push(fault);
                return Ok(());
            }
        };
        let mut faults = std::mem::take(&mut self.faults);
        let mut rows = 0;
        let order = self.date_order;
        let first_extract = self.extract + 1;
        let visit = |row: &sheet::Row| {
            self.extract = first_extract + row.extract;
            take(self, row)?;
            rows += 1;
            Ok(())
        };
        let report = |fault: Diagnostic| {
            let is_alike = |known: &&Diagnostic| {
                known.file() == fault.file() && known.remedy() == fault.remedy()
            };
            if faults.iter().filter(is_alike).count() < MAX_FAULTS_ALIKE {
                faults.push(fault);
            }
            faults.len() < MAX_FAULTS
        };
        let outcome = header.read(reader, order, visit, report);
        *self.rows.entry(kind).or_default() += rows;
        self.faults = faults;
        outcome
    }
}
