//! Strategies for proptest.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, sample::select};

use super::FaultPlan;
use crate::{
    experiment::faults::{FaultKind, PlannedFault},
    formats::definitions::Definitions,
    model::{
        definition::{ConnectivityLoss, Duplex, QueueDefinition, StructureDefinition},
        layout::Layout,
        name::{NameError, QueueName, StructureName},
    },
};

const MOST_FAULTS: usize = 8;

/// More than this many members, structures or facilities are rare, and 1, 2, 3, 4 and 6 all divide it.
const PICKS: u8 = 24;

/// A queue that [`layouts`] cannot take.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{queue:?}: {problem}")]
pub struct QueueError {
    queue: String,
    problem: String,
}

/// Plans of up to eight faults that begin within `span`: failures of members, structures, links, facilities, syncs and
/// power, among backups. They name parts by positions that wrap, and so suit any layout. They shrink towards none.
pub fn fault_plans(span: Duration) -> impl Strategy<Value = FaultPlan> {
    let share =
        move |longest: Duration| (0..=10_000_u32).prop_map(move |parts| longest / 10_000 * parts);
    let planned = (
        share(span),
        select(&FaultKind::ALL[..]),
        any::<[u8; 2]>().prop_map(|picks| picks.map(|pick| pick % PICKS)),
        share(span / 10),
    );
    vec(
        planned.prop_map(|(at, kind, picks, mend_after)| PlannedFault {
            at,
            kind,
            picks,
            mend_after,
        }),
        0..=MOST_FAULTS,
    )
    .prop_map(FaultPlan::drawn)
}

/// Layouts that spread the queues over up to three structures, mixed or segregated, with varied attributes. The
/// `persistent` queues are always on recoverable ones. They shrink towards one structure.
///
/// A name may be followed by attributes, as MQSC has them: `"REPLY INDXTYPE(CORRELID) MAXDEPTH(100)"`.
///
/// # Errors
/// If a name or an attribute breaks MQ's rules, or says where the queue lies.
pub fn layouts(
    persistent: &[&str],
    others: &[&str],
) -> Result<impl Strategy<Value = Layout> + use<>, QueueError> {
    let names = ["APP1", "APP2", "APP3"]
        .map(|name| name.parse::<StructureName>().expect("it is a valid name"));
    let mut queues = Vec::new();
    for (texts, is_persistent) in [(persistent, true), (others, false)] {
        for text in texts {
            let (name, definition) = read_queue(text, &names[0]).map_err(|problem| QueueError {
                queue: (*text).to_owned(),
                problem,
            })?;
            queues.push((name, definition, is_persistent));
        }
    }
    let structure = any::<[bool; 4]>().prop_map(|[recover, manual, duplexed, intolerant]| {
        StructureDefinition {
            recover,
            recauto: !manual,
            duplex: if duplexed {
                Duplex::Enabled
            } else {
                Duplex::Disabled
            },
            cfconlos: if intolerant {
                ConnectivityLoss::Terminate
            } else {
                ConnectivityLoss::Tolerate
            },
            ..StructureDefinition::non_recoverable()
        }
    });
    Ok((
        vec(structure, names.len()),
        vec(0..names.len(), queues.len()),
    )
        .prop_map(move |(structures, homes)| {
            let mut layout = Layout::default();
            for ((queue, definition, persistent), home) in queues.iter().zip(homes) {
                layout
                    .structures
                    .entry(names[home].clone())
                    .or_insert_with(|| structures[home].clone())
                    .recover |= persistent;
                let mut definition = definition.clone();
                definition.cfstruct = Some(names[home].clone());
                layout.queues.insert(queue.clone(), definition);
            }
            layout
        }))
}

fn read_queue(
    text: &str,
    structure: &StructureName,
) -> Result<(QueueName, QueueDefinition), String> {
    let (name, attributes) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let name: QueueName = name.parse().map_err(|error: NameError| error.to_string())?;
    let mut definitions = Definitions::for_mqsc();
    definitions
        .layout
        .structures
        .insert(structure.clone(), StructureDefinition::recoverable());
    definitions
        .layout
        .queues
        .insert(name.clone(), QueueDefinition::on(structure.clone()));
    if attributes.to_ascii_uppercase().contains("CFSTRUCT") {
        return Err("the strategy chooses its structure".to_owned());
    }
    if !attributes.is_empty() {
        definitions.read_mqsc(
            "the attributes",
            &format!("ALTER QLOCAL('{name}') QSGDISP(SHARED) {attributes}"),
        );
    }
    if let Some(finding) = definitions.findings.first() {
        return Err(finding.message.clone());
    }
    let definition = definitions
        .layout
        .queues
        .remove(&name)
        .ok_or("it must be a local queue")?;
    Ok((name, definition))
}
