//! A TOML document as a tree whose nodes remember where they were written, so that overrides can be mixed in.

mod values;
pub(crate) mod write;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

pub(crate) use self::values::Fields;
use super::diagnostic::{Diagnostic, Origin};
use crate::model::units::MIB;

pub(crate) const MAX_FILE_BYTES: u64 = 8 * MIB;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The items of a list carry the list's key.
    pub key: String,
    pub key_at: Origin,
    pub at: Origin,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Switch(bool),
    Whole(i128),
    Real(f64),
    Text(String),
    List(Vec<Node>),
    /// In the order written.
    Table(Vec<Node>),
}

impl Node {
    pub fn parse_document(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let remedy = "keep it to 8 MiB; in a scenario, a name that ends in * stands for many";
            return Err(Origin::whole(name, "", 0).fault("this file is too large", remedy));
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            let at = error.valid_up_to();
            let file = Origin::whole(name, &String::from_utf8_lossy(bytes), 0);
            file.part(at..at).fault(
                "this file is not UTF-8",
                "save it as UTF-8, which TOML requires",
            )
        })?;
        let file = &Origin::whole(name, text.trim_start_matches('\u{feff}'), 0);
        let table = DeTable::parse(file.text()).map_err(|error| syntax_fault(file, &error))?;
        let start = file.part(0..0);
        Ok(Self::empty_table("", &start).with(table_value(table.into_inner(), file)))
    }

    /// The value at `at`. Shells strip quotes, so what is not TOML is text unless it opens like TOML.
    pub fn parse_value(key_at: &Origin, at: &Origin) -> Result<Self, Diagnostic> {
        match DeValue::parse(at.text()) {
            Ok(value) => Ok(convert(key_at.text(), key_at, value, at)),
            Err(error) if at.text().starts_with(['[', '{', '"', '\'']) => {
                Err(syntax_fault(at, &error))
            }
            Err(_) => {
                let value = Value::Text(at.text().to_owned());
                Ok(Self {
                    key: key_at.text().to_owned(),
                    key_at: key_at.clone(),
                    at: at.clone(),
                    value,
                })
            }
        }
    }

    pub fn empty_table(key: &str, at: &Origin) -> Self {
        Self {
            key: key.to_owned(),
            key_at: at.clone(),
            at: at.clone(),
            value: Value::Table(Vec::new()),
        }
    }

    fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    /// A table's entries. Anything else has none.
    pub fn entries(&self) -> &[Node] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    /// Where the first of `keys` that is stated was written, or else this table's name.
    pub fn place_of(&self, keys: &[&str]) -> &Origin {
        keys.iter()
            .find_map(|key| self.get(key))
            .map_or(&self.key_at, |entry| &entry.at)
    }

    /// The values below this table, each under its dotted path from here.
    pub fn leaves(&self) -> Vec<Node> {
        let below = |entry: &Node| match entry.entries() {
            [] => vec![entry.clone()],
            _ => entry
                .leaves()
                .into_iter()
                .map(|leaf| Node {
                    key: format!("{}.{}", entry.key, leaf.key),
                    ..leaf
                })
                .collect(),
        };
        self.entries().iter().flat_map(below).collect()
    }

    /// The value as a result shows it.
    pub fn shown(&self) -> String {
        match &self.value {
            Value::Text(text) => text.clone(),
            _ => self
                .at
                .text()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        }
    }
}

fn syntax_fault(text: &Origin, error: &toml::de::Error) -> Diagnostic {
    let span = error.span().unwrap_or(0..0);
    let onwards = text.text().get(span.start..).unwrap_or_default();
    let marked = onwards
        .char_indices()
        .take_while(|&(at, _)| at < span.len().max(1));
    let remedy = match marked.map(|(_, c)| c).find(|c| !c.is_ascii()) {
        _ if error.message().contains("duplicate") => "state it only once".to_owned(),
        Some(odd) => format!(
            "the character U+{:04X} is here: retype it in plain ASCII, or quote it",
            u32::from(odd)
        ),
        None => "correct the TOML here; names, sizes and durations go in quotes, such as \"1KiB\""
            .to_owned(),
    };
    text.part(span).fault(
        format!("this is not valid TOML: {}", error.message().trim()),
        remedy,
    )
}

fn table_value(table: DeTable<'_>, text: &Origin) -> Value {
    let entry = |(key, value): (Spanned<_>, _)| {
        let name: &std::borrow::Cow<str> = key.get_ref();
        convert(name, &text.part(key.span()), value, text)
    };
    let mut entries: Vec<_> = table.into_iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.key_at.span.start);
    Value::Table(entries)
}

fn convert(key: &str, key_at: &Origin, value: Spanned<DeValue<'_>>, text: &Origin) -> Node {
    let at = text.part(value.span());
    // A number that cannot be held becomes NaN, which every range refuses.
    let value = match value.into_inner() {
        DeValue::Boolean(switch) => Value::Switch(switch),
        DeValue::Integer(whole) => i128::from_str_radix(whole.as_str(), whole.radix())
            .map_or(Value::Real(f64::NAN), Value::Whole),
        DeValue::Float(real) => Value::Real(real.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::String(string) => Value::Text(string.into_owned()),
        DeValue::Datetime(moment) => Value::Text(moment.to_string()),
        DeValue::Array(items) => Value::List(
            items
                .into_iter()
                .map(|item| convert(key, &text.part(item.span()), item, text))
                .collect(),
        ),
        DeValue::Table(table) => table_value(table, text),
    };
    Node {
        key: key.to_owned(),
        key_at: key_at.clone(),
        at,
        value,
    }
}
