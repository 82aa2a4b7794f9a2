//! One of mq-smf-csv's files, a row at a time, with its columns found by name.

use std::{
    cell::RefCell,
    io::{self, BufRead, Read},
};

use super::cells::{self, DateOrder};
use crate::formats::{
    diagnostic::{Diagnostic, Origin},
    jcl::numbered_lines,
};

/// Title rows that someone has put above the header.
const MAX_LINES_ABOVE: usize = 50;
/// A hundred times a row of SMF-WQ.csv.
const MAX_ROW_BYTES: u64 = 1 << 20;

/// Where the header is, and what it holds.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    file: Origin,
    line: u32,
    /// The bytes of the file above it.
    offset: usize,
    separator: u8,
    terminator: u8,
    names: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Column(usize);

pub(super) struct Row<'a> {
    header: &'a Header,
    record: &'a csv::ByteRecord,
    days: &'a RefCell<Days>,
    /// Counted from the header.
    line: u32,
    /// Which of the files that were joined to make this one it came from.
    pub extract: u64,
}

/// Nearly every row has the date of the one before.
struct Days {
    order: Option<DateOrder>,
    last: (String, Option<f64>),
}

/// Stops a row that never ends, as after a stray quote, from taking the whole file into memory.
struct Rationed<R> {
    reader: R,
    left: u64,
}

impl Header {
    /// `None` if the text does not start like one of mq-smf-csv's files.
    pub fn find(name: &str, start: &str) -> Option<Result<Self, Diagnostic>> {
        let file = Origin::file(name);
        for (line, text) in numbered_lines(start).take(MAX_LINES_ABOVE) {
            let Some(separator) = [b',', b';', b'\t', b'|']
                .into_iter()
                .max_by_key(|&mark| memchr::memchr_iter(mark, text.as_bytes()).count())
            else {
                continue;
            };
            let mut names: Vec<_> = text
                .split(char::from(separator))
                .map(|name| simplified(name.trim().trim_matches('"')))
                .collect();
            while names.pop_if(|name| name.is_empty()).is_some() {}
            if names.len() >= 4
                && ["qmgr", "date"]
                    .iter()
                    .all(|wanted| names.iter().any(|name| name == wanted))
            {
                let terminator = if start.contains('\n') { b'\n' } else { b'\r' };
                let offset = text.as_ptr().addr() - start.as_ptr().addr();
                return Some(Ok(Self {
                    file,
                    line,
                    offset,
                    separator,
                    terminator,
                    names,
                }));
            }
            let first = text
                .split(char::from(separator))
                .next()
                .unwrap_or_default()
                .trim_matches('"');
            if names.len() >= 12
                && matches!(
                    cells::day(first, &mut Some(DateOrder::DayFirst)),
                    Ok(Some(_))
                )
            {
                let remedy = "convert the SMF data again without -f sql or -h no, since columns are matched by name";
                return Some(Err(file
                    .on_line(line)
                    .fault("this SMF file has no header row", remedy)));
            }
        }
        None
    }

    pub fn name(&self) -> &str {
        &self.file.source.name
    }

    pub(super) fn optional(&self, name: &str) -> Option<Column> {
        let wanted = simplified(name);
        self.names
            .iter()
            .position(|known| *known == wanted)
            .map(Column)
    }

    pub(super) fn columns<const N: usize>(
        &self,
        names: [&str; N],
    ) -> Result<[Column; N], Diagnostic> {
        let count = |name: &&str| {
            self.names
                .iter()
                .filter(|known| **known == simplified(name))
                .count()
        };
        let unclear: Vec<_> = names.into_iter().filter(|name| count(name) != 1).collect();
        if unclear.is_empty() {
            return Ok(names.map(|name| self.optional(name).unwrap_or(Column(0))));
        }
        let problem = format!(
            "this file needs exactly one column named {}",
            unclear.join(", and one named ")
        );
        Err(self
            .file
            .on_line(self.line)
            .fault(problem, "give mq-smf-csv's file with all its columns"))
    }

