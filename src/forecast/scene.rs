//! Setting the scene as amounts: the backlog, a backup, and the history since that backup.

use std::time::Duration;

use super::{
    backlog::{Cohort, Stamp},
    given::Inputs,
    history::{History, Totals, UsableBackup},
    messages::Messages,
    space::{Occupancy, amount_of},
};
use crate::{
    model::{cost::LogVolume, index::IndexSet},
    scenario::plan::{Flow, Plan},
};

/// Backlogs are loaded one after another in no time at all. Each part gets this much, to keep that order.
const PART_S: f64 = 1e-7;
const MAX_PARTS: usize = 64;

pub(super) fn set_scene(
    inputs: Inputs,
    messages: &mut Messages,
    structures: &mut [Occupancy],
    totals: &mut Totals,
    history: &mut History,
) {
    let plan = inputs.plan;
    let structure_of = |flow: usize| inputs.classes.all()[flow].structure;
    let mut backed_up = vec![0.0; structures.len()];
    for (index, flow) in plan
        .flows
        .iter()
        .enumerate()
        .filter(|(_, flow)| flow.backlog > 0)
    {
        load_backlog(
            index,
            inputs,
            messages,
            &mut structures[structure_of(index)],
        );
        messages.tally_mut(index).put += flow.backlog as f64;
        let each = if flow.persistent {
            flow.size.mean() + LogVolume::PUT as f64
        } else {
            0.0
        };
        backed_up[structure_of(index)] += flow.backlog as f64 * each;
        let loaders = log_loading(plan, flow, flow.backlog, each, structure_of(index), totals);
        history.note_users(structure_of(index), loaders, 0.0);
    }
    for (index, structure) in structures.iter().enumerate() {
        if structure.definition().recover && plan.run.backup_every.is_some() {
            let member = plan.run.backup_member.unwrap_or(0);
            let logs_from = totals.logs.clone();
            let puts_from = totals.structures[index].persistent_puts;
            let bytes = backed_up[index];
            history.add_backup(
                index,
                UsableBackup {
                    at: -1.0,
                    round: None,
                    member,
                    bytes,
                    logs_from,
                    puts_from,
                },
            );
            totals.logs[member] += bytes;
        }
    }
    for (index, flow) in plan
        .flows
        .iter()
        .enumerate()
        .filter(|(_, flow)| flow.history > 0)
    {
        messages.tally_mut(index).put += flow.history as f64;
        messages.tally_mut(index).consumed += flow.history as f64;
        let batch = if flow.puts_under_syncpoint() {
            flow.batch
        } else {
            1
        };
        let each = if flow.persistent {
            LogVolume::of_a_message(flow.size.mean(), batch)
        } else {
            0.0
        };
        let loaders = log_loading(plan, flow, flow.history, each, structure_of(index), totals);
        history.note_users(structure_of(index), loaders, 0.0);
    }
    for (logged, rate) in totals.logs.iter_mut().zip(&plan.group.other_log) {
        *logged += rate.at(Duration::ZERO) * plan.run.since_backup.as_secs_f64();
    }
}

/// Shares the log of `count` messages among the members that load them, and gives those.
fn log_loading(
    plan: &Plan,
    flow: &Flow,
    count: u64,
    each: f64,
    structure: usize,
    totals: &mut Totals,
) -> IndexSet {
    let is_shared = plan.layout.queues[plan.queue_of(flow)].share;
    let loaders = if is_shared {
        count.min(plan.working_members() as u64) as usize
    } else {
        1
    };
    for loader in 0..loaders {
        totals.logs[plan.home_of(loader)] += count as f64 * each / loaders as f64;
    }
    if flow.persistent {
        totals.structures[structure].persistent_puts += count as f64;
    }
    (0..loaders).map(|loader| plan.home_of(loader)).collect()
}

/// In parts, since the offload rules come into force as the structure fills.
fn load_backlog(index: usize, inputs: Inputs, messages: &mut Messages, structure: &mut Occupancy) {
    let flow = &inputs.plan.flows[index];
    let mut left = flow.backlog as f64;
    let mut part = 0;
    while left > 0.0 {
        structure.alter_if_full();
        let longest_kept = structure.longest_kept();
        let each = amount_of(
            flow.size.0.iter().copied(),
            longest_kept,
            structure.definition(),
            inputs.costs,
        );
        let count = if part + 1 < MAX_PARTS {
            structure.time_to_turn(each).ceil().min(left)
        } else {
            left
        };
        let earlier = ((inputs.plan.flows.len() - index) * MAX_PARTS - part) as f64;
        let stamp = |put: f64| Stamp {
            put,
            born: put,
            due: f64::NAN,
            chain_due: f64::NAN,
        };
        let first = stamp(-earlier * PART_S);
        let last = stamp((1.0 - earlier) * PART_S);
        messages.add(
            index,
            Cohort {
                messages: count,
                each,
                longest_kept,
                first,
                last,
                is_restored: false,
            },
        );
        let mut used = structure.used();
        used += each * count;
        structure.set_used(used);
        left -= count;
        part += 1;
    }
    structure.fit_contents();
}
