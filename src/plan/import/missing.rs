//! Definitions for what the SMF data shows and the MQSC lacks.

use std::collections::BTreeMap;

use super::{
    notes::Notes,
    survey::{QueueTotals, Survey},
};
use crate::model::{
    definition::{Disposition, IndexType, QueueDefinition, StructureDefinition},
    layout::{Layout, MAX_QUEUES_PER_STRUCTURE},
    message::MAX_MESSAGE_BYTES,
    name::{QueueName, StructureName},
};

/// Gives every busy queue a shared definition, and every shared queue a structure.
pub(super) fn define_missing(
    layout: &mut Layout,
    busy: &BTreeMap<QueueName, usize>,
    survey: &Survey,
    as_shared: bool,
    notes: &mut Notes,
) {
    let spare_names =
        (1..).filter_map(|number| format!("SHARED{number}").parse::<StructureName>().ok());
    let spare: Vec<_> = spare_names
        .filter(|name| !layout.structures.contains_key(name))
        .take(busy.len().div_ceil(MAX_QUEUES_PER_STRUCTURE))
        .collect();
    let mut undefined = Vec::new();
    let mut made_shared = Vec::new();
    let mut moved = Vec::new();
    for (name, &number) in busy {
        let totals = &survey.queues[number];
        let observed: Option<StructureName> =
            totals.structure.as_ref().and_then(|name| name.parse().ok());
        match (
            layout.queues.get(name).and_then(QueueDefinition::structure),
            observed,
        ) {
            (Some(home), Some(observed)) if observed != *home => moved.push(name),
            (Some(_), _) => {}
            (None, Some(observed)) => {
                share(layout, name, observed, totals);
                undefined.push(name);
            }
            (None, None) => {
                share(
                    layout,
                    name,
                    spare[made_shared.len() / MAX_QUEUES_PER_STRUCTURE].clone(),
                    totals,
                );
                made_shared.push(name);
            }
        }
    }
    let sharing = match as_shared {
        true => "--as-shared: these private queues become shared, with the members' copies as one:",
        false => "Assumed: SMF gives no structure, so these are on one of plexq's naming:",
    };
    notes.add_list(sharing, made_shared);
    notes.add_list(
        "Assumed: no MQSC defines these shared queues, so they have no limits:",
        undefined,
    );
    notes.add_list(
        "SMF shows these queues on another structure than the MQSC does, and the MQSC wins:",
        moved,
    );
    define_structures(layout, busy, survey, notes);
}

fn share(layout: &mut Layout, name: &QueueName, structure: StructureName, totals: &QueueTotals) {
    let assumed = || QueueDefinition {
        maxmsgl: MAX_MESSAGE_BYTES,
        defpsist: totals.traffic.persistent_share() == Some(1.0),
        ..QueueDefinition::shareable()
    };
    let queue = layout.queues.entry(name.clone()).or_insert_with(assumed);
    queue.qsgdisp = Disposition::Shared;
    queue.cfstruct = Some(structure);
    if queue.indxtype == IndexType::MessageToken {
        queue.indxtype = IndexType::None;
    }
    layout.aliases.remove(name);
    layout.models.remove(name);
    layout.remotes.remove(name);
}

fn define_structures(
    layout: &mut Layout,
    busy: &BTreeMap<QueueName, usize>,
    survey: &Survey,
    notes: &mut Notes,
) {
    let mut recoverable = BTreeMap::<_, bool>::new();
    for (name, queue) in &layout.queues {
        if let Some(structure) = queue
            .structure()
            .filter(|structure| !layout.structures.contains_key(*structure))
        {
            let had_persistent = busy
                .get(name)
                .map(|&number| survey.queues[number].traffic.puts[1] > 0.0);
            *recoverable.entry(structure.clone()).or_default() |=
                had_persistent.unwrap_or(queue.defpsist);
        }
    }
    notes.add_list(
        "Assumed: no MQSC defines these structures, so each is at CFLEVEL(5), recovers by itself, and is recoverable \
         if it had persistent messages:",
        recoverable.keys(),
    );
    for (name, recover) in recoverable {
        layout.structures.insert(
            name,
            StructureDefinition {
                recover,
                ..StructureDefinition::non_recoverable()
            },
        );
    }
}
