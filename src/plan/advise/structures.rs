//! The definitions of the structures that advice adds, duplexes or sizes.

use std::collections::BTreeSet;

use super::demand::Demand;
use crate::{
    model::{
        definition::{ConnectivityLoss, Duplex, MAX_PREFLIST, StructureDefinition},
        layout::{Layout, MAX_QUEUES_PER_STRUCTURE},
        name::{FacilityName, QueueName, StructureName},
        units::{GIB, MIB},
    },
    plan::size::size_for,
    scenario::plan::Plan,
};

const SIZE_STEP: u64 = 64 * MIB;
/// While it moves, each queue has another beside it that holds its messages.
const QUEUES_A_NEW_STRUCTURE: usize = MAX_QUEUES_PER_STRUCTURE / 2;

/// Adds the facilities that a list lacks, and says whether there were any. An empty list has them all.
pub(super) fn widen<'a>(
    preflist: &mut Vec<FacilityName>,
    facilities: impl Iterator<Item = &'a FacilityName>,
) -> bool {
    let before = preflist.len();
    for facility in facilities {
        if before > 0 && preflist.len() < MAX_PREFLIST && !preflist.contains(facility) {
            preflist.push(facility.clone());
        }
    }
    preflist.len() > before
}

pub(super) fn duplex<'a>(
    structure: &mut StructureDefinition,
    facilities: impl Iterator<Item = &'a FacilityName>,
) {
    structure.duplex = Duplex::Enabled;
    if structure.preflist.len() == 1 {
        widen(&mut structure.preflist, facilities);
    }
}

/// Structures for the queues, each with those that it takes. A queue keeps its facilities, its duplexing, its
/// encryption and its kind of offload, so only queues that agree in those share one.
pub(super) fn new_homes<'a>(
    layout: &Layout,
    queues: &'a BTreeSet<QueueName>,
    adapt: impl Fn(&mut StructureDefinition),
) -> Vec<(StructureDefinition, Vec<&'a QueueName>)> {
    let mut homes: Vec<(StructureDefinition, Vec<_>)> = Vec::new();
    for queue in queues {
        let Some((_, former)) = layout.structure_of(queue) else {
            continue;
        };
        let mut wanted = StructureDefinition {
            cflevel: 5,
            recauto: true,
            cfconlos: ConnectivityLoss::Tolerate,
            offload: former.offloads_to().unwrap_or(former.offload),
            descr: String::new(),
            dsgroup: String::new(),
            ..former.clone()
        };
        adapt(&mut wanted);
        let home = homes
            .iter_mut()
            .find(|(home, taken)| are_alike(home, &wanted) && taken.len() < QUEUES_A_NEW_STRUCTURE);
        match home {
            Some((_, taken)) => taken.push(queue),
            None => homes.push((wanted, vec![queue])),
        }
    }
    homes
}

fn are_alike(first: &StructureDefinition, second: &StructureDefinition) -> bool {
    let traits = |one: &StructureDefinition| {
        let facilities: BTreeSet<_> = one.preflist.iter().cloned().collect();
        let is_duplexed = one.duplex == Duplex::Enabled;
        (
            one.recover,
            one.encrypt,
            one.offload,
            is_duplexed,
            facilities,
        )
    };
    traits(first) == traits(second)
}

/// Sizes a structure for its deepest backlog and `ride_out` seconds of its peak load.
pub(super) fn resize(plan: &mut Plan, name: &StructureName, ride_out: f64, demand: &Demand) {
    let mut lengths = Vec::new();
    for (index, flow) in plan.flows.iter().enumerate() {
        if plan
            .layout
            .structure_of(&flow.queue)
            .is_some_and(|(home, _)| home == name)
        {
            let held = 1.1 * demand.held(index) + demand.peak_rate(index) * ride_out;
            lengths.extend(
                flow.size
                    .0
                    .iter()
                    .map(|&(length, share)| (length, share * held)),
            );
        }
    }
    if let Some(structure) = plan.layout.structures.get_mut(name) {
        structure.size = size_for(structure, &lengths, demand.control())
            .map_or(1024 * GIB, |size| size.next_multiple_of(SIZE_STEP));
        structure.initsize = None;
    }
}
