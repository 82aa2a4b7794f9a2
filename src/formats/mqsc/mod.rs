//! MQSC: lines become statements, a statement parses as a command, and a command may stand for a change.

mod attributes;
pub(crate) mod command;
pub(crate) mod define;
pub(crate) mod member_values;
mod script;
pub(crate) mod statement;
#[cfg(test)]
mod tests;
pub(crate) mod vocabulary;
pub(crate) mod write;

pub(crate) use super::jcl::numbered_lines;

/// Why a command cannot be carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Objection {
    pub kind: ObjectionKind,
    /// In the statement's text.
    pub offset: usize,
    pub problem: String,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectionKind {
    Syntax,
    Placeholder,
    /// A keyword like none that plexq knows. A later MQ may have it.
    UnknownKeyword,
    NotFound,
    Exists,
    LevelTooLow,
    NotModelled,
    /// Done here, though z/OS would not.
    Lenient,
}

impl ObjectionKind {
    pub fn at(
        self,
        offset: usize,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Objection {
        Objection {
            kind: self,
            offset,
            problem: problem.into(),
            remedy: remedy.into(),
        }
    }
}
