//! Whether a load can run on a layout: the checks that need both.

use std::{collections::BTreeMap, time::Duration};

use bytesize::ByteSize;

use super::{
    flows::with_inflow,
    limits::MAX_MESSAGES,
    plan::{Flow, Plan, Worst},
    timetable::Timetable,
};
use crate::formats::diagnostic::{Diagnostic, Diagnostics};
use crate::formats::places::Places;
use crate::formats::tree::Node;
use crate::model::{
    definition::{QueueDefinition, StructureDefinition},
    name::{FacilityName, QueueName, StructureName},
    space::{MAX_IN_FACILITY_BYTES, admin_bytes, capacity},
};

/// A flow, its table, and where the layout puts it.
struct Placed<'a> {
    flow: &'a Flow,
    table: &'a Node,
    queue_name: &'a QueueName,
    queue: &'a QueueDefinition,
    structure_name: &'a StructureName,
    structure: &'a StructureDefinition,
    /// The messages that its own producers put while the clock runs, at most.
    produced: f64,
}

/// `tables` are the flows' tables, and `layout_table` is the layout's.
pub(super) fn check(
    plan: &Plan,
    tables: &[Node],
    layout_table: &Node,
    places: &Places,
    faults: &Diagnostics,
) {
    let produced = produced(plan);
    let placed: Vec<_> = (plan.flows.iter().zip(tables).zip(&produced))
        .filter_map(|((flow, table), &produced)| {
            let (queue_name, queue) = plan.layout.resolve(&flow.queue)?;
            let (structure_name, structure) = plan.layout.structure_of(&flow.queue)?;
            Some(Placed {
                flow,
                table,
                queue_name,
                queue,
                structure_name,
                structure,
                produced,
            })
        })
        .collect();
    let passed_on = plan
        .flows
        .iter()
        .zip(&produced)
        .map(|(flow, produced)| flow.backlog as f64 + produced)
        .collect();
    let mut by_queue = BTreeMap::<_, Vec<_>>::new();
    let mut by_structure = BTreeMap::<_, Vec<_>>::new();
    for (index, (one, messages)) in placed
        .iter()
        .zip(with_inflow(&plan.flows, passed_on))
        .enumerate()
    {
        faults.attempt(|| check_volume(one, messages));
        faults.attempt(|| check_persistence(one, index, plan));
        faults.attempt(|| check_length(one, plan));
        faults.attempt(|| check_unit(one, plan));
        faults.attempt(|| check_inhibits(one, plan));
        by_queue.entry(one.queue_name).or_default().push(one);
        by_structure
            .entry(one.structure_name)
            .or_default()
            .push(one);
    }
    for sharing in by_queue.values() {
        faults.attempt(|| check_batches(sharing, plan));
        faults.attempt(|| check_depth(sharing, plan));
        faults.attempt(|| check_failures(sharing, plan));
    }
    for sharing in by_structure.values() {
        faults.attempt(|| check_room(sharing, plan));
    }
    faults.attempt(|| check_facilities(plan, layout_table, places));
}

fn produced(plan: &Plan) -> Vec<f64> {
    // A rate that is set at the worst moment may be set from the start.
    let plan = &Plan {
        worst: Some(Worst {
            at: Duration::ZERO,
            backup: None,
        }),
        ..plan.clone()
    };
    (0..plan.flows.len())
        .map(|flow| Timetable::of_rate(plan, flow).total())
        .collect()
}

fn check_volume(one: &Placed, messages: f64) -> Result<(), Diagnostic> {
    let name = &one.flow.name;
    let total = messages + one.flow.history as f64;
    if total > MAX_MESSAGES as f64 {
        let remedy = format!(
            "keep it to {MAX_MESSAGES}: lower the rate, duration, backlog, history or since_backup"
        );
        let at = one.table.place_of(&["rate", "history", "backlog"]);
        return Err(at.fault(
            format!("flow `{name}` would carry {total:.0} messages"),
            remedy,
        ));
    }
    if one.flow.producers == 0 && one.produced > 0.0 {
        let at = one.table.place_of(&["producers"]);
        return Err(at.fault(
            format!("flow `{name}` has a rate but no producers"),
            "give it at least 1",
        ));
    }
    Ok(())
}

