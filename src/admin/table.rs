//! What a DISPLAY finds, and how its parameters filter the objects and choose their attributes.

use super::condition::{Condition, OPERATORS};
use crate::formats::{
    diagnostic::suggest,
    mqsc::{
        Objection,
        ObjectionKind::Syntax,
        command::Parameter,
        vocabulary::is_inert,
        write::{Attributed, Shown},
    },
};

pub(super) struct Table {
    /// Of the message that shows each row.
    pub message_id: &'static str,
    /// Every attribute that a row may have, the object's name first.
    pub keywords: Vec<String>,
    /// How many of a row's first attributes always show.
    pub identifying: usize,
    /// Whether a keyword that plexq does not know may be one of the many that it does not keep.
    pub has_unknown_attributes: bool,
    pub rows: Vec<Attributed>,
}

/// A status's keyword, and how to fill it.
pub(super) type Column<T> = (&'static str, fn(&T) -> Shown);

impl Table {
    pub fn of<T>(
        message_id: &'static str,
        identifying: usize,
        columns: &[Column<T>],
        objects: impl IntoIterator<Item = T>,
    ) -> Self {
        let row = |object| {
            columns
                .iter()
                .map(|(keyword, value)| ((*keyword).to_owned(), value(&object)))
                .collect()
        };
        let keywords = columns
            .iter()
            .map(|(keyword, _)| (*keyword).to_owned())
            .collect();
        Self {
            message_id,
            keywords,
            identifying,
            has_unknown_attributes: false,
            rows: objects.into_iter().map(row).collect(),
        }
    }

    /// Keeps the rows and attributes that `parameters` ask for. If they name no attribute, all stay or only those
    /// that identify, as `all_by_default` says. Returns the attributes asked for that plexq does not keep.
    pub fn select<'a>(
        &mut self,
        parameters: &[Parameter<'a>],
        all_by_default: bool,
    ) -> Result<Vec<&'a str>, Objection> {
        let mut conditions = Vec::new();
        let mut wanted = Vec::new();
        let mut not_kept = Vec::new();
        for parameter in parameters {
            match (parameter.keyword, parameter.value) {
                ("ALL", None) => {}
                ("WHERE", _) if conditions.iter().any(|&(is_where, _)| is_where) => {
                    return Err(parameter.bad("use one WHERE in a command"));
                }
                ("WHERE", _) => conditions.push((true, self.condition(parameter)?)),
                (keyword, value) if self.keywords.iter().any(|known| known == keyword) => {
                    match value {
                        Some(_) => {
                            let condition =
                                Condition::new(keyword, None, &parameter.text()?, &self.rows);
                            conditions
                                .push((false, condition.map_err(|remedy| parameter.bad(remedy))?));
                        }
                        None => wanted.push(keyword),
                    }
                }
                (keyword, _) if self.has_unknown_attributes || is_inert(keyword) => {
                    not_kept.push(keyword)
                }
                (keyword, _) => {
                    return Err(Syntax.at(
                        parameter.offset,
                        format!("{keyword} is not an attribute of this object"),
                        self.suggest(keyword),
                    ));
                }
            }
        }
        self.rows.retain(|row| {
            conditions
                .iter()
                .all(|(_, condition)| condition.holds_for(row))
        });
        let shows_all = parameters
            .iter()
            .any(|parameter| parameter.keyword == "ALL")
            || all_by_default && wanted.is_empty() && not_kept.is_empty();
        if !shows_all {
            let is_wanted = |keyword: &str| {
                wanted.contains(&keyword)
                    || conditions
                        .iter()
                        .any(|(_, condition)| condition.keyword == keyword)
            };
            for row in &mut self.rows {
                let mut places = 0..;
                row.retain(|(keyword, _)| {
                    places.next() < Some(self.identifying) || is_wanted(keyword)
                });
            }
        }
        Ok(not_kept)
    }

    fn condition(&self, clause: &Parameter) -> Result<Condition, Objection> {
        let [keyword, operator, value] = &clause.list()?[..] else {
            return Err(
                clause.bad("write WHERE(keyword operator value), such as WHERE(CURDEPTH GT 0)")
            );
        };
        if !self.keywords.iter().any(|known| known == keyword) {
            return Err(clause.bad(format!(
                "plexq keeps no {keyword} for this object; {}",
                self.suggest(keyword)
            )));
        }
        let operator = OPERATORS
            .into_iter()
            .find(|known| known == operator)
            .ok_or_else(|| clause.bad(format!("use one of {}", OPERATORS.join(", "))))?;
        Condition::new(keyword, Some(operator), value, &self.rows)
            .map_err(|remedy| clause.bad(remedy))
    }

    fn suggest(&self, keyword: &str) -> String {
        suggest(keyword, self.keywords.iter().map(String::as_str))
    }
}

pub(super) fn keywords(row: &Attributed) -> Vec<String> {
    row.iter().map(|(keyword, _)| keyword.clone()).collect()
}
