//! Results as text, JSON, CSV and HTML. Every format is rendered from the same serde types.

mod advice;
mod applications;
mod backups;
mod campaign;
mod chart;
mod clock;
mod compare;
mod exposure;
mod figures;
mod inputs;
mod only;
mod page;
mod policy;
mod review;
mod salvage;
mod saved;
mod sheet;
mod sizing;
mod sweep;
#[cfg(feature = "server")]
mod torture;

use std::{
    fmt,
    io::{self, Write},
    str::FromStr,
};

use serde::Serialize;

#[cfg(feature = "server")]
pub use self::torture::render_junit;
pub use self::{only::NoMatch, saved::Saved};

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

/// A result that [`render_html`] can write too.
pub trait Document: Report + sealed::Pages {}

mod sealed {
    use std::io;

    pub trait Pages {
        fn title(&self) -> String;
        fn page(&self) -> super::page::Page;

        /// Drops the flows, queues and structures that `names` do not choose.
        fn keep_only(&mut self, names: &mut super::only::Names);

        /// Once saved parts are merged, those that it lacks are missing, and not just another run's.
        fn merged_page(&self) -> super::page::Page {
            self.page()
        }
    }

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

/// Writes `result` to `out` as one HTML page with charts, which runs no script and loads nothing.
///
/// # Errors
/// If `out` fails.
pub fn render_html(result: &impl Document, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{}", result.page().to_html(&result.title()))
}

/// A copy of `result` with only these applications, flows, queues or structures, which its views then show in detail.
/// A trailing `*` matches many.
///
/// # Errors
/// If one of the names matches nothing.
pub fn only<D: Document + Clone>(result: &D, names: &[String]) -> Result<D, NoMatch> {
    let mut chosen = result.clone();
    let mut names = only::Names::new(names);
    chosen.keep_only(&mut names);
    names.check_all_matched()?;
    Ok(chosen)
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
        let found = [Self::Text, Self::Json, Self::Csv]
            .into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| FormatError(name.to_owned()))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
