//! The `[layouts.NAME]` tables: definitions laid over a starting point, which `extends` may give.

use std::{collections::BTreeMap, ops::Bound};

use super::files::Files;
use super::{limits::MAX_MESSAGES, overrides};
use crate::formats::diagnostic::{Diagnostic, Diagnostics, suggest};
use crate::formats::tree::Fields;
use crate::formats::tree::{Node, Value};
use crate::formats::{definitions::Definitions, places::Places};
use crate::model::{
    attribute::{self, Attributes, Kind},
    definition::{
        AliasDefinition, FacilityDefinition, QueueDefinition, RemoteDefinition, StructureDefinition,
    },
    layout::{Layout, LayoutError},
    name::{GroupName, NameError, QueueName, StructureName, matches_generic},
    space::Room,
};

const KEYS: &[&str] = &[
    "extends",
    "mqsc",
    "policy",
    "policy_text",
    "encoding",
    "admin",
    "structures",
    "queues",
    "facilities",
    "qmgr",
    "route",
    "set",
    "peaks",
];

/// A layout as read, with the places that later checks will blame.
#[derive(Clone, Default)]
pub(super) struct Draft {
    pub definitions: Definitions,
    /// The group that its policy turned out to be for.
    pub group: Option<GroupName>,
    /// By flow: the queue that it uses instead of its own.
    pub route: BTreeMap<String, (QueueName, Node)>,
    /// Inherited overrides first.
    pub set: Vec<Node>,
    /// The most that structures have been seen to hold.
    pub peaks: BTreeMap<StructureName, Room>,
    lists_facilities: bool,
}

/// One draft for each table, unless there are faults.
pub(super) fn read_layouts(tables: &[Node], files: Files, faults: &Diagnostics) -> Vec<Draft> {
    let parents: Vec<_> = tables
        .iter()
        .map(|table| faults.attempt(|| parent(table, tables)).flatten())
        .collect();
    let generations =
        |layout: usize| std::iter::successors(Some(layout), |&layout| parents[layout]);
    let mut parents_first: Vec<_> = (0..tables.len()).collect();
    parents_first.sort_by_key(|&layout| generations(layout).take(tables.len() + 1).count());
    let mut drafts: Vec<Option<Draft>> = vec![None; tables.len()];
    for layout in parents_first {
        let table = &tables[layout];
        if generations(layout)
            .skip(1)
            .take(tables.len())
            .any(|ancestor| ancestor == layout)
        {
            let problem = format!("`extends` leads from layout `{}` back to itself", table.key);
            faults.attempt::<()>(|| {
                Err(table
                    .place_of(&["extends"])
                    .fault(problem, "let one layout stand alone"))
            });
        }
        let start = match (table.get("extends"), parents[layout]) {
            (None, _) => Some(Draft::default()),
            (Some(_), parent) => parent.and_then(|parent| drafts[parent].clone()),
        };
        drafts[layout] = start.map(|start| start.overlaid(table, files, faults));
    }
    drafts.into_iter().flatten().collect()
}

fn parent(table: &Node, tables: &[Node]) -> Result<Option<usize>, Diagnostic> {
    let Some(extends) = table.get("extends") else {
        return Ok(None);
    };
    let name = extends.text()?;
    let others = tables
        .iter()
        .map(|other| other.key.as_str())
        .filter(|other| *other != table.key);
    let missing = || {
        extends.at.fault(
            format!("there is no layout `{name}`"),
            suggest(name, others),
        )
    };
    tables
        .iter()
        .position(|other| other.key == name)
        .map(Some)
        .ok_or_else(missing)
}

