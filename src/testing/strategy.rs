//! Strategies for proptest.

use std::{fmt, time::Duration};

use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    experiment::faults::{FaultKind, PlannedFault},
    model::{
        definition::{ConnectivityLoss, Duplex, QueueDefinition, StructureDefinition},
        layout::Layout,
        name::{NameError, QueueName, StructureName},
    },
};

const MAX_BLOWS: usize = 8;
const MOST_STRUCTURES: u8 = 3;

/// Failures of members, structures, links, facilities, syncs and power, among backups. Each is repaired after a while.
///
/// The default has none.
#[derive(Clone, Default)]
pub struct FaultPlan(pub(super) Vec<PlannedFault>);

/// Plans of up to eight faults that begin within `span` and suit any layout. They shrink towards none.
pub fn fault_plans(span: Duration) -> impl Strategy<Value = FaultPlan> {
    let share =
        move |longest: Duration| (0..=10_000_u32).prop_map(move |parts| longest / 10_000 * parts);
    let planned = (
        share(span),
        select(&FaultKind::ALL[..]),
        any::<[u8; 2]>(),
        share(span / 10),
    );
    vec(
        planned.prop_map(|(at, kind, picks, mend_after)| PlannedFault {
            at,
            kind,
            picks,
            mend_after,
        }),
        0..=MAX_BLOWS,
    )
    .prop_map(FaultPlan)
}

/// Layouts that spread the queues over up to three structures, mixed or segregated, with varied attributes. The
/// `persistent` queues are always on recoverable ones. They shrink towards one structure.
///
/// # Errors
/// If a name breaks MQ's rules.
pub fn layouts(
    persistent: &[&str],
    others: &[&str],
) -> Result<impl Strategy<Value = Layout> + use<>, NameError> {
    let kinds = persistent
        .iter()
        .map(|name| (name, true))
        .chain(others.iter().map(|name| (name, false)));
    let queues = kinds.map(|(name, persistent)| Ok((name.parse::<QueueName>()?, persistent)));
    let queues: Vec<_> = queues.collect::<Result<_, NameError>>()?;
    let names: Vec<StructureName> = (1..=MOST_STRUCTURES)
        .map(|number| format!("APP{number}").parse())
        .collect::<Result<_, _>>()?;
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
            for ((queue, persistent), home) in queues.iter().zip(homes) {
                layout
                    .structures
                    .entry(names[home].clone())
                    .or_insert_with(|| structures[home].clone())
                    .recover |= persistent;
                layout
                    .queues
                    .insert(queue.clone(), QueueDefinition::on(names[home].clone()));
            }
            layout
        }))
}

impl fmt::Debug for FaultPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for PlannedFault {
            at,
            kind,
            picks,
            mend_after,
        } in &self.0
        {
            list.entry(&format_args!(
                "{kind:?} {picks:?} at {at:?}, mended after {mend_after:?}"
            ));
        }
        list.finish()
    }
}
