//! Results as text, JSON and CSV. Every format is rendered from the same serde types.

mod campaign;
mod compare;
mod figures;
mod page;
mod review;
mod sheet;

use std::{
    fmt,
    io::{self, Write},
    str::FromStr,
};

use serde::Serialize;

/// How a result is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A summary for people, which may change from one version to the next.
    #[default]
    Text,
    /// Everything.
    Json,
    /// One table for a spreadsheet.
    Csv,
}

/// Text that names no [`Format`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a format: use text, json or csv")]
pub struct FormatError(String);

/// A result that [`render`] can write. Only this crate's results implement it.
pub trait Report: Serialize + sealed::Views {}

mod sealed {
    use std::io;

    pub trait Views {
        fn text(&self) -> String;
        fn csv(&self, out: &mut dyn io::Write) -> io::Result<()>;
    }
}

/// Writes `result` to `out`, ending with a newline.
///
/// # Errors
/// If `out` fails.
pub fn render(result: &impl Report, format: Format, out: impl Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    match format {
        Format::Text => out.write_all(result.text().as_bytes())?,
        Format::Csv => result.csv(&mut out)?,
        Format::Json => {
            serde_json::to_writer_pretty(&mut out, result)?;
            writeln!(out)?;
        }
    }
    out.flush()
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Csv => "csv",
        }
    }
}

impl FromStr for Format {
    type Err = FormatError;

    fn from_str(name: &str) -> Result<Self, FormatError> {
        let found =
            [Self::Text, Self::Json, Self::Csv].into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| FormatError(name.to_owned()))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