impl Draft {
    fn overlaid(mut self, table: &Node, files: Files, faults: &Diagnostics) -> Self {
        let fields = Fields::new(Some(table), KEYS, faults);
        let entries = |key| fields.get(key, Node::table).unwrap_or_default();
        let objects = |key| {
            entries(key)
                .iter()
                .filter(|object| faults.attempt(|| object.table()).is_some())
                .collect()
        };
        let (facilities, structures, queues): (Vec<_>, Vec<_>, Vec<_>) = (
            objects("facilities"),
            objects("structures"),
            objects("queues"),
        );
        let inherited = self.definitions.layout.clone();
        self.read_files(table, &fields, &structures, files, faults);
        if self.definitions.policy.is_none()
            && !self.lists_facilities
            && facilities
                .iter()
                .any(|facility| !facility.key.ends_with('*'))
        {
            self.definitions.layout.facilities.clear();
            self.lists_facilities = true;
        }
        let kinds: Vec<_> = queues.iter().map(|entry| self.settle_kind(entry)).collect();
        let [queues, aliases, models, remotes] =
            ["queue", "alias", "model", "remote"].map(|kind| {
                let of_kind = queues.iter().zip(&kinds).filter(|(_, own)| **own == kind);
                of_kind.map(|(entry, _)| *entry).collect::<Vec<_>>()
            });
        let mut overlay = Overlay {
            places: &mut self.definitions.places,
            faults,
        };
        overlay.objects(
            "facility",
            &mut self.definitions.layout.facilities,
            &facilities,
            FacilityDefinition::default,
        );
        overlay.objects(
            "structure",
            &mut self.definitions.layout.structures,
            &structures,
            StructureDefinition::non_recoverable,
        );
        overlay.objects(
            "queue",
            &mut self.definitions.layout.queues,
            &queues,
            QueueDefinition::shareable,
        );
        overlay.objects(
            "alias",
            &mut self.definitions.layout.aliases,
            &aliases,
            AliasDefinition::ibm_default,
        );
        overlay.objects(
            "model",
            &mut self.definitions.layout.models,
            &models,
            QueueDefinition::model,
        );
        overlay.objects(
            "remote",
            &mut self.definitions.layout.remotes,
            &remotes,
            RemoteDefinition::ibm_default,
        );
        for entry in entries("qmgr") {
            faults.attempt(|| {
                overlay.attribute(
                    "qmgr",
                    "attributes",
                    &mut self.definitions.layout.qmgr,
                    entry,
                )
            });
        }
        for entry in entries("admin") {
            faults.attempt(|| {
                overlay.attribute(
                    "admin",
                    "structure",
                    &mut self.definitions.layout.admin,
                    entry,
                )
            });
        }
        for entry in entries("route") {
            let queue = faults.attempt(|| entry.parsed());
            self.route
                .extend(queue.map(|queue| (entry.key.clone(), (queue, entry.clone()))));
        }
        for setting in fields.get("set", own_settings).unwrap_or_default() {
            self.set.retain(|inherited| inherited.key != setting.key);
            self.set.push(setting);
        }
        self.forget_outdated_peaks(&inherited, entries("route"));
        for entry in entries("peaks") {
            let peak = faults.attempt(|| self.peak(entry, faults));
            self.peaks.extend(peak);
        }
        self
    }

    /// What was seen in a structure says nothing of one that has lost some of its work. Flows keep their own peaks.
    fn forget_outdated_peaks(&mut self, inherited: &Layout, routes: &[Node]) {
        if !routes.is_empty() {
            self.peaks.clear();
        }
        for (name, queue) in &inherited.queues {
            let home = self
                .definitions
                .layout
                .queues
                .get(name)
                .and_then(QueueDefinition::structure);
            if let Some(former) = queue.structure().filter(|&former| home != Some(former)) {
                self.peaks.remove(former);
            }
        }
    }

    fn peak(
        &self,
        entry: &Node,
        faults: &Diagnostics,
    ) -> Result<(StructureName, Room), Diagnostic> {
        entry.table()?;
        let structures = &self.definitions.layout.structures;
        let (name, _) = structures
            .get_key_value(entry.key.as_str())
            .ok_or_else(|| {
                let remedy = suggest(&entry.key, structures.keys().map(|name| &**name));
                entry
                    .key_at
                    .fault(format!("there is no structure {}", entry.key), remedy)
            })?;
        let fields = Fields::new(Some(entry), &["entries", "elements"], faults);
        let count = |key| {
            fields
                .get(key, |node| node.whole(0..=MAX_MESSAGES))
                .unwrap_or(0)
        };
        Ok((
            name.clone(),
            Room {
                entries: count("entries"),
                elements: count("elements"),
            },
        ))
    }

