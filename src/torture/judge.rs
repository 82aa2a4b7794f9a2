//! From a trial's record and what is left on its queues, to what the program did wrong.

use std::{collections::BTreeMap, time::Duration};

use super::{
    cause::Cause,
    record::{Effect, Queues, Record},
    remains::Remaining,
    requests::Requests,
    supervisor::Ending,
};
use crate::{
    faults::{call_word, reason_in_words},
    model::{layout::Layout, name::QueueName, reason::Reason},
};

/// More deliveries of one request than this are a loop.
const MOST_GETS: u32 = 10;
/// So many failures in a row with no progress show that a restart does not help.
const MOST_FAILED_STARTS: usize = 3;

/// One thing that went wrong in a trial.
#[derive(Clone)]
pub(super) struct Finding {
    pub cause: Cause,
    /// The end of a sentence, such as "request 3 is lost".
    pub outcome: String,
    pub history: Vec<String>,
    pub output: Vec<String>,
    /// Other trials may have brought it about, by taking the cores or a port; or more time might have undone it.
    pub needs_confirming: bool,
}

#[derive(Default)]
pub(super) struct Judgement {
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

pub(super) struct Evidence<'a> {
    pub layout: &'a Layout,
    pub queues: &'a Queues,
    pub requests: &'a Requests,
    pub record: &'a Record,
    pub remains: &'a [Remaining],
    pub ending: &'a Ending,
    pub patience: Duration,
    pub now: Duration,
}

/// Where one request and its outputs are.
#[derive(Default)]
struct Traces<'a> {
    remains: Vec<&'a Remaining>,
    committed: Vec<&'a Effect>,
}

pub(super) fn judge(evidence: &Evidence) -> Judgement {
    let mut judgement = Judgement::default();
    let mut traces = BTreeMap::<Option<u32>, Traces>::new();
    for remaining in evidence.remains {
        traces
            .entry(remaining.request)
            .or_default()
            .remains
            .push(remaining);
    }
    for effect in evidence.record.committed() {
        traces
            .entry(effect.request)
            .or_default()
            .committed
            .push(effect);
    }
    let strays = traces.remove(&None).unwrap_or_default();
    let stray_puts = strays
        .committed
        .iter()
        .filter(|effect| effect.is_put)
        .map(|effect| &effect.queue);
    let mut stray_queues = strays
        .remains
        .iter()
        .map(|remaining| &remaining.queue)
        .chain(stray_puts);
    let stray_queue = stray_queues.find(|queue| evidence.queues.outputs.contains(queue));
    let mut unfinished = None;
    for request in evidence.requests.numbers() {
        let traces = traces.remove(&Some(request)).unwrap_or_default();
        let waits_on = judge_request(evidence, request, &traces, &mut judgement);
        unfinished = unfinished.or(waits_on.map(|queue| (request, queue)));
    }
    let mut others = Vec::new();
    if let Some(queue) = stray_queue {
        // It may well be the output that seems to be missing.
        judgement.findings.retain(|finding| {
            !matches!(
                finding.cause,
                Cause::GetCommittedFirst | Cause::NextGetCommitted | Cause::CommittedByDisconnect
            )
        });
        others.push((
            Cause::UnknownOutput,
            format!("{queue} gets a message that is for no request"),
        ));
    }
    if let Some(signal) = evidence.ending.crash {
        others.push((Cause::Signal, format!("the program dies of {signal}")));
    }
    if let Some((call, reason)) = evidence.record.storm() {
        let outcome = format!(
            "the program retries its {} with no pause after {}",
            call_word(call),
            reason_in_words(reason)
        );
        others.push((Cause::NoPause, outcome));
    }
    if let Some((request, queue)) = unfinished.filter(|_| evidence.ending.crash.is_none()) {
        others.push(stall(evidence, request, queue));
    }
    for (cause, outcome) in others {
        judgement.findings.push(Finding {
            cause,
            outcome,
            history: evidence.record.history().around_fault(),
            output: evidence.ending.output.clone(),
            needs_confirming: !matches!(cause, Cause::UnknownOutput | Cause::NoPause),
        });
    }
    judgement
}

/// Gives the queue on which it still waits, if it does.
fn judge_request<'a>(
    evidence: &Evidence,
    request: u32,
    traces: &Traces<'a>,
    judgement: &mut Judgement,
) -> Option<&'a QueueName> {
    let queues = evidence.queues;
    let places = || traces.remains.iter().map(|remaining| &remaining.queue);
    let set_aside = places().find(|queue| queues.back_out.contains(queue));
    if let Some(queue) = set_aside {
        judgement
            .notes
            .push(format!("a request is moved to {queue}"));
    }
    // Another queue may be a stage of the program's own, or a copy for an audit.
    let is_stage = |queue: &&QueueName| {
        let is_read = |effect: &Effect| !effect.is_put && effect.queue == **queue;
        queues.retry.as_ref().is_some_and(|(own, _)| own == *queue)
            || !queues.outputs.contains(queue) && evidence.record.committed().iter().any(is_read)
    };
    let on_input = places().find(|queue| **queue == queues.input);
    let mut waits_on = on_input;
    for output in &queues.outputs {
        let (count, has_vanished) = count_outputs(evidence, output, traces, judgement);
        let (cause, outcome) = match count {
            1 => continue,
            0 if set_aside.is_some() || on_input.is_some() => continue,
            0 if !has_vanished && places().any(|queue| is_stage(&queue)) => {
                waits_on = places().find(is_stage);
                continue;
            }
            0 => (
                cause_of_loss(evidence, request, has_vanished),
                format!("request {request} is lost: nothing for it is on {output}"),
            ),
            _ => (
                cause_of_duplicate(evidence, request, traces),
                format!("request {request} is duplicated: {output} gets {count} messages for it"),
            ),
        };
        if judgement
            .findings
            .iter()
            .all(|finding| finding.cause != cause)
        {
            judgement.findings.push(Finding {
                cause,
                outcome,
                history: evidence.record.history().of_message(request),
                output: evidence.ending.output.clone(),
                needs_confirming: count == 0
                    && !has_vanished
                    && !evidence.record.story(request).is_undelivered
                    && (evidence.ending.is_hasty || evidence.ending.is_stalled),
            });
        }
    }
    waits_on
}