/// A message that was got outside syncpoint is gone, and cannot be tried again.
fn check_failures(sharing: &[&Placed], plan: &Plan) -> Result<(), Diagnostic> {
    let may_fail = |one: &&&Placed| {
        plan.flows
            .iter()
            .position(|flow| flow.name == one.flow.name)
            .is_some_and(|flow| plan.may_fail(flow))
    };
    let Some(careless) = sharing.iter().find(|one| one.flow.syncpoint == Some(false)) else {
        return Ok(());
    };
    sharing.iter().find(may_fail).map_or(Ok(()), |failing| {
        let problem = format!(
            "messages of flow `{}` can fail, but {} is got outside syncpoint",
            failing.flow.name, careless.queue_name
        );
        Err(careless.table.place_of(&["syncpoint"]).fault(
            problem,
            "remove syncpoint = false, so that they can be returned",
        ))
    })
}

/// A flow fed only through `next` may meet 2048 while it runs: that is a trap worth studying.
fn check_persistence(one: &Placed, index: usize, plan: &Plan) -> Result<(), Diagnostic> {
    let flow = one.flow;
    let only_fed = || {
        one.produced == 0.0
            && flow.backlog + flow.history == 0
            && plan.flows.iter().any(|other| other.next == Some(index))
    };
    if !flow.persistent || one.structure.recover || only_fed() {
        return Ok(());
    }
    Err(one.table.place_of(&["persistent"]).fault(
        format!(
            "flow `{}` is persistent, but in layout `{}` structure {} is not recoverable, so every put would get 2048",
            flow.name, plan.name, one.structure_name
        ),
        format!("give {} recover = true, or move {} to a structure that has it", one.structure_name, one.queue_name),
    ))
}

fn check_length(one: &Placed, plan: &Plan) -> Result<(), Diagnostic> {
    let longest = one.flow.size.largest();
    let (obstacle, remedy) = if longest > one.queue.maxmsgl {
        (
            format!("the MAXMSGL of {} is {}", one.queue_name, one.queue.maxmsgl),
            "raise the queue's maxmsgl",
        )
    } else if longest > MAX_IN_FACILITY_BYTES && one.structure.offloads_to().is_none() {
        (
            format!("structure {} stops at 63 KiB", one.structure_name),
            "raise the structure's cflevel to 4 or 5",
        )
    } else {
        return Ok(());
    };
    let problem = format!(
        "flow `{}` has messages of {longest} bytes, but in layout `{}` {obstacle}",
        one.flow.name, plan.name
    );
    Err(one
        .table
        .place_of(&["size"])
        .fault(problem, format!("{remedy}, or make the messages smaller")))
}

fn check_unit(one: &Placed, plan: &Plan) -> Result<(), Diagnostic> {
    let calls = u64::from(one.flow.batch) * if one.flow.next.is_some() { 2 } else { 1 };
    let most = plan.layout.qmgr.maxumsgs;
    if calls <= u64::from(most) {
        return Ok(());
    }
    Err(one.table.place_of(&["batch", "next"]).fault(
        format!(
            "flow `{}` needs {calls} puts and gets in one unit of work, but MAXUMSGS is {most}",
            one.flow.name
        ),
        format!(
            "use a smaller batch, or raise qmgr.maxumsgs in layout `{}`",
            plan.name
        ),
    ))
}

fn check_inhibits(one: &Placed, plan: &Plan) -> Result<(), Diagnostic> {
    let alias = plan.layout.aliases.get(&one.flow.queue);
    let puts = one.queue.put && alias.is_none_or(|alias| alias.put);
    let gets = one.queue.get && alias.is_none_or(|alias| alias.get);
    let (key, call) = match (one.flow.backlog, one.flow.history) {
        (1.., _) if !puts => ("backlog", "put"),
        (_, 1..) if !puts => ("history", "put"),
        (_, 1..) if !gets => ("history", "get"),
        _ => return Ok(()),
    };
    Err(one.table.place_of(&[key]).fault(
        format!(
            "the {key} of flow `{}` needs {call}s, which layout `{}` disables on {}",
            one.flow.name, plan.name, one.flow.queue
        ),
        format!("enable `{call}` on the queue, or set {key} = 0"),
    ))
}

