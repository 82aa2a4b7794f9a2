//! A run's requests to the facility, by structure.

use std::collections::BTreeMap;

use crate::{
    client::Group,
    forecast::Outlook,
    model::{name::ADMIN_STRUCTURE, reason::Reason, work::Requests},
    scenario::plan::{Flow, Plan},
};

type ByStructure = BTreeMap<String, Requests>;

pub(super) fn so_far(group: &Group) -> ByStructure {
    let mut requests = ByStructure::new();
    requests.insert(
        ADMIN_STRUCTURE.to_owned(),
        group.inspector().admin_details().requests,
    );
    for structure in group.structures() {
        requests.insert(structure.name.to_string(), structure.requests);
    }
    requests
}

pub(super) fn since(before: &ByStructure, group: &Group) -> ByStructure {
    let mut requests = so_far(group);
    for (name, count) in &mut requests {
        *count = count.since(before.get(name).copied().unwrap_or_default());
    }
    requests
}

/// What the engine would have counted for the calls that were forecast.
pub(super) fn add_forecast(requests: &mut ByStructure, plan: &Plan, outlook: &Outlook) {
    let mut add = |structure: &str, single_entry: f64, multiple_entry: f64, structure_full: f64| {
        *requests.entry(structure.to_owned()).or_default() += Requests {
            single_entry: single_entry.round() as u64,
            multiple_entry: multiple_entry.round() as u64,
            structure_full: structure_full.round() as u64,
        };
    };
    let structure_of = |flow: &Flow| plan.layout.structure_of(&flow.queue).map(|(name, _)| name);
    for (flow, tally) in plan.flows.iter().zip(&outlook.tallies) {
        let Some(structure) = structure_of(flow) else {
            continue;
        };
        let [puts, gets, _] = tally.calls;
        let refused = |reason: Reason| tally.rejected.get(&reason.code()).copied().unwrap_or(0.0);
        let full = refused(Reason::StorageMediumFull);
        add(
            structure,
            puts + gets + tally.empty_gets + full + refused(Reason::QueueFull),
            tally.put_units + tally.get_units,
            full,
        );
        add(ADMIN_STRUCTURE, tally.put_units + tally.get_units, 0.0, 0.0);
        if let Some(next) = flow.next.and_then(|next| structure_of(&plan.flows[next])) {
            add(next, 0.0, tally.get_units, 0.0);
        }
    }
}
