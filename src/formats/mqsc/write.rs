//! Definitions in MQSC's terms: as DISPLAY shows them, and as commands that read back equal.

use std::fmt;

use crate::model::{
    attribute::{Attribute, Attributes, Field, Home, Kind, Value},
    definition::{QueueDefinition, StructureDefinition},
    layout::Layout,
    units::{KIB, MIB},
};

/// z/OS reads this much of a record.
const COLUMNS: usize = 72;

/// An attribute's value, as MQSC has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shown {
    Number(u64),
    Word(String),
    /// A name or description, which a command must quote.
    Text(String),
    /// A bare word such as `NOSHARE`, in place of the keyword.
    Flag(&'static str),
}

/// Keywords in upper case, with their values.
pub(crate) type Attributed = Vec<(String, Shown)>;

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Word(text) | Self::Text(text) => text.fmt(f),
            Self::Flag(word) => word.fmt(f),
        }
    }
}

pub(crate) fn attributes<D: Attributes>(definition: &D) -> Attributed {
    attributes_at(definition, &[Home::Mqsc])
}

/// With DEFTYPE, which only a model's command may state.
pub(crate) fn attributes_with_type(queue: &QueueDefinition) -> Attributed {
    let mut attributes = attributes(queue);
    if let Value::Text(word) = queue.deftype.to_value() {
        attributes.push(("DEFTYPE".to_owned(), Shown::Word(word)));
    }
    attributes
}

/// Only those that its level has. An offload size that is left to its default shows if `with_defaults`.
pub(crate) fn structure_attributes(
    structure: &StructureDefinition,
    with_defaults: bool,
) -> Attributed {
    let mut structure = structure.clone();
    if with_defaults {
        [structure.offld1sz, structure.offld2sz, structure.offld3sz] =
            structure.offload_sizes().map(Some);
    }
    attributes_at(
        &structure,
        &[Home::Mqsc, Home::Level5][..if structure.cflevel == 5 { 2 } else { 1 }],
    )
}

fn attributes_at<D: Attributes>(definition: &D, homes: &[Home]) -> Attributed {
    let stated = D::ATTRIBUTES
        .iter()
        .filter(|attribute| homes.contains(&attribute.home));
    stated
        .filter_map(|attribute| {
            Some((attribute.name.to_uppercase(), shown(attribute, definition)?))
        })
        .collect()
}

fn shown<D>(attribute: &Attribute<D>, definition: &D) -> Option<Shown> {
    Some(match (attribute.kind, (attribute.get)(definition)) {
        (Kind::Switch { on, off }, value) => {
            let word = if value == Value::Switch(true) {
                on
            } else {
                off
            };
            if attribute.flags().is_some() {
                Shown::Flag(word)
            } else {
                Shown::Word(word.to_owned())
            }
        }
        (Kind::NumberOr { unset, .. }, Value::Unset) => Shown::Word(unset.to_owned()),
        (Kind::Size { .. }, Value::Number(MIB)) => Shown::Word("1M".to_owned()),
        (Kind::Size { .. }, Value::Number(bytes)) => {
            Shown::Word(format!("{}K", bytes.div_ceil(KIB)))
        }
        (Kind::Size { .. }, _) => return None,
        (_, Value::Number(number)) => Shown::Number(number),
        (Kind::Word, Value::Text(word))
            if word
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()) =>
        {
            Shown::Word(word)
        }
        (_, Value::Text(text)) => Shown::Text(text),
        _ => Shown::Text(String::new()),
    })
}

impl Layout {
    /// MQSC that defines it, within 72 columns and in an order that a queue manager takes. Sizes and facilities belong
    /// to the CFRM policy, and are left out.
    pub fn to_mqsc(&self) -> String {
        commands(self)
    }
}

fn commands(layout: &Layout) -> String {
    let structures = layout
        .structures
        .iter()
        .map(|(name, structure)| define("CFSTRUCT", name, structure_attributes(structure, false)));
    let queues = layout
        .queues
        .iter()
        .map(|(name, queue)| define("QLOCAL", name, attributes(queue)));
    let aliases = layout
        .aliases
        .iter()
        .map(|(name, alias)| define("QALIAS", name, attributes(alias)));
    let models = layout
        .models
        .iter()
        .map(|(name, model)| define("QMODEL", name, attributes_with_type(model)));
    let remotes = layout
        .remotes
        .iter()
        .map(|(name, remote)| define("QREMOTE", name, attributes(remote)));
    std::iter::once(command("ALTER QMGR", attributes(&layout.qmgr)))
        .chain(structures)
        .chain(queues)
        .chain(aliases)
        .chain(models)
        .chain(remotes)
        .collect()
}

pub(crate) fn define(object: &str, name: &str, mut attributes: Attributed) -> String {
    attributes.push((String::new(), Shown::Flag("REPLACE")));
    command(&format!("DEFINE {object}('{name}')"), attributes)
}

/// `head` and the attributes, on lines that z/OS reads whole.
pub(crate) fn command(head: &str, attributes: Attributed) -> String {
    let mut text = head.to_owned();
    let mut column = head.len();
    for (keyword, value) in attributes {
        let written = match value {
            Shown::Flag(word) => word.to_owned(),
            Shown::Text(text) if text.is_empty() => format!("{keyword}(' ')"),
            Shown::Text(text) => format!(
                "{keyword}('{}')",
                text.replace(char::is_control, " ").replace('\'', "''")
            ),
            other => format!("{keyword}({other})"),
        };
        if column + written.chars().count() + " ".len() + " +".len() > COLUMNS {
            (text, column) = (text + " +\n ", 1);
        }
        (text, column) = (text + " ", column + 1);
        let mut rest = written.chars().peekable();
        while let Some(c) = rest.next() {
            // A minus resumes in column 1, which keeps blanks. There an asterisk or a slash would end the command.
            let may_break =
                column + 2 * " +".len() >= COLUMNS && rest.peek().is_some() && !"*/".contains(c);
            if may_break && column + 1 + rest.clone().count() + " +".len() > COLUMNS {
                (text, column) = (text + "-\n", 0);
            }
            text.push(c);
            column += 1;
        }
    }
    text + "\n"
}
