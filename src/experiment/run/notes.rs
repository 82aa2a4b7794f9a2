//! Finding what a reader must know about a run.

use std::{collections::BTreeSet, time::Duration};

use super::{
    context::RunContext,
    note::{Note, NoteKind},
    overload,
};
use crate::{
    client::{Event, EventKind, StructureStatus},
    experiment::results::{FlowResult, Series},
    model::{name::ADMIN_STRUCTURE, reason::Reason, text::abridged},
    scenario::{plan::Plan, timetable::Timetable},
};

const MAX_NAMED: usize = 3;
/// Producers are behind if they end with this share of their messages unput, and this many; or are ever this late.
const BEHIND_SHARE: f64 = 0.01;
const LEAST_BEHIND: f64 = 50.0;
const LEAST_LAG_S: f64 = 1.0;
const NOTABLY_DEEPER: u64 = 10_000;

/// `structures` are as the run left them.
pub(super) fn on(
    context: &RunContext,
    flows: &[FlowResult],
    series: &Series,
    events: &[Event],
    structures: &[StructureStatus],
) -> Vec<Note> {
    let mut notes: Vec<_> = on_outages(&context.plan, flows, events, structures)
        .into_iter()
        .map(Note::other)
        .collect();
    let slow = (0..flows.len()).filter_map(|flow| slow_producers(context, flow, &flows[flow]));
    notes.extend(slow.map(Note::overload));
    notes.extend(deeper_elsewhere(&context.plan, flows).map(|text| Note {
        kind: NoteKind::DeeperElsewhere,
        text,
    }));
    notes.extend(overload::notes(context, series, flows));
    notes.extend(
        on_applications(context, flows, events)
            .into_iter()
            .map(Note::other),
    );
    notes
}

fn on_outages(
    plan: &Plan,
    flows: &[FlowResult],
    events: &[Event],
    structures: &[StructureStatus],
) -> Vec<String> {
    let mut notes: Vec<_> = (0..flows.len())
        .filter_map(|flow| blockage(plan, flows, flow))
        .collect();
    notes.extend(homeless(events, structures));
    notes.extend(admin_rebuild(events));
    if flows.iter().any(|flow| {
        flow.outage_outlasted_load && (flow.put_s.is_taken() || flow.rejected_total() > 0)
    }) {
        notes.push(
            "an outage outlasted the load, so its flows' rejected puts and times leave out part of it and are not judged."
                .to_owned(),
        );
    }
    notes.extend(short_of_worst(plan));
    notes.extend((plan.run.since_backup < plan.run.since_backup_stated).then(|| {
        let [stated, age] = [plan.run.since_backup_stated, plan.run.since_backup].map(humantime::format_duration);
        format!("backups come too often for the last to be {stated} old, so run.since_backup is {age}.")
    }));
    notes
}

fn on_applications(context: &RunContext, flows: &[FlowResult], events: &[Event]) -> Vec<String> {
    let mut notes: Vec<_> = unsafe_gets(context, flows).collect();
    notes.extend((0..flows.len()).filter_map(|flow| failed_attempts(context, flow, &flows[flow])));
    notes.extend(
        events
            .iter()
            .find(|event| event.kind == EventKind::MoveBlocked)
            .map(|event| format!("{}.", event.text)),
    );
    if context.plan.layout.needs_key() && context.platform().costs().is_some() {
        notes.push(
            "encryption costs nothing, since no profile prices it. Measure it without --profile."
                .to_owned(),
        );
    }
    notes
}

/// The run may end before a recovery has a whole interval and EXCLINT to read.
fn short_of_worst(plan: &Plan) -> Option<String> {
    let run = &plan.run;
    let longest = run.backup_every? + run.exclint;
    let has_history = plan.flows.iter().any(|flow| flow.history > 0) && run.since_backup.is_zero();
    let backups = plan.backup_times();
    let whole = backups
        .iter()
        .find(|&&at| at >= run.exclint)
        .map_or(Duration::MAX, |&at| at - run.exclint + longest);
    let from_start = run.since_backup + backups.first().copied().unwrap_or(run.duration);
    let is_short = from_start < longest && run.duration < whole && !has_history;
    (is_short && plan.worst.is_some() && plan.layout.structures.values().any(|structure| structure.recover)).then(|| {
        let longest = humantime::format_duration(longest);
        format!(
            "\"worst\" is only the worst of this run, which is too short for a recovery to read a whole backup interval \
             and EXCLINT of log ({longest}). Lengthen run.duration, or set run.since_backup."
        )
    })
}

fn slow_producers(context: &RunContext, index: usize, result: &FlowResult) -> Option<String> {
    let flow_stats = context.stats.of(index);
    let due = Timetable::of_rate(&context.plan, index).total();
    let lag = flow_stats.longest_lag.as_secs_f64();
    let was_held_up = result.outage_s != Some(0.0) || result.rejected_total() > 0;
    let is_behind = flow_stats.behind_at_end as f64 > (due * BEHIND_SHARE).max(LEAST_BEHIND)
        && !result.outage_outlasted_load;
    let name = &result.name;
    if flow_stats.never_tried > 0 || is_behind {
        let never = match flow_stats.never_tried {
            0 => "The rest were put afterwards".to_owned(),
            never => format!("{never} were never put"),
        };
        let behind = flow_stats.behind_at_end;
        let put = (due - behind as f64).max(0.0);
        let verb = if was_held_up {
            "had not caught up"
        } else {
            "are overloaded and fall behind"
        };
        return Some(format!(
            "the producers of {name} {verb}: when the load stopped they had put about {put:.0} of the {due:.0} \
             messages due, and were {behind} messages and up to {lag:.1} s late. {never}."
        ));
    }
    (lag >= LEAST_LAG_S && !was_held_up)
        .then(|| format!("the producers of {name} are overloaded for a time, and fall behind by up to {lag:.1} s."))
}

