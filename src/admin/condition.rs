//! A DISPLAY's filter on one attribute, which compares as that attribute's type does.

use std::cmp::Ordering;

use crate::{
    formats::mqsc::write::{Attributed, Shown},
    model::{
        attribute::{Attributes, Kind, Value},
        definition::{AliasDefinition, ManagerDefinition, QueueDefinition, StructureDefinition},
        name::matches_generic,
        units::parse_size,
    },
};

pub(super) const OPERATORS: [&str; 10] =
    ["EQ", "NE", "LT", "LE", "GT", "GE", "LK", "NL", "CT", "EX"];

/// MQ's words for each status, including those that never arise here.
const STATUS_WORDS: [(&str, &str); 9] = [
    (
        "STATUS",
        "ACTIVE QUIESCING INACTIVE FAILED NOTFOUND INBACKUP INRECOVER RECOVERED NEW EMPTY NONE UNKNOWN",
    ),
    ("CFTYPE", "ADMIN APPL"),
    ("OFFLDUSE", "NONE SMDS DB2 BOTH"),
    ("ACCESS", "ENABLED SUSPENDED DISABLED"),
    ("UOWSTATE", "NONE ACTIVE PREPARED UNRESOLVED"),
    ("UNCOM", "YES NO"),
    ("INPUT", "SHARED EXCL NO"),
    ("OUTPUT", "YES NO"),
    ("BROWSE", "YES NO"),
];

pub(super) struct Condition {
    pub keyword: String,
    operator: &'static str,
    value: Operand,
}

enum Operand {
    Amount(u64),
    /// One of a fixed few.
    Word(String),
    Text(String),
}

impl Condition {
    /// `KEYWORD(value)` has no operator. The error is a remedy.
    pub fn new(
        keyword: &str,
        operator: Option<&'static str>,
        value: &str,
        rows: &[Attributed],
    ) -> Result<Self, String> {
        let value = declared::<QueueDefinition>(keyword, value)
            .or_else(|| declared::<StructureDefinition>(keyword, value))
            .or_else(|| declared::<AliasDefinition>(keyword, value))
            .or_else(|| declared::<ManagerDefinition>(keyword, value))
            .unwrap_or_else(|| of_status(keyword, value, rows))?;
        let (usual, allowed) = match value {
            Operand::Word(_) => ("EQ", &OPERATORS[..2]),
            Operand::Amount(_) => ("EQ", &OPERATORS[..6]),
            Operand::Text(_) => ("LK", &OPERATORS[..]),
        };
        let operator = operator.unwrap_or(usual);
        if !allowed.contains(&operator) {
            return Err(format!(
                "compare {keyword} with one of {}",
                allowed.join(", ")
            ));
        }
        Ok(Self {
            keyword: keyword.to_owned(),
            operator,
            value,
        })
    }

    pub fn holds_for(&self, row: &Attributed) -> bool {
        let Some((_, shown)) = row.iter().find(|(keyword, _)| *keyword == self.keyword) else {
            return false;
        };
        let text = shown.to_string();
        let order = match (&self.value, self.operator) {
            (Operand::Text(pattern), "LK" | "NL") => {
                return matches_generic(pattern, &text) == (self.operator == "LK");
            }
            (Operand::Text(wanted), "CT" | "EX") => {
                return text.split(',').any(|item| item == wanted) == (self.operator == "CT");
            }
            (Operand::Text(value) | Operand::Word(value), _) => text.cmp(value),
            // What is no amount is NOLIMIT.
            (Operand::Amount(value), _) => text
                .parse()
                .or_else(|_| parse_size(&text))
                .unwrap_or(u64::MAX)
                .cmp(value),
        };
        match self.operator {
            "EQ" | "NE" => (order == Ordering::Equal) == (self.operator == "EQ"),
            "LT" | "GE" => (order == Ordering::Less) == (self.operator == "LT"),
            _ => (order == Ordering::Greater) == (self.operator == "GT"),
        }
    }
}

/// `None` if `D` has no such attribute.
fn declared<D: Attributes>(keyword: &str, value: &str) -> Option<Result<Operand, String>> {
    let attribute = D::attribute(keyword)?;
    let mut default = D::ibm_default();
    let word = value.to_ascii_uppercase();
    Some(match attribute.kind {
        Kind::Switch { on, off } => match (attribute.flags(), &*word) {
            (Some(_), "YES") => Ok(Operand::Word(on.to_owned())),
            (Some(_), "NO") => Ok(Operand::Word(off.to_owned())),
            _ => one_of(&[on, off], word),
        },
        Kind::NumberOr { unset, .. } if word == unset => Ok(Operand::Amount(u64::MAX)),
        Kind::Number { .. } | Kind::NumberOr { .. } => number(keyword, value),
        Kind::Size { .. } if value == "0" => Ok(Operand::Amount(0)),
        Kind::Size { .. } => parse_size(value)
            .map(Operand::Amount)
            .map_err(|_| format!("compare {keyword} with a size, such as 4K")),
        // A name is unset by default, and a choice among keywords never is.
        Kind::Word if matches!((attribute.get)(&default), Value::Text(_)) => attribute
            .set(&mut default, Value::Text(word.clone()))
            .map(|()| Operand::Word(word)),
        Kind::Word | Kind::Text { .. } => Ok(Operand::Text(value.to_owned())),
    })
}

fn of_status(keyword: &str, value: &str, rows: &[Attributed]) -> Result<Operand, String> {
    let is_number = || {
        rows.iter()
            .flatten()
            .any(|(own, shown)| own == keyword && matches!(shown, Shown::Number(_)))
    };
    match STATUS_WORDS.iter().find(|(own, _)| *own == keyword) {
        Some((_, words)) => one_of(
            &words.split(' ').collect::<Vec<_>>(),
            value.to_ascii_uppercase(),
        ),
        None if is_number() => number(keyword, value),
        None => Ok(Operand::Text(value.to_owned())),
    }
}

fn one_of(words: &[&str], word: String) -> Result<Operand, String> {
    if words.contains(&&*word) {
        Ok(Operand::Word(word))
    } else {
        Err(format!("use one of {}", words.join(", ")))
    }
}

fn number(keyword: &str, value: &str) -> Result<Operand, String> {
    value
        .parse()
        .map(Operand::Amount)
        .map_err(|_| format!("compare {keyword} with a whole number"))
}
