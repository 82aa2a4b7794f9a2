//! CSV that a spreadsheet opens as data.

use std::io;

/// One value, ready to write.
pub(super) struct Cell(String);

/// A column's heading, and how to fill it from a row.
pub(super) type Column<R> = (&'static str, fn(&R) -> Cell);

pub(super) fn write<R>(
    out: &mut dyn io::Write,
    columns: &[Column<R>],
    rows: impl Iterator<Item = R>,
) -> io::Result<()> {
    write_keyed(out, &[], columns, rows.map(|row| (&[][..], row)))
}

/// With a column for each of `keys` first, whose values come with each row.
pub(super) fn write_keyed<'a, R>(
    out: &mut dyn io::Write,
    keys: &[&str],
    columns: &[Column<R>],
    rows: impl Iterator<Item = (&'a [String], R)>,
) -> io::Result<()> {
    let mut sheet = csv::Writer::from_writer(out);
    let headings = keys
        .iter()
        .chain(columns.iter().map(|(heading, _)| heading));
    sheet
        .write_record(headings.map(|heading| Cell::text(heading).0))
        .map_err(keep_kind)?;
    for (values, row) in rows {
        let cells = values
            .iter()
            .map(|value| Cell::text(value))
            .chain(columns.iter().map(|(_, cell)| cell(&row)));
        sheet
            .write_record(cells.map(|cell| cell.0))
            .map_err(keep_kind)?;
    }
    sheet.flush()
}

/// A caller must still be able to tell a closed pipe from a full disk.
fn keep_kind(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

impl Cell {
    /// Text that a spreadsheet would run as a formula gets an apostrophe before it.
    pub fn text(text: &str) -> Self {
        // Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
        let defused = |part: &str| {
            let is_formula = part
                .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
                .starts_with(['=', '+', '-', '@']);
            format!("{}{part}", if is_formula { "'" } else { "" })
        };
        Self(
            text.split_inclusive([';', '\t', '\r', '\n'])
                .map(defused)
                .collect(),
        )
    }

    /// A number or a switch.
    pub fn value(value: impl ToString) -> Self {
        Self(value.to_string())
    }

    /// A number, or an empty cell.
    pub fn optional(value: Option<impl ToString>) -> Self {
        value.map_or(Self(String::new()), Self::value)
    }
}
