//! The MQSC that takes a group from one layout to another.

use std::collections::BTreeMap;

use super::queues;
use crate::{
    formats::mqsc::write::{self, Attributed, Shown},
    model::{
        definition::{Disposition, QueueDefinition},
        layout::{Layout, MAX_QUEUES_PER_STRUCTURE},
        name::{QueueName, StructureName},
    },
};

const MAX_NAME_CHARS: usize = 48;

/// For the queues that change structure, which MQ allows only by deleting each and defining it again.
#[derive(Default)]
pub(super) struct Moving {
    /// For each, a private copy of its definition, and a shared queue to hold its messages.
    pub prepare: String,
    pub change_over: String,
    pub tidy: String,
}

pub(super) fn manager(old: &Layout, new: &Layout) -> String {
    let differences = changed(&write::attributes(&old.qmgr), write::attributes(&new.qmgr));
    if differences.is_empty() {
        return String::new();
    }
    write::command(
        "ALTER QMGR",
        [differences, vec![word("CMDSCOPE", "*")]].concat(),
    )
}

pub(super) fn define_structures(old: &Layout, new: &Layout) -> String {
    let added = new
        .structures
        .iter()
        .filter(|(name, _)| !old.structures.contains_key(*name));
    let define = |(name, structure): (&StructureName, _)| {
        write::command(
            &format!("DEFINE CFSTRUCT('{name}')"),
            write::structure_attributes(structure, false),
        )
    };
    added.map(define).collect()
}

pub(super) fn alter_structures(old: &Layout, new: &Layout) -> String {
    let mut text = String::new();
    for (name, now) in &new.structures {
        let Some(before) = old.structures.get(name) else {
            continue;
        };
        let differences = changed(
            &write::structure_attributes(before, false),
            write::structure_attributes(now, false),
        );
        if !differences.is_empty() {
            text += &write::command(&format!("ALTER CFSTRUCT('{name}')"), differences);
        }
    }
    text
}

pub(super) fn delete_structures(old: &Layout, new: &Layout) -> String {
    let gone = old
        .structures
        .keys()
        .filter(|name| !new.structures.contains_key(*name));
    gone.map(|name| format!("DELETE CFSTRUCT('{name}')\n"))
        .collect()
}

/// `splits` gives each new queue's original.
pub(super) fn define_splits(
    splits: &BTreeMap<QueueName, QueueName>,
    old: &Layout,
    new: &Layout,
) -> String {
    let mut text = String::new();
    for (name, original) in splits {
        let mut differences = changed(
            &write::attributes(&old.queues[original]),
            write::attributes(&new.queues[name]),
        );
        differences.retain(|(keyword, _)| keyword != "QSGDISP");
        text += &define_like(name, original, "SHARED", differences);
    }
    text
}

pub(super) fn merge_splits(splits: &BTreeMap<QueueName, QueueName>) -> String {
    splits
        .iter()
        .map(|(name, original)| move_messages(name, original, "ADD"))
        .collect()
}

pub(super) fn delete_splits(splits: &BTreeMap<QueueName, QueueName>) -> String {
    splits.keys().map(|name| delete(name, "SHARED")).collect()
}

/// The group's definition is altered once, and a private one on every member.
pub(super) fn repoint_aliases(old: &Layout, new: &Layout) -> String {
    let mut text = String::new();
    for (name, alias) in new
        .aliases
        .iter()
        .filter(|(name, alias)| old.aliases.get(*name) != Some(alias))
    {
        let target = Shown::Text(alias.target.as_deref().unwrap_or_default().to_owned());
        let scope = match alias.qsgdisp {
            Disposition::Group => word("QSGDISP", "GROUP"),
            _ => word("CMDSCOPE", "*"),
        };
        text += &write::command(
            &format!("ALTER QALIAS('{name}')"),
            vec![scope, ("TARGET".to_owned(), target)],
        );
    }
    text
}

