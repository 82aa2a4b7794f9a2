//! A row's traffic, from whichever columns its file has. They vary with the release of MQ and of the converter.

use super::{
    Traffic,
    sheet::{Column, Header, Row},
};
use crate::{formats::diagnostic::Diagnostic, model::units::KIB};

/// The length of a message whose size the data does not give.
pub(crate) const ASSUMED_LENGTH: u32 = KIB as u32;

/// What a file has no columns for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lack {
    Puts,
    Persistence,
    Sizes,
    Gets,
}

/// Columns to add up, such as those for MQPUT and MQPUT1. It is empty if the file lacks the first.
struct Sum(Vec<Column>);

/// A count, and its non-persistent and persistent parts. Any two give the third.
struct Split {
    all: Sum,
    parts: [Sum; 2],
}

pub(super) struct TrafficColumns {
    puts: Split,
    bytes: Split,
    gets: Split,
    mean_length: Option<Column>,
    longest: Option<Column>,
    high_water: Option<Column>,
    depth: Option<Column>,
    /// Says whether a row is partial, and so may show a false depth.
    record: Option<Column>,
}

impl TrafficColumns {
    pub fn of_statistics(header: &Header) -> Result<Self, Diagnostic> {
        let split =
            |all, non_persistent, persistent| Split::of(header, all, [non_persistent, persistent]);
        let columns = Self {
            puts: split(
                &["Put", "Put1"],
                &["Put_NP", "Put1_NP"],
                &["Put_P", "Put1_P"],
            )?,
            bytes: split(
                &["Put_Bytes", "Put1_Bytes"],
                &["Put_Bytes_NP", "Put1_Bytes_NP"],
                &["Put_Bytes_P", "Put1_Bytes_P"],
            )?,
            // Only their sum is used: the converter appears to swap the two parts.
            gets: split(&["Get"], &["Get_NP"], &["Get_P"])?,
            mean_length: header.optional("Msg_Length_Ave"),
            longest: header.optional("Msg_Length_Max"),
            high_water: header.optional("Queue_Depth_High_Water"),
            depth: header.optional("Current_Depth"),
            record: header.optional("Record"),
        };
        if !columns.counts_puts() && columns.depth.or(columns.high_water).is_none() {
            header.columns(["Put", "Current_Depth"])?;
        }
        Ok(columns)
    }

    pub fn of_accounting(header: &Header) -> Result<Self, Diagnostic> {
        header.columns(["Total_Valid_Puts"])?;
        let split = |all, persistent| Split::of(header, all, [&[], persistent]);
        Ok(Self {
            puts: split(
                &["Total_Valid_Puts"],
                &["Put_Persistent_Count", "Put1_Persistent_Count"],
            )?,
            bytes: split(&["Total_Bytes_Put"], &[])?,
            gets: split(&["Total_Valid_Gets"], &[])?,
            mean_length: None,
            longest: header.optional("Put_Max_Msg_Size"),
            high_water: header.optional("Max_Depth"),
            depth: None,
            record: None,
        })
    }

    pub fn counts_puts(&self) -> bool {
        self.puts.has_total()
    }

    pub fn lacks(&self) -> Vec<Lack> {
        if !self.counts_puts() {
            return vec![Lack::Puts];
        }
        let present = [
            (Lack::Persistence, self.puts.has_parts()),
            (
                Lack::Sizes,
                self.bytes.has_total() || self.mean_length.is_some(),
            ),
            (Lack::Gets, self.gets.has_total()),
        ];
        present
            .into_iter()
            .filter(|&(_, is_present)| !is_present)
            .map(|(lack, _)| lack)
            .collect()
    }

    pub fn read(&self, row: &Row) -> Result<Traffic, Diagnostic> {
        let puts = self.puts.read(row)?;
        let all_puts = puts[0] + puts[1];
        let is_partial = self
            .record
            .is_some_and(|record| row.text(record).eq_ignore_ascii_case("partial"));
        Ok(Traffic {
            puts,
            bytes: if all_puts > 0.0 {
                self.read_bytes(row, puts)?
            } else {
                [0.0; 2]
            },
            lacks_persistence: !self.puts.has_parts(),
            gets: if self.gets.has_total() {
                self.gets.read(row)?.iter().sum()
            } else {
                all_puts
            },
            longest: row.maybe_count(self.longest)?.unwrap_or(0),
            high_water: row.maybe_count(self.high_water.filter(|_| !is_partial))?,
            depth: row.maybe_count(self.depth.filter(|_| !is_partial))?,
        })
    }

    fn read_bytes(&self, row: &Row, puts: [f64; 2]) -> Result<[f64; 2], Diagnostic> {
        if self.bytes.has_parts() && self.puts.has_parts() {
            return self.bytes.read(row);
        }
        let mean = if self.bytes.has_total() {
            self.bytes.read(row)?.iter().sum::<f64>() / (puts[0] + puts[1])
        } else {
            row.maybe_count(self.mean_length)?
                .unwrap_or(ASSUMED_LENGTH.into()) as f64
        };
        Ok(puts.map(|count| count * mean))
    }
}

impl Split {
    fn of(header: &Header, all: &[&str], parts: [&[&str]; 2]) -> Result<Self, Diagnostic> {
        Ok(Self {
            all: Sum::of(header, all)?,
            parts: [Sum::of(header, parts[0])?, Sum::of(header, parts[1])?],
        })
    }

    fn has_total(&self) -> bool {
        self.all.exists() || self.parts.iter().all(Sum::exists)
    }

    fn has_parts(&self) -> bool {
        self.has_total() && self.parts.iter().any(Sum::exists)
    }

    /// With no parts, all of it is in the first.
    fn read(&self, row: &Row) -> Result<[f64; 2], Diagnostic> {
        let [first, second] = &self.parts;
        if first.exists() && second.exists() {
            return Ok([first.read(row)?, second.read(row)?]);
        }
        let all = self.all.read(row)?;
        let persistent = if first.exists() {
            all - first.read(row)?
        } else {
            second.read(row)?
        }
        .clamp(0.0, all);
        Ok([all - persistent, persistent])
    }
}

impl Sum {
    fn of(header: &Header, names: &[&str]) -> Result<Self, Diagnostic> {
        let mut columns = Vec::new();
        for name in names
            .iter()
            .take_while(|name| header.optional(name).is_some())
        {
            columns.extend(header.columns([name])?);
        }
        Ok(Self(columns))
    }

    fn exists(&self) -> bool {
        !self.0.is_empty()
    }

    fn read(&self, row: &Row) -> Result<f64, Diagnostic> {
        self.0
            .iter()
            .map(|&column| Ok(row.count(column)? as f64))
            .sum()
    }
}
