//! A layout as a scenario's TOML, leaving out what has its default.

use std::fmt::Write;

use crate::model::{
    attribute::{Attributes, Kind, Value},
    definition::{
        AdminDefinition, AliasDefinition, FacilityDefinition, ManagerDefinition, QueueDefinition,
        RemoteDefinition, StructureDefinition,
    },
    layout::Layout,
    units::exact_size,
};

const WIDTH: usize = 118;

/// The keys of a `[layouts.NAME]` table. `remark` may give a comment for a structure.
pub(crate) fn layout(layout: &Layout, remark: impl Fn(&str) -> Option<String>) -> String {
    let mut text = String::new();
    let mut entry = |key: String, table: String, even_if_empty: bool| {
        if even_if_empty || table != "{}" {
            let _infallible = writeln!(text, "{key} = {table}");
        }
    };
    entry(
        "qmgr".to_owned(),
        differences(&layout.qmgr, &ManagerDefinition::default(), ""),
        false,
    );
    entry(
        "admin".to_owned(),
        differences(&layout.admin, &AdminDefinition::default(), ""),
        false,
    );
    for (name, facility) in layout
        .facilities
        .iter()
        .filter(|_| layout.facilities != Layout::default().facilities)
    {
        entry(
            format!("facilities.{}", key(name)),
            differences(facility, &FacilityDefinition::default(), ""),
            true,
        );
    }
    for (name, structure) in &layout.structures {
        let remark = remark(name)
            .map(|remark| comment(&remark))
            .unwrap_or_default();
        entry(
            format!("{remark}structures.{}", key(name)),
            differences(
                structure,
                &StructureDefinition::non_recoverable(),
                "recover",
            ),
            true,
        );
    }
    for (name, queue) in &layout.queues {
        entry(
            format!("queues.{}", key(name)),
            differences(queue, &QueueDefinition::shareable(), ""),
            true,
        );
    }
    for (name, alias) in &layout.aliases {
        entry(
            format!("queues.{}", key(name)),
            differences(alias, &AliasDefinition::ibm_default(), "target"),
            true,
        );
    }
    for (name, model) in &layout.models {
        entry(
            format!("queues.{}", key(name)),
            differences(model, &QueueDefinition::model(), "deftype"),
            true,
        );
    }
    for (name, remote) in &layout.remotes {
        entry(
            format!("queues.{}", key(name)),
            differences(remote, &RemoteDefinition::ibm_default(), "rqmname"),
            true,
        );
    }
    text
}

/// A long list starts on a line of its own, and fills as many as it needs.
pub(crate) fn wrapped_list(items: impl Iterator<Item = String>) -> String {
    let joined = items.collect::<Vec<_>>().join(", ");
    if joined.len() <= WIDTH / 4 {
        return format!("[{joined}]");
    }
    let options = textwrap::Options::new(WIDTH)
        .initial_indent("  ")
        .subsequent_indent("  ")
        .break_words(false);
    format!("[\n{}]", textwrap::fill(&joined, options))
}

pub(crate) fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare {
        name.to_owned()
    } else {
        string(name)
    }
}

pub(crate) fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Whole lines, whatever the text holds.
pub(crate) fn comment(text: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent("# ")
        .subsequent_indent("#   ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&text.replace(char::is_control, " "), options) + "\n"
}

fn differences<D: Attributes>(definition: &D, default: &D, always: &str) -> String {
    let stated = D::ATTRIBUTES.iter().filter(|attribute| {
        attribute.name == always || (attribute.get)(definition) != (attribute.get)(default)
    });
    table(
        stated
            .map(
                |attribute| match (attribute.kind, (attribute.get)(definition)) {
                    (Kind::Size { .. }, Value::Number(bytes)) => {
                        (attribute.name.to_owned(), Value::Text(exact_size(bytes)))
                    }
                    (_, value) => (attribute.name.to_owned(), value),
                },
            )
            .collect(),
    )
}

fn table(entries: Vec<(String, Value)>) -> String {
    let written = |value| match value {
        Value::Number(number) => number.to_string(),
        Value::Switch(switch) => switch.to_string(),
        Value::Text(text) => string(&text),
        Value::List(items) => toml::Value::from(items).to_string(),
        Value::Table(entries) => table(entries.into_iter().collect()),
        Value::Unset => string(""),
    };
    let pairs: Vec<_> = entries
        .into_iter()
        .map(|(name, value)| format!("{name} = {}", written(value)))
        .collect();
    if pairs.is_empty() {
        "{}".to_owned()
    } else {
        format!("{{ {} }}", pairs.join(", "))
    }
}

pub(crate) fn peak(structure: &str, entries: u64, elements: u64) -> String {
    format!(
        "peaks.{} = {{ entries = {entries}, elements = {elements} }}\n",
        key(structure)
    )
}

/// A layout's `policy_text`, line for line.
pub(crate) fn policy_text(text: &str) -> String {
    let remark = comment(
        "The policy as the site wrote it. `advise` and `size` change only the keywords that they must.",
    );
    format!("{remark}policy_text = {}\n", ::toml::Value::from(text))
}
