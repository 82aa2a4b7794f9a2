//! What a reader must know about a run. Each note is worded to follow "In LAYOUT, ".

use std::{collections::BTreeSet, time::Duration};

use super::{chains, overload, stage::Stage, worst::WorstBackup};
use crate::{
    experiment::results::{FlowResult, Series},
    group::{Event, EventKind, StructureStatus},
    model::{reason::Reason, text::abridged},
    scenario::plan::Plan,
};

const ADMIN: &str = "CSQ_ADMIN";
const MAX_NAMED: usize = 3;

/// `structures` are as the run left them.
pub(super) fn on(
    stage: &Stage,
    flows: &[FlowResult],
    series: &Series,
    events: &[Event],
    structures: &[StructureStatus],
) -> Vec<String> {
    let plan = &stage.plan;
    let mut notes: Vec<_> = (0..flows.len()).filter_map(|flow| blockage(plan, flows, flow)).collect();
    notes.extend(homeless(events, structures));
    notes.extend(admin_rebuild(events));
    if flows.iter().any(|flow| flow.outage_outlasted_load && (flow.put_s.is_taken() || flow.rejected_total() > 0)) {
        notes.push(
            "an outage outlasted the load, so its flows' rejected puts and times leave out part of it and are not judged."
                .to_owned(),
        );
    }
    if WorstBackup::of(plan).is_some_and(|worst| worst.falls_short) {
        let exclint = humantime::format_duration(plan.run.exclint);
        notes.push(format!(
            "\"worst\" leaves out up to {exclint} of log: the run is too short for a recovery to read back through a \
             whole EXCLINT. Lengthen run.duration, or set run.since_backup to {exclint}."
        ));
    }
    let slow = flows.iter().enumerate().filter(|&(index, _)| stage.books.of(index).never_tried > 0);
    notes.extend(slow.map(|(_, flow)| {
        format!("the producers of {} were overloaded and never put some of the messages due.", flow.name)
    }));
    notes.extend(overload::notes(stage, series, flows));
    notes.extend(unsafe_gets(stage, flows));
    notes.extend((0..flows.len()).filter_map(|flow| failed_attempts(stage, flow, &flows[flow])));
    notes.extend(
        events.iter().find(|event| event.kind == EventKind::MoveBlocked).map(|event| format!("{}.", event.text)),
    );
    if plan.layout.needs_key() && stage.platform().costs().is_some() {
        notes.push("encryption costs nothing, since no profile prices it. Measure it without --profile.".to_owned());
    }
    notes
}

fn failed_attempts(stage: &Stage, index: usize, FlowResult { name, poisoned, .. }: &FlowResult) -> Option<String> {
    let (failed, queue) = (stage.books.of(index).failed_attempts, &stage.station(index).queue);
    (failed > 0).then(|| match stage.plan.layout.queues[queue].retry_policy() {
        Some(_) => {
            format!("{failed} attempts at {name} failed, and {poisoned} of its messages ended on a poison queue.")
        }
        None => {
            format!("{failed} attempts at {name} failed. {queue} has no retry policy, so each went back to its head.")
        }
    })
}

fn blockage(plan: &Plan, flows: &[FlowResult], index: usize) -> Option<String> {
    let FlowResult { name, queue, structure, .. } = &flows[index];
    let cause = match flows[index].blocked_by? {
        code if code == Reason::PersistentNotAllowed.code() => {
            format!("the persistent puts of {name} to non-recoverable structure {structure} were refused ({code})")
        }
        code if code == Reason::PutInhibited.code() => {
            format!("the puts of {name} were refused ({code}), since puts are disabled on {queue}")
        }
        code => format!("the gets of {name} were refused ({code}), since gets are disabled on {queue}"),
    };
    let heads = (0..flows.len())
        .filter(|&head| flows[head].end_to_end_s.is_some() && chains::steps(plan, head).any(|step| step == index));
    let heads: Vec<_> = heads.map(|head| flows[head].name.clone()).collect();
    Some(match heads.is_empty() {
        true => format!("{cause}."),
        false => format!("{cause}, so no chain of {} completed.", abridged(heads, MAX_NAMED, ", ")),
    })
}

/// Why the structures that ended in no facility did.
fn homeless(events: &[Event], structures: &[StructureStatus]) -> Option<String> {
    let is_homeless = |status: &&StructureStatus| status.facilities.is_empty();
    let why =
        |name: &str| events.iter().rfind(|event| event.kind == EventKind::StructureUnplaced && event.subject == name);
    let admin = events.iter().rfind(|event| event.subject == ADMIN || event.kind == EventKind::PowerLost);
    let admin = admin.filter(|event| event.kind == EventKind::StructureUnplaced);
    let others = structures.iter().filter(is_homeless).filter_map(|status| why(&status.name));
    let texts: Vec<_> = admin.into_iter().chain(others).map(|event| event.text.clone()).collect();
    (!texts.is_empty()).then(|| format!("{}.", abridged(texts, MAX_NAMED, "; ")))
}

fn admin_rebuild(events: &[Event]) -> Option<String> {
    let (mut began, mut total) = (None, Duration::ZERO);
    for event in events {
        if event.kind == EventKind::AdminRebuildStarted {
            began.get_or_insert(event.at);
        } else if let Some(began) = began.take_if(|_| event.subject == ADMIN || event.kind == EventKind::PowerLost) {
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

fn unsafe_gets(stage: &Stage, flows: &[FlowResult]) -> impl Iterator<Item = String> {
    let losers = (0..flows.len()).filter(|&flow| flows[flow].persistent && flows[flow].lost > 0);
    let queues: BTreeSet<_> = losers
        .map(|flow| stage.station(flow))
        .filter(|station| station.flows.iter().any(|&flow| stage.plan.flows[flow].syncpoint == Some(false)))
        .map(|station| &station.queue)
        .collect();
    queues.into_iter().map(|queue| {
        format!(
            "the servers of {queue} get outside syncpoint. As on MQ, that loses a persistent message if the member or \
             the server ends after the get is logged and before it is answered. Set syncpoint = true."
        )
    })
}