/// A failure when a queue is at its `peak_depth` would have more to restore than any in this run.
fn deeper_elsewhere(plan: &Plan, results: &[FlowResult]) -> Option<String> {
    let flows = plan.flows.iter().zip(results);
    let deeper =
        flows.filter(|(flow, result)| flow.peak_depth > 2 * result.peak_depth + NOTABLY_DEEPER);
    let (flow, result) = deeper.max_by_key(|(flow, _)| flow.peak_depth)?;
    Some(format!(
        "{} has been seen {} deep, and reaches only {} in this run. `size` allows for that, and these outages do not.",
        flow.queue, flow.peak_depth, result.peak_depth
    ))
}

fn failed_attempts(
    context: &RunContext,
    index: usize,
    FlowResult { name, poisoned, .. }: &FlowResult,
) -> Option<String> {
    let failed = context.stats.of(index).failed_attempts;
    let queue = &context.progress(index).queue;
    (failed > 0).then(|| match context.plan.layout.queues[queue].retry_policy() {
        Some(_) => {
            format!("{failed} attempts at {name} failed, and {poisoned} of its messages ended on a poison queue.")
        }
        None => {
            format!("{failed} attempts at {name} failed. {queue} has no retry policy, so each went back to its head.")
        }
    })
}

fn blockage(plan: &Plan, flows: &[FlowResult], index: usize) -> Option<String> {
    let FlowResult {
        name,
        queue,
        structure,
        ..
    } = &flows[index];
    let cause = match flows[index].blocked_by? {
        code if code == Reason::PersistentNotAllowed.code() => {
            format!(
                "the persistent puts of {name} to non-recoverable structure {structure} were refused ({code})"
            )
        }
        code if code == Reason::PutInhibited.code() => {
            format!("the puts of {name} were refused ({code}), since puts are disabled on {queue}")
        }
        code => {
            format!("the gets of {name} were refused ({code}), since gets are disabled on {queue}")
        }
    };
    let heads = (0..flows.len()).filter(|&head| {
        flows[head].end_to_end_s.is_some() && plan.steps(head).any(|step| step == index)
    });
    let heads: Vec<_> = heads.map(|head| flows[head].name.clone()).collect();
    Some(match heads.is_empty() {
        true => format!("{cause}."),
        false => format!(
            "{cause}, so no chain of {} completed.",
            abridged(heads, MAX_NAMED, ", ")
        ),
    })
}

/// Why the structures that ended in no facility did.
fn homeless(events: &[Event], structures: &[StructureStatus]) -> Option<String> {
    let is_homeless = |status: &&StructureStatus| status.facilities.is_empty();
    let why = |name: &str| {
        events
            .iter()
            .rfind(|event| event.kind == EventKind::StructureUnplaced && event.subject == name)
    };
    let admin = events
        .iter()
        .rfind(|event| event.subject == ADMIN_STRUCTURE || event.kind == EventKind::PowerLost);
    let admin = admin.filter(|event| event.kind == EventKind::StructureUnplaced);
    let others = structures
        .iter()
        .filter(is_homeless)
        .filter_map(|status| why(&status.name));
    let texts: Vec<_> = admin
        .into_iter()
        .chain(others)
        .map(|event| event.text.clone())
        .collect();
    (!texts.is_empty()).then(|| format!("{}.", abridged(texts, MAX_NAMED, "; ")))
}

fn admin_rebuild(events: &[Event]) -> Option<String> {
    let mut began = None;
    let mut total = Duration::ZERO;
    for event in events {
        if event.kind == EventKind::AdminRebuildStarted {
            began.get_or_insert(event.at);
        } else if let Some(began) = began
            .take_if(|_| event.subject == ADMIN_STRUCTURE || event.kind == EventKind::PowerLost)
        {
            total += event.at - began;
        }
    }
    (!total.is_zero()).then(|| {
        format!(
            "{} of every outage is the rebuild of the admin structure (the profile's admin_rebuild). It pauses \
             all shared queues, duplexed ones too, and recoveries wait for it.",
            humantime::format_duration(total)
        )
    })
}

fn unsafe_gets(context: &RunContext, flows: &[FlowResult]) -> impl Iterator<Item = String> {
    let losers = (0..flows.len()).filter(|&flow| flows[flow].persistent && flows[flow].lost > 0);
    let queues: BTreeSet<_> = losers
        .map(|flow| context.progress(flow))
        .filter(|progress| {
            progress
                .flows
                .iter()
                .any(|&flow| context.plan.flows[flow].syncpoint == Some(false))
        })
        .map(|progress| &progress.queue)
        .collect();
    queues.into_iter().map(|queue| {
        format!(
            "the servers of {queue} get outside syncpoint. As on MQ, that loses a persistent message if the member or \
             the server ends after the get is logged and before it is answered. Set syncpoint = true."
        )
    })
}