    /// An entry's keys say which kind of queue it is, in place of what it was. Without such a key it stays.
    fn settle_kind(&mut self, entry: &Node) -> &'static str {
        let states = |key| {
            let mut attributes = entry.entries().iter();
            attributes.any(|attribute| attribute.key.eq_ignore_ascii_case(key))
        };
        let layout = &mut self.definitions.layout;
        let former = layout.kind_of(&entry.key);
        let kind = if states("target") {
            "alias"
        } else if states("rname") || states("rqmname") {
            "remote"
        } else if states("deftype") || former == Some("model") {
            "model"
        } else if states("cfstruct") {
            "queue"
        } else {
            former.unwrap_or("queue")
        };
        if former != Some(kind) {
            layout.remove_queue(&entry.key);
        }
        kind
    }

    /// Checks the rules between definitions. `table` is the layout's own.
    pub fn check(&self, table: &Node, faults: &Diagnostics) {
        let layout = &self.definitions.layout;
        let blame = |error: LayoutError| {
            let problem = format!("layout `{}`", table.key);
            match error {
                LayoutError::Attribute { kind, name, error } => {
                    let at = self
                        .definitions
                        .places
                        .find(kind, &name, error.attribute)
                        .unwrap_or(&table.key_at);
                    let object = if kind == "qmgr" {
                        kind.to_owned()
                    } else {
                        format!("{kind} {name}")
                    };
                    at.fault(
                        format!("in {problem}, {object} needs another `{}`", error.attribute),
                        error.remedy,
                    )
                }
                other => table
                    .key_at
                    .fault(format!("{problem} is past MQ's limits"), other.to_string()),
            }
        };
        for (name, queue) in &layout.queues {
            faults.attempt(|| layout.check_queue(name, queue).map_err(blame));
        }
        for (name, structure) in &layout.structures {
            faults.attempt(|| layout.check_structure(name, structure).map_err(blame));
            faults.attempt(|| self.check_not_mistyped(name, table));
        }
        faults.attempt(|| layout.check().map_err(blame));
    }

    /// An override that mistypes a structure's name would otherwise add an empty one, and change nothing.
    fn check_not_mistyped(&self, name: &str, table: &Node) -> Result<(), Diagnostic> {
        let is_used = || {
            self.definitions
                .layout
                .queues
                .values()
                .any(|queue| queue.cfstruct.as_deref() == Some(name))
        };
        match self.definitions.places.find("structure", name, "") {
            Some(at) if at.source.rank > 0 && !is_used() => {
                let others = self
                    .definitions
                    .layout
                    .structures
                    .keys()
                    .map(|other| &**other)
                    .filter(|other| *other != name);
                Err(at.fault(
                    format!("layout `{}` has no structure {name}", table.key),
                    suggest(name, others),
                ))
            }
            _ => Ok(()),
        }
    }
}

fn own_settings(table: &Node) -> Result<Vec<Node>, Diagnostic> {
    let settings = overrides::settings(table)?;
    match settings.iter().find(|setting| {
        !matches!(
            setting.key.split_once('.'),
            Some(("group" | "run" | "flows" | "profile", _))
        )
    }) {
        Some(other) => Err(other.key_at.fault(
            format!("a layout cannot set `{}`", other.key),
            "set a key under group, run, flows or profile, such as \"run.backup_every\"",
        )),
        None => Ok(settings),
    }
}

struct Overlay<'a> {
    places: &'a mut Places,
    faults: &'a Diagnostics,
}