/// How many outputs were delivered, and whether a failure has taken one that should have outlived it.
fn count_outputs(
    evidence: &Evidence,
    output: &QueueName,
    traces: &Traces,
    judgement: &mut Judgement,
) -> (usize, bool) {
    let present: Vec<_> = traces
        .remains
        .iter()
        .filter(|remaining| remaining.queue == *output)
        .collect();
    let effects = || {
        traces
            .committed
            .iter()
            .filter(|effect| effect.queue == *output)
    };
    let puts = effects().filter(|effect| effect.is_put).count();
    let consumed = effects().filter(|effect| !effect.is_put).count();
    let is_expired = |put: &&&Effect| {
        put.is_put
            && put
                .expires_at
                .is_some_and(|deadline| deadline <= evidence.now)
            && present.iter().all(|remaining| remaining.id != put.id)
    };
    let accounted = present.len() + consumed.max(effects().filter(is_expired).count());
    if puts <= accounted {
        return (accounted, false);
    }
    if evidence
        .layout
        .structure_of(output)
        .is_some_and(|(_, structure)| !structure.recover)
    {
        judgement.notes.push(format!(
            "a failure takes outputs from {output}, whose structure is not recoverable"
        ));
        return (puts, false);
    }
    // Two were still committed, even if one has gone since.
    (if puts > 1 { puts } else { accounted }, true)
}

fn cause_of_loss(evidence: &Evidence, request: u32, has_vanished: bool) -> Cause {
    let story = evidence.record.story(request);
    if has_vanished {
        Cause::OutputNotPersistent
    } else if story.was_got_over_rest {
        Cause::RestDelete
    } else if story.was_got_outside_syncpoint {
        Cause::GetOutsideSyncpoint
    } else if story.has_had_a_failed_commit && story.gets > 1 {
        Cause::FailedCommitTakenForSuccess
    } else if story.has_seen_a_failed_put {
        Cause::CommitAfterFailedPut
    } else if story.was_committed_by_disconnect {
        Cause::CommittedByDisconnect
    } else if story.was_committed_with_another {
        Cause::NextGetCommitted
    } else {
        Cause::GetCommittedFirst
    }
}

fn cause_of_duplicate(evidence: &Evidence, request: u32, traces: &Traces) -> Cause {
    let story = evidence.record.story(request);
    if story.was_got_over_rest && (story.was_retried_blindly || story.gets > 1) {
        Cause::RestRetry
    } else if story.was_retried_blindly {
        Cause::BlindRetry
    } else if story.was_put_after_back_out {
        Cause::PutAfterBackOut
    } else if story.gets <= 1 {
        Cause::PutTwice
    } else if traces
        .committed
        .iter()
        .any(|effect| effect.is_put && !effect.in_syncpoint)
    {
        Cause::PutOutsideSyncpoint
    } else {
        Cause::PutCommittedFirst
    }
}

fn stall(evidence: &Evidence, request: u32, queue: &QueueName) -> (Cause, String) {
    let Ending {
        activity, exits, ..
    } = evidence.ending;
    let patience = humantime::format_duration(evidence.patience);
    let has_failed = exits.last().filter(|status| !status.success());
    if !activity.has_called {
        return match (has_failed, exits.last()) {
            (Some(status), _) => (
                Cause::KeepsFailing,
                format!("the program ends ({status}) before it has connected"),
            ),
            (None, Some(_)) => (
                Cause::NeverConnected,
                "the program ends without ever having connected".to_owned(),
            ),
            (None, None) => (
                Cause::NeverConnected,
                format!("the program has not connected after {patience}"),
            ),
        };
    }
    if let Some(status) = has_failed.filter(|_| exits.len() >= MOST_FAILED_STARTS) {
        return (
            Cause::KeepsFailing,
            format!(
                "the program ends ({status}) each time that it is started, and request {request} stays on {queue}"
            ),
        );
    }
    let is = |reasons: &[Reason]| {
        reasons
            .iter()
            .any(|reason| Some(reason.code()) == activity.failing_with)
    };
    let cause = if is(&[Reason::StructureFailed, Reason::FacilityNotAvailable]) {
        Cause::NoReopening
    } else if is(&[Reason::ConnectionBroken, Reason::QueueManagerNotAvailable]) {
        Cause::NoReconnecting
    } else if evidence.record.story(request).gets > MOST_GETS {
        Cause::BackOutLoop
    } else if is(&[Reason::BackedOut]) {
        Cause::NoBackOut
    } else if evidence.ending.has_uncommitted_work {
        Cause::LeftUncommitted
    } else {
        Cause::Silent
    };
    let mut outcome = format!(
        "the program stalls: request {request} is still on {queue} after {patience} with the group sound"
    );
    if let Some(reason) = activity.failing_with {
        outcome += &format!(", and its last failure was {}", reason_in_words(reason));
    }
    (cause, outcome)
}