/// LIKE keeps the attributes that plexq does not model. No command has PURGE, so none can lose a message: if one fails,
/// the last puts the messages back.
pub(super) fn move_queues(old: &Layout, new: &Layout, stem: &str) -> Moving {
    let mut moving = Moving::default();
    let mut places_taken = BTreeMap::<_, usize>::new();
    for (_, queue) in old.queues.iter().chain(queues::moved(old, new)) {
        *places_taken.entry(queue.structure()).or_default() += 1;
    }
    for (number, (name, queue)) in (1..).zip(queues::moved(old, new)) {
        let named = |kind: &str| -> String {
            format!("{stem}.{kind}{number}.{name}")
                .chars()
                .take(MAX_NAME_CHARS)
                .collect()
        };
        let copy = named("COPY");
        let hold = named("HOLD");
        // On the new structure, it refuses what that would refuse before anything has been deleted.
        let has_room = places_taken[&queue.structure()] < MAX_QUEUES_PER_STRUCTURE;
        let hold_on = if has_room { queue } else { &old.queues[name] };
        *places_taken.entry(hold_on.structure()).or_default() += 1;
        let inert = vec![
            home_of(hold_on),
            (String::new(), Shown::Flag("NOTRIGGER")),
            ("CLUSTER".to_owned(), Shown::Text(String::new())),
            ("CLUSNL".to_owned(), Shown::Text(String::new())),
        ];
        moving.prepare += &define_like(&copy, name, "QMGR", Vec::new());
        moving.prepare += &define_like(
            &hold,
            name,
            "SHARED",
            [inert, inhibits(true, true)].concat(),
        );
        let is_inhibited = !queue.put || !queue.get;
        let mut attributes = vec![home_of(queue)];
        if is_inhibited {
            moving.change_over += &alter_shared(name, inhibits(true, true));
            attributes.extend(inhibits(true, true));
        }
        moving.change_over += &move_messages(name, &hold, "MOVE");
        moving.change_over += &delete(name, "SHARED");
        moving.change_over += &define_like(name, &copy, "SHARED", attributes);
        moving.change_over += &move_messages(&hold, name, "ADD");
        if is_inhibited {
            moving.change_over += &alter_shared(name, inhibits(queue.put, queue.get));
        }
        moving.tidy += &delete(&hold, "SHARED");
        moving.tidy += &delete(&copy, "QMGR");
    }
    if !moving.prepare.is_empty() {
        moving.prepare += &format!("DISPLAY QLOCAL('{stem}.*')\n");
    }
    moving
}

fn home_of(queue: &QueueDefinition) -> (String, Shown) {
    word("CFSTRUCT", queue.cfstruct.as_deref().unwrap_or_default())
}

fn inhibits(put: bool, get: bool) -> Attributed {
    let value = |is_allowed| if is_allowed { "ENABLED" } else { "DISABLED" };
    vec![word("PUT", value(put)), word("GET", value(get))]
}

fn alter_shared(name: &str, attributes: Attributed) -> String {
    write::command(
        &format!("ALTER QLOCAL('{name}')"),
        [vec![word("QSGDISP", "SHARED")], attributes].concat(),
    )
}

fn move_messages(from: &str, to: &str, kind: &str) -> String {
    let target = ("TOQLOCAL".to_owned(), Shown::Text(to.to_owned()));
    write::command(
        &format!("MOVE QLOCAL('{from}')"),
        vec![word("QSGDISP", "SHARED"), word("TYPE", kind), target],
    )
}

fn delete(name: &str, place: &str) -> String {
    write::command(
        &format!("DELETE QLOCAL('{name}')"),
        vec![word("QSGDISP", place)],
    )
}

fn define_like(name: &str, original: &str, place: &str, differences: Attributed) -> String {
    let like = vec![
        ("LIKE".to_owned(), Shown::Text(original.to_owned())),
        word("QSGDISP", place),
    ];
    write::command(
        &format!("DEFINE QLOCAL('{name}')"),
        [like, differences].concat(),
    )
}

fn changed(before: &Attributed, now: Attributed) -> Attributed {
    now.into_iter()
        .filter(|attribute| !before.contains(attribute))
        .collect()
}

fn word(keyword: &str, value: &str) -> (String, Shown) {
    (keyword.to_owned(), Shown::Word(value.to_owned()))
}