impl Overlay<'_> {
    /// Defines the objects that are new, then sets attributes. The most exact name wins, and an override wins over all.
    fn objects<N, D>(
        &mut self,
        kind: &'static str,
        defined: &mut BTreeMap<N, D>,
        objects: &[&Node],
        new: fn() -> D,
    ) where
        N: Ord + std::borrow::Borrow<str> + std::str::FromStr<Err = NameError>,
        D: Attributes,
    {
        let faults = self.faults;
        let is_pattern = |object: &Node| object.key.ends_with('*');
        for object in objects.iter().filter(|object| !is_pattern(object)) {
            let invalid = |error: NameError| {
                object
                    .key_at
                    .fault(format!("bad name for a {kind}"), error.to_string())
            };
            if let Some(name) = faults.attempt(|| object.key.parse::<N>().map_err(invalid)) {
                defined.entry(name).or_insert_with(|| {
                    self.places
                        .note(kind, &object.key, [("", object.key_at.clone())]);
                    new()
                });
            }
        }
        let mut attributes: Vec<_> = objects
            .iter()
            .flat_map(|object| object.entries().iter().map(move |entry| (*object, entry)))
            .collect();
        attributes.sort_by_key(|(object, entry)| {
            (entry.at.source.rank, !is_pattern(object), object.key.len())
        });
        for (object, entry) in attributes {
            faults.attempt(|| {
                let from_stem = (Bound::Included(object.key.trim_end_matches('*')), Bound::Unbounded);
                let onwards =
                    defined.range_mut::<str, _>(from_stem).map(|(name, definition)| (name.borrow(), definition));
                let mut matched = onwards.take_while(|(name, _)| matches_generic(&object.key, name)).peekable();
                if is_pattern(object) && matched.peek().is_none() {
                    let remedy = "a name that ends in * only changes what is defined already: correct it or remove it";
                    return Err(object.key_at.fault(format!("`{}` matches no {kind}", object.key), remedy));
                }
                matched.try_for_each(|(name, definition)| self.attribute(kind, name, definition, entry))
            });
        }
    }

    fn attribute<D: Attributes>(
        &mut self,
        kind: &'static str,
        name: &str,
        of: &mut D,
        entry: &Node,
    ) -> Result<(), Diagnostic> {
        let Some(attribute) = D::attribute(&entry.key) else {
            return Err(match entry.value {
                Value::Table(_)
                    if kind == "queue"
                        && entry.key.starts_with(|c: char| !c.is_ascii_lowercase()) =>
                {
                    let remedy = format!(
                        "a name with dots needs quotes round it, such as queues.\"{name}.{}\"",
                        entry.key
                    );
                    entry
                        .key_at
                        .fault(format!("unknown key `{}`", entry.key), remedy)
                }
                _ => entry.unknown_key(D::ATTRIBUTES.iter().map(|attribute| attribute.name)),
            });
        };
        let value = match (value_of(entry), (attribute.get)(of)) {
            (attribute::Value::Table(_), _) if matches!(attribute.kind, Kind::Text { .. }) => {
                return entry.text().map(drop);
            }
            (attribute::Value::Table(stated), attribute::Value::Table(inherited)) => {
                attribute::Value::Table(inherited.into_iter().chain(stated).collect())
            }
            (stated, _) => stated,
        };
        attribute
            .set(of, value)
            .map_err(|remedy| entry.bad(remedy))?;
        self.places
            .note(kind, name, [(attribute.name, entry.at.clone())]);
        Ok(())
    }
}

fn value_of(entry: &Node) -> attribute::Value {
    match (
        &entry.value,
        entry.as_whole().and_then(|whole| u64::try_from(whole).ok()),
    ) {
        (_, Some(number)) => attribute::Value::Number(number),
        (Value::Switch(switch), _) => attribute::Value::Switch(*switch),
        (Value::List(items), _) => attribute::Value::List(items.iter().map(Node::shown).collect()),
        (Value::Table(entries), _) => attribute::Value::Table(
            entries
                .iter()
                .map(|entry| (entry.key.to_lowercase(), value_of(entry)))
                .collect(),
        ),
        _ => attribute::Value::Text(entry.shown()),
    }
}
