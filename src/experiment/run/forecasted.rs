//! Adding what was forecast to what the engine ran, so that a result reads the same at either resolution.

use std::time::Duration;

use super::{context::RunContext, stats::FlowStats};
use crate::{
    client::{AdminError, Event, EventKind, text},
    experiment::{
        error::RunError,
        results::{FlowResult, Series},
    },
    forecast::{OccurrenceKind, Outlook, Tally},
    model::{cost::Costs, name::StructureName, space::Residence},
};

/// Rounding each amount can leave the counts out by this many messages, and by this share of the puts.
const ROUNDING: f64 = 3.0;
const DRIFT: f64 = 1e-6;

/// Adds the forecast's times and counts to a flow's statistics, before its result is taken.
pub(super) fn enter_in_book(context: &RunContext, outlook: &Outlook, index: usize, costs: &Costs) {
    let tally = &outlook.tallies[index];
    let flow = &context.plan.flows[index];
    let mut flow_stats = context.stats.of(index);
    let force = if flow.persistent {
        costs.log_force(flow.size.mean() as u64)
    } else {
        Duration::ZERO
    };
    let commit = (costs.simple_syncpoint(flow.persistent) + force).as_secs_f64();
    let length = flow.size.mean() as u32;
    let offload = context
        .plan
        .layout
        .structure_of(&flow.queue)
        .and_then(|(_, structure)| structure.offloads_to());
    let request = (costs.request
        + costs.data(Residence::while_there_is_room(offload, length), length))
    .as_secs_f64();
    let putting = request
        + if flow.puts_under_syncpoint() {
            commit
        } else {
            force.as_secs_f64()
        };
    let whole_chain: f64 = context
        .plan
        .steps(index)
        .map(|step| outlook.tallies[step].handling_seconds)
        .sum();
    let [puts, gets, commits] = tally.calls;
    flow_stats.puts.add_typical(puts, request);
    flow_stats.gets.add_typical(gets, request);
    flow_stats.commits.add_typical(commits, commit);
    flow_stats
        .latency
        .add_waits(&tally.latency, putting + tally.handling_seconds);
    flow_stats
        .end_to_end
        .add_waits(&tally.end_to_end, putting + whole_chain);
    flow_stats.failed_attempts += tally.failed_attempts.round() as u64;
    flow_stats.never_tried += tally.never_tried.round() as u64;
    flow_stats.behind_at_end += tally.behind_at_end.round() as u64;
    flow_stats.longest_lag = flow_stats
        .longest_lag
        .max(Duration::from_secs_f64(tally.longest_lag));
}

/// # Errors
/// If the forecast's own counts do not balance.
pub(super) fn add_counts(
    result: &mut FlowResult,
    flow_stats: &FlowStats,
    tally: &Tally,
) -> Result<(), RunError> {
    let whole = |amount: f64| amount.round() as u64;
    result.put = result.put - flow_stats.taken_over + whole(tally.put);
    result.consumed = result.consumed - flow_stats.handed_back + whole(tally.consumed);
    result.remaining += whole(tally.remaining);
    result.expired += whole(tally.expired);
    result.poisoned += whole(tally.poisoned);
    result.lost += whole(tally.lost);
    result.restored += whole(tally.restored);
    result.redelivered += whole(tally.redelivered);
    result.unanswered = result
        .unanswered
        .map(|unanswered| unanswered + whole(tally.unanswered));
    for (&code, &attempts) in tally
        .rejected
        .iter()
        .filter(|(_, attempts)| **attempts >= 0.5)
    {
        *result.rejected.entry(code).or_default() += whole(attempts);
    }
    if tally.rejected.values().any(|&attempts| attempts >= 0.5) {
        result.first_rejected_s = result
            .first_rejected_s
            .into_iter()
            .chain(tally.first_rejected)
            .reduce(f64::min);
    }
    let accounted =
        result.consumed + result.remaining + result.expired + result.poisoned + result.lost;
    if accounted.abs_diff(result.put) as f64
        > ROUNDING + DRIFT * result.put as f64 + result.duplicated as f64
    {
        return Err(RunError::Unbalanced {
            flow: result.name.clone(),
            put: result.put,
            accounted,
        });
    }
    if result.duplicated == 0 {
        result.put = accounted;
    }
    Ok(())
}

pub(super) fn add_series(series: &mut Series, context: &RunContext, outlook: &Outlook) {
    let add_increases = |counts: &mut Vec<u64>, totals: &mut dyn Iterator<Item = f64>| {
        let mut before = 0;
        counts.resize(outlook.samples.len(), 0);
        for (count, total) in counts.iter_mut().zip(totals) {
            let total = (total.round() as u64).max(before);
            *count += total - std::mem::replace(&mut before, total);
        }
    };
    for (index, flow) in context.plan.flows.iter().enumerate() {
        let completions = series.completions.entry(flow.name.clone()).or_default();
        add_increases(
            completions,
            &mut outlook
                .samples
                .iter()
                .map(|sample| sample.completions[index]),
        );
        let expirations = series.expirations.entry(flow.name.clone()).or_default();
        add_increases(
            expirations,
            &mut outlook
                .samples
                .iter()
                .map(|sample| sample.expirations[index]),
        );
    }
    for (index, queue) in outlook.classes.queues().iter().enumerate() {
        let mut carried_before = f64::INFINITY;
        let highest = series
            .highest_depth
            .get_mut(&*queue.name)
            .into_iter()
            .flatten();
        for (highest, sample) in highest.zip(&outlook.samples) {
            // A message that changed hands in between must not count twice.
            let carried = sample.depth[index].min(carried_before);
            *highest =
                (*highest + carried.round() as u64).max(sample.highest_depth[index].round() as u64);
            carried_before = sample.depth[index];
        }
        for (depth, sample) in series
            .depth
            .get_mut(&*queue.name)
            .into_iter()
            .flatten()
            .zip(&outlook.samples)
        {
            *depth += sample.depth[index].round() as u64;
        }
    }
    for (index, uses) in series.structure_use.values_mut().enumerate() {
        *uses = outlook
            .samples
            .iter()
            .map(|sample| sample.fullness[index])
            .collect();
    }
}

/// Merges in what the engine would have announced, in order of time.
pub(super) fn add_events(events: &mut Vec<Event>, context: &RunContext, outlook: &Outlook) {
    let structures: Vec<&StructureName> = context.plan.layout.structures.keys().collect();
    let members = &context.plan.group.members;
    for occurrence in &outlook.records.occurrences {
        let name = structures[occurrence.structure];
        let (kind, text) = match occurrence.kind {
            OccurrenceKind::BackupStarted { member } => (
                EventKind::BackupStarted,
                text::backup_started(name, &members[member]),
            ),
            OccurrenceKind::BackedUp { messages, bytes } => (
                EventKind::BackedUp,
                text::backed_up(name, messages.round() as u64, bytes.round() as u64),
            ),
            OccurrenceKind::BackupInterrupted { member } => (
                EventKind::BackupFailed,
                text::backup_failed(name, &AdminError::Interrupted(members[member].clone())),
            ),
            OccurrenceKind::NearlyFull { fullness } => (
                EventKind::StructureNearlyFull,
                text::nearly_full(name, fullness),
            ),
            OccurrenceKind::Altered { bytes, room } => (
                EventKind::StructureAltered,
                text::altered(name, bytes, room),
            ),
        };
        let at = context.time_at(occurrence.at).since_zero();
        events.push(Event {
            at,
            kind,
            subject: name.to_string(),
            text,
            recovery: None,
        });
    }
    events.sort_by_key(|event| event.at);
}
