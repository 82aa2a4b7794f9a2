//! Nodes read as the types that scenarios and profiles use, each with its range and remedy.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr, time::Duration};

use super::{Node, Value};
use crate::{
    formats::diagnostic::{Diagnostic, Diagnostics, suggest},
    model::units::{parse_duration, parse_size},
};

const MAX_NAME_CHARS: usize = 64;
const MAX_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_BYTE_RATE: u64 = 100_000_000_000;

/// A table with a fixed set of keys. A bad entry is noted as a fault and then counts as absent.
pub(crate) struct Fields<'a> {
    table: Option<&'a Node>,
    faults: &'a Diagnostics,
}

impl<'a> Fields<'a> {
    pub fn new(table: Option<&'a Node>, keys: &[&str], faults: &'a Diagnostics) -> Self {
        for entry in table
            .and_then(|table| faults.attempt(|| table.table()))
            .unwrap_or_default()
        {
            if !keys.contains(&entry.key.as_str()) {
                faults.attempt::<()>(|| Err(entry.unknown_key(keys.iter().copied())));
            }
        }
        Self { table, faults }
    }

    pub fn get<T>(
        &self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let node = self.table?.get(key)?;
        self.faults.attempt(|| read(node))
    }
}

impl Node {
    pub fn bad(&self, remedy: impl AsRef<str>) -> Diagnostic {
        self.at
            .fault(format!("bad value for `{}`", self.key), remedy)
    }

    pub fn unknown_key<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        self.key_at.fault(
            format!("unknown key `{}`", self.key),
            suggest(&self.key, known),
        )
    }

    pub fn table(&self) -> Result<&[Node], Diagnostic> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self
                .bad("use a table: { key = value }, or keys under a [header] in single brackets")),
        }
    }

    /// A table of at most `most` entries, under names of the user's choosing.
    pub fn named_entries(&self, most: usize) -> Result<&[Node], Diagnostic> {
        let entries = self.table()?;
        if let Some(extra) = entries.get(most) {
            return Err(extra.key_at.fault(
                format!("too many {}", self.key),
                format!("use at most {most}"),
            ));
        }
        let is_bad = |name: &str| {
            name.trim().is_empty()
                || name.chars().count() > MAX_NAME_CHARS
                || name.chars().any(|c| c.is_control() || c == '*')
        };
        match entries.iter().find(|entry| is_bad(&entry.key)) {
            Some(entry) => Err(entry.key_at.fault(
                format!("{:?} cannot be a name in `{}`", entry.key, self.key),
                format!("use 1 to {MAX_NAME_CHARS} printable characters other than *"),
            )),
            None => Ok(entries),
        }
    }

    pub fn switch(&self) -> Result<bool, Diagnostic> {
        match self.value {
            Value::Switch(switch) => Ok(switch),
            _ => Err(self.bad("use true or false, without quotes")),
        }
    }

    pub fn text(&self) -> Result<&str, Diagnostic> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.bad("use text in quotes")),
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Result<T, Diagnostic> {
        self.text()?
            .parse()
            .map_err(|error: T::Err| self.bad(error.to_string()))
    }

    pub fn word<T: Copy>(&self, words: &[(&str, T)]) -> Result<T, Diagnostic> {
        let written = self.shown();
        let found = words
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(&written));
        found
            .map(|&(_, meaning)| meaning)
            .ok_or_else(|| self.bad(suggest(&written, words.iter().map(|&(word, _)| word))))
    }

    pub fn is_word(&self, word: &str) -> bool {
        matches!(&self.value, Value::Text(text) if text.eq_ignore_ascii_case(word))
    }

    /// The value if it is a whole number, which may be written as `1e6`.
    pub fn as_whole(&self) -> Option<i128> {
        match self.value {
            Value::Whole(whole) => Some(whole),
            Value::Real(real) if real.fract() == 0.0 => Some(real as i128),
            _ => None,
        }
    }

    pub fn whole<T: TryFrom<i128> + PartialOrd + Display>(
        &self,
        range: RangeInclusive<T>,
    ) -> Result<T, Diagnostic> {
        let number = self.as_whole().and_then(|whole| T::try_from(whole).ok());
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| {
                self.bad(format!(
                    "use a whole number from {} to {}, without quotes",
                    range.start(),
                    range.end()
                ))
            })
    }

    pub fn as_real(&self) -> Option<f64> {
        match self.value {
            Value::Whole(whole) => Some(whole as f64),
            Value::Real(real) => Some(real).filter(|real| real.is_finite()),
            _ => None,
        }
    }

    /// Text that should end in a unit. The remedy for a bare number shows it with each of `units`.
    pub fn with_unit(&self, units: [&str; 2]) -> Result<&str, Diagnostic> {
        match self.as_real() {
            Some(number) => Err(self.at.fault(
                format!("`{}` needs a unit", self.key),
                format!(
                    "write it in quotes, such as \"{number}{}\" or \"{number}{}\"",
                    units[0], units[1]
                ),
            )),
            None => self.text(),
        }
    }

    pub fn size(&self) -> Result<u64, Diagnostic> {
        parse_size(self.with_unit(["B", "KiB"])?).map_err(|remedy| self.bad(remedy))
    }

    /// Bytes a second.
    pub fn byte_rate(&self) -> Result<f64, Diagnostic> {
        let bytes = self
            .with_unit(["MB/s", "KB/s"])?
            .trim()
            .strip_suffix("/s")
            .and_then(|size| parse_size(size).ok());
        let rate = bytes
            .filter(|&bytes| bytes <= MAX_BYTE_RATE)
            .map(|bytes| bytes as f64);
        rate.ok_or_else(|| {
            self.bad("use a size a second from \"0B/s\" to \"100GB/s\", such as \"5MB/s\"")
        })
    }

    pub fn duration(&self) -> Result<Duration, Diagnostic> {
        match parse_duration(self.with_unit(["s", "ms"])?).map_err(|remedy| self.bad(remedy))? {
            span if span > MAX_DURATION => {
                Err(self.bad("use at most 30 days; m stands for minutes, and M for months"))
            }
            span => Ok(span),
        }
    }

    pub fn positive_duration(&self) -> Result<Duration, Diagnostic> {
        Some(self.duration()?)
            .filter(|span| !span.is_zero())
            .ok_or_else(|| self.bad("use a duration above zero"))
    }
}