    /// Shows `visit` every row of data, and `report` every fault until it says to stop.
    pub(super) fn read(
        &self,
        mut reader: impl BufRead,
        order: Option<DateOrder>,
        mut visit: impl FnMut(&Row) -> Result<(), Diagnostic>,
        mut report: impl FnMut(Diagnostic) -> bool,
    ) -> io::Result<()> {
        io::copy(
            &mut reader.by_ref().take(self.offset as u64),
            &mut io::sink(),
        )?;
        let mut builder = csv::ReaderBuilder::new();
        let builder = builder
            .delimiter(self.separator)
            .terminator(csv::Terminator::Any(self.terminator))
            .flexible(true)
            .buffer_capacity(64 << 10);
        let mut rows = builder.from_reader(Rationed {
            reader,
            left: MAX_ROW_BYTES,
        });
        let mut record = csv::ByteRecord::new();
        let days = RefCell::new(Days {
            order,
            last: Default::default(),
        });
        let member = self.optional("QMgr").unwrap_or(Column(0));
        let mut extract = 0;
        while rows.read_byte_record(&mut record)? {
            rows.get_mut().left = MAX_ROW_BYTES;
            // Ending rows only at LF makes the reader's count of lines right for CR LF too.
            let line = (rows.position().line() - 1)
                .max(record.position().map_or(1, csv::Position::line))
                as u32;
            let row = Row {
                header: self,
                record: &record,
                days: &days,
                line,
                extract,
            };
            let is_header = row.text(member).eq_ignore_ascii_case("QMgr");
            extract += u64::from(is_header);
            // Blank rows, totals and the headers of files that were joined together hold no data.
            if is_header || row.text(member).is_empty() && !row.starts_with_a_date() {
                continue;
            }
            if row
                .check_width()
                .and_then(|()| visit(&row))
                .is_err_and(|fault| !report(fault))
            {
                break;
            }
        }
        Ok(())
    }
}

/// Without what a spreadsheet or a person may change.
fn simplified(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Row<'_> {
    #[inline]
    pub fn text(&self, Column(place): Column) -> &str {
        cells::unwrapped(
            self.record
                .get(place)
                .and_then(|cell| str::from_utf8(cell).ok())
                .unwrap_or_default(),
        )
    }

    /// `None` if the column or the value is not available.
    #[inline]
    pub fn maybe_count(&self, column: Option<Column>) -> Result<Option<u64>, Diagnostic> {
        let Some(column) = column else {
            return Ok(None);
        };
        let decimal_mark = if self.header.separator == b';' {
            ','
        } else {
            '.'
        };
        cells::count(self.text(column), decimal_mark).map_err(|remedy| self.bad(column, remedy))
    }

    pub fn count(&self, column: Column) -> Result<u64, Diagnostic> {
        self.maybe_count(Some(column))
            .map(Option::unwrap_or_default)
    }

    /// In seconds from 1970, on whatever clock the columns use.
    pub fn moment(&self, [date, time]: [Column; 2]) -> Result<Option<f64>, Diagnostic> {
        let Days { order, last } = &mut *self.days.borrow_mut();
        let written = self.text(date);
        if last.0 != written {
            *last = (
                written.to_owned(),
                cells::day(written, order).map_err(|remedy| self.bad(date, remedy))?,
            );
        }
        let Some(day) = last.1 else { return Ok(None) };
        Ok(Some(
            day + cells::time_of_day(self.text(time)).map_err(|remedy| self.bad(time, remedy))?,
        ))
    }

    pub fn bad(&self, column: Column, remedy: &str) -> Diagnostic {
        self.fault(
            &format!(
                "{:?} cannot be read as column {}, {}",
                self.text(column),
                column.0 + 1,
                self.header.names[column.0]
            ),
            remedy,
        )
    }

    pub fn fault(&self, problem: &str, remedy: &str) -> Diagnostic {
        self.header
            .file
            .on_line(self.line.saturating_add(self.header.line - 1))
            .fault(problem, remedy)
    }

    fn starts_with_a_date(&self) -> bool {
        matches!(
            cells::day(self.text(Column(0)), &mut Some(DateOrder::DayFirst)),
            Ok(Some(_))
        )
    }

    fn check_width(&self) -> Result<(), Diagnostic> {
        let named = self.header.names.len();
        let cells = self.record.len();
        if cells >= named && (named..cells).all(|extra| self.text(Column(extra)).is_empty()) {
            return Ok(());
        }
        let filled = (0..cells)
            .rfind(|&place| !self.text(Column(place)).is_empty())
            .map_or(0, |last| last + 1);
        let remedy = "if rows of two MQ releases were appended to one file, convert each on its own; otherwise the file may be cut short";
        Err(self.fault(
            &format!("this row is ragged: it has {filled} values under {named} column names"),
            remedy,
        ))
    }
}

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.left = self.left.checked_sub(length as u64).ok_or_else(|| {
            io::Error::other("a row is over 1 MiB long; a quote may be left open")
        })?;
        Ok(length)
    }
}