fn check_batches(sharing: &[&Placed], plan: &Plan) -> Result<(), Diagnostic> {
    let first = sharing[0];
    let Some(other) = sharing
        .iter()
        .find(|other| other.flow.batch != first.flow.batch)
    else {
        return Ok(());
    };
    let stated = if other.table.get("batch").is_some() {
        other
    } else {
        &first
    };
    Err(stated.table.place_of(&["batch"]).fault(
        format!(
            "in layout `{}`, flows `{}` and `{}` share {} but have batches of {} and {}",
            plan.name,
            first.flow.name,
            other.flow.name,
            first.queue_name,
            first.flow.batch,
            other.flow.batch
        ),
        "give them the same `batch`, since a queue's servers take any of its messages",
    ))
}

fn deepest<'a>(sharing: &[&'a Placed<'a>]) -> &'a Placed<'a> {
    sharing.iter().fold(sharing[0], |deepest, one| {
        if one.flow.backlog > deepest.flow.backlog {
            one
        } else {
            deepest
        }
    })
}

fn check_depth(sharing: &[&Placed], plan: &Plan) -> Result<(), Diagnostic> {
    let backlog: u64 = sharing.iter().map(|one| one.flow.backlog).sum();
    // History passes through the queue while the backlog is on it.
    let needed = backlog + u64::from(sharing.iter().any(|one| one.flow.history > 0));
    let one = deepest(sharing);
    if needed <= u64::from(one.queue.maxdepth) {
        return Ok(());
    }
    Err(one.table.place_of(&["backlog", "history"]).fault(
        format!(
            "in layout `{}`, setting up needs a depth of {needed} on {}, whose MAXDEPTH is {}",
            plan.name, one.queue_name, one.queue.maxdepth
        ),
        "lower the backlog, or raise the queue's maxdepth",
    ))
}

fn check_room(sharing: &[&Placed], plan: &Plan) -> Result<(), Diagnostic> {
    let backlog = sharing.iter().map(|one| one.flow.backlog).sum::<u64>() as f64;
    if backlog == 0.0 {
        return Ok(());
    }
    let shares = |one: &&Placed| {
        let weight = one.flow.backlog as f64 / backlog;
        one.flow
            .size
            .0
            .iter()
            .map(|&(length, share)| (length, share * weight))
            .collect::<Vec<_>>()
    };
    let one = deepest(sharing);
    let held = capacity(
        one.structure,
        &sharing.iter().flat_map(shares).collect::<Vec<_>>(),
    );
    if backlog <= held {
        return Ok(());
    }
    Err(one.table.place_of(&["backlog"]).fault(
        format!(
            "in layout `{}`, structure {} holds about {held:.0} such messages, but its backlog is {backlog:.0}",
            plan.name, one.structure_name
        ),
        "lower the backlog, or raise the structure's `size` (and its `initsize`, if it has one)",
    ))
}

/// The admin structure is allocated first and the rest in order of name, each in the first facility of its list that has room.
fn check_facilities(plan: &Plan, layout_table: &Node, places: &Places) -> Result<(), Diagnostic> {
    let facilities = &plan.layout.facilities;
    let mut free: BTreeMap<_, _> = facilities
        .iter()
        .map(|(name, facility)| (name, facility.memory.unwrap_or(u64::MAX)))
        .collect();
    let mut allocate = |preflist: &[FacilityName], size: u64| {
        let unlisted = facilities.keys().filter(|_| preflist.is_empty());
        let home = preflist
            .iter()
            .chain(unlisted)
            .find(|facility| free.get(facility) >= Some(&size));
        home.and_then(|facility| free.get_mut(facility))
            .map(|room| *room -= size)
            .is_some()
    };
    let admin = plan
        .layout
        .admin
        .size
        .unwrap_or(admin_bytes(plan.group.members.len()));
    allocate(&plan.layout.admin.preflist, admin);
    for (name, structure) in &plan.layout.structures {
        let size = structure.starting_size();
        if !allocate(&structure.preflist, size) {
            return Err(places.find("structure", name, "size").unwrap_or(&layout_table.key_at).fault(
                format!("in layout `{}`, no facility has {} left for structure {name}", plan.name, ByteSize(size)),
                format!(
                    "make the structures smaller or give a facility more `memory`; the admin structure takes {}",
                    ByteSize(admin)
                ),
            ));
        }
    }
    Ok(())
}
