//! What a program has done in a trial, and what of that was committed, as its trace tells.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{requests::Requests, storm::StormDetector};
use crate::{
    client::{Call, CallKind, Outcome},
    faults::{Entry, Happening, History},
    model::{id::Id, name::QueueName, reason::Reason},
};

/// The local queues of a service.
pub(super) struct Queues {
    pub input: QueueName,
    pub outputs: Vec<QueueName>,
    /// Where a request may be set aside.
    pub back_out: Vec<QueueName>,
    /// Where a failed request waits for its next attempt, and for how long.
    pub retry: Option<(QueueName, Duration)>,
}

/// A put or a get.
#[derive(Clone)]
pub(super) struct Effect {
    pub is_put: bool,
    pub request: Option<u32>,
    pub queue: QueueName,
    pub id: Id,
    pub expires_at: Option<Duration>,
    pub in_syncpoint: bool,
}

/// What has befallen one request.
#[derive(Clone, Default)]
pub(super) struct Story {
    pub gets: u32,
    pub was_got_outside_syncpoint: bool,
    pub was_got_over_rest: bool,
    /// The answer to its last get was lost, so the program cannot be holding it.
    pub is_undelivered: bool,
    /// Since it was last got, and before that get was committed.
    pub has_seen_a_failed_put: bool,
    pub has_had_a_failed_commit: bool,
    pub was_committed_by_disconnect: bool,
    /// Its get was committed before it had any output, by the commit of another request's work.
    pub was_committed_with_another: bool,
    /// An output was put again after a failure, with no get between.
    pub was_retried_blindly: bool,
    /// Its last get was backed out, and whether an output was ever put while that was so.
    is_backed_out: bool,
    pub was_put_after_back_out: bool,
    /// The outputs put since it was last got, each with the count of failures until then.
    puts: Vec<(QueueName, u64)>,
}

/// How many calls of one kind, on one queue, the program made.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub made: u32,
    pub effective: u32,
}

pub(super) type Tallies = BTreeMap<(CallKind, Option<Arc<str>>), Tally>;

/// The running program's last call.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum LastCall {
    #[default]
    None,
    Succeeded,
    FoundNoRequest,
    Failed,
}

/// What tells whether the program is still at work.
#[derive(Clone, Copy, Default)]
pub(super) struct Activity {
    pub has_called: bool,
    pub connections: usize,
    pub last_call: LastCall,
    /// Of the last call that did more than find the queue empty.
    pub busy_at: Duration,
    /// The reason code of the last failure, unless a put or a get has worked since.
    pub failing_with: Option<u16>,
    /// The running program has been told of a failure, and may be pausing.
    pub has_been_refused: bool,
    /// Some part of it has met a failure, and has not been seen at work since.
    pub is_troubled: bool,
    pub takes_leases: bool,
}

pub(super) struct Record {
    requests: Arc<Requests>,
    queues: Arc<Queues>,
    history: History,
    tallies: Tallies,
    stories: BTreeMap<u32, Story>,
    uncommitted: BTreeMap<u64, Vec<Effect>>,
    committed: Vec<Effect>,
    /// The queues on which each request has been taken from the input, answered or set aside.
    milestones: BTreeSet<(u32, QueueName)>,
    /// The request that each client got last.
    in_hand: BTreeMap<u64, u32>,
    activity: Activity,
    /// The connections that are not broken, each with whether its last call failed, and the most that there have been.
    working: BTreeMap<u64, bool>,
    most_working: usize,
    /// The connections that have broken, and that no new one has yet replaced.
    unreplaced: usize,
    /// The requests that have been got from or put to each of the service's queues, committed or not.
    touched: BTreeSet<(u32, QueueName)>,
    is_over: bool,
    failures: u64,
    storms: StormDetector,
}

impl Queues {
    fn has(&self, queue: &QueueName) -> bool {
        *queue == self.input || self.outputs.contains(queue) || self.back_out.contains(queue)
    }
}

impl Record {
    pub fn new(requests: Arc<Requests>, queues: Arc<Queues>) -> Self {
        Self {
            requests,
            queues,
            history: History::of("request"),
            tallies: Tallies::new(),
            stories: BTreeMap::new(),
            uncommitted: BTreeMap::new(),
            committed: Vec::new(),
            milestones: BTreeSet::new(),
            in_hand: BTreeMap::new(),
            activity: Activity::default(),
            working: BTreeMap::new(),
            most_working: 0,
            unreplaced: 0,
            touched: BTreeSet::new(),
            is_over: false,
            failures: 0,
            storms: StormDetector::default(),
        }
    }

    pub fn read(&mut self, entry: &Entry) {
        let mut request = None;
        match entry.happening() {
            Happening::Call {
                call,
                outcome,
                is_answered,
            } => {
                self.note_activity(entry.at(), call, outcome, *is_answered);
                request = self.follow_messages(entry.at(), call, outcome, *is_answered);
            }
            Happening::Departure { client, units } => {
                self.activity.connections = self.activity.connections.saturating_sub(1);
                self.in_hand.remove(client);
                self.working.remove(client);
                self.end_units(units);
            }
            Happening::Fault(_) | Happening::Event(_) | Happening::Note(_) => {}
        }
        if !self.is_over {
            self.history.add(entry, request);
        }
    }

    /// What stopping the program does to its calls is no part of its history.
    pub fn note_end(&mut self) {
        self.is_over = true;
    }

    pub fn note_start(&mut self) {
        self.activity.last_call = LastCall::None;
        self.activity.failing_with = None;
        self.activity.has_been_refused = false;
    }

    pub fn activity(&self) -> Activity {
        let has_lost_a_worker = self.working.len() < self.most_working
            || self.working.values().any(|&has_failed| has_failed);
        Activity {
            is_troubled: self.activity.has_been_refused && has_lost_a_worker,
            ..self.activity
        }
    }

    /// It only rises, and only so far, so a trial cannot go on for ever.
    pub fn progress(&self) -> usize {
        self.milestones.len() + self.touched.len() + usize::from(self.activity.has_called)
    }

    /// Whether each request has had all of its outputs, or has been set aside.
    pub fn is_complete(&self) -> bool {
        self.requests.numbers().all(|request| {
            let has_reached =
                |queue: &QueueName| self.milestones.contains(&(request, queue.clone()));
            self.queues.outputs.iter().all(has_reached)
                || self.queues.back_out.iter().any(has_reached)
        })
    }

    pub fn committed(&self) -> &[Effect] {
        &self.committed
    }

    pub fn story(&self, request: u32) -> Story {
        self.stories.get(&request).cloned().unwrap_or_default()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn tallies(&self) -> &Tallies {
        &self.tallies
    }

    pub fn storm(&self) -> Option<(CallKind, u16)> {
        self.storms.storm(self.most_working)
    }

    fn note_activity(&mut self, at: Duration, call: &Call, outcome: &Outcome, is_answered: bool) {
        let tally = self
            .tallies
            .entry((call.kind, call.queue.clone()))
            .or_default();
        tally.made = tally.made.saturating_add(1);
        tally.effective = tally.effective.saturating_add(outcome.took_effect.into());
        let activity = &mut self.activity;
        activity.has_called = true;
        activity.takes_leases |= call.protocol == "anypoint";
        if call.kind == CallKind::Connect && outcome.took_effect {
            activity.connections += 1;
            activity
                .failing_with
                .take_if(|reason| is_about_the_connection(*reason));
            self.working.insert(call.client, false);
            if self.unreplaced > 0 {
                // A worker that has come back needs time to show what it does next.
                self.unreplaced -= 1;
                activity.busy_at = at;
            }
        }
        if !is_answered || is_about_the_connection(outcome.reason) {
            self.unreplaced += usize::from(self.working.remove(&call.client).is_some());
        } else if let Some(has_failed) = self.working.get_mut(&call.client) {
            // A back-out or a close is part of handling the failure.
            let is_at_work =
                outcome.took_effect && matches!(call.kind, CallKind::Get | CallKind::Commit);
            *has_failed = outcome.is_failure() || *has_failed && !is_at_work;
        }
        self.most_working = self.most_working.max(self.working.len());
        if !is_answered || outcome.is_failure() {
            let reason = if is_answered {
                outcome.reason
            } else {
                Reason::ConnectionBroken.code()
            };
            self.failures += 1;
            activity.last_call = LastCall::Failed;
            activity.failing_with = Some(reason);
            activity.has_been_refused = true;
            activity.busy_at = at;
            self.storms.note_failure(at, call, reason);
        } else if outcome.reason == Reason::NoMessageAvailable.code() {
            activity.last_call = LastCall::FoundNoRequest;
        } else if outcome.message.is_some() || !outcome.units.is_empty() {
            // Any other call may be part of polling, or of a retry.
            activity.last_call = LastCall::Succeeded;
            activity.busy_at = at;
            if call.kind == CallKind::Commit || outcome.units.is_empty() {
                activity.failing_with = None;
            }
        }
    }

    /// Gives the request that the call put, got or browsed.
    fn follow_messages(
        &mut self,
        at: Duration,
        call: &Call,
        outcome: &Outcome,
        is_answered: bool,
    ) -> Option<u32> {
        let Some(message) = &outcome.message else {
            if call.kind == CallKind::Put
                && let Some(&request) = self.in_hand.get(&call.client)
                && self.uncommitted.values().any(|unit| has_get(unit, request))
            {
                self.stories
                    .entry(request)
                    .or_default()
                    .has_seen_a_failed_put = true;
            }
            self.decide(call, outcome, is_answered);
            return None;
        };
        let request = self.requests.identify(message.correl_id, &message.body);
        let (Some(queue), CallKind::Put | CallKind::Get) = (&message.queue, call.kind) else {
            return request;
        };
        let effect = Effect {
            is_put: call.kind == CallKind::Put,
            request,
            queue: queue.clone(),
            id: message.id,
            expires_at: message.expiry.map(|lifetime| at.saturating_add(lifetime)),
            in_syncpoint: message.in_syncpoint,
        };
        if let Some(request) = request {
            self.tell_story(request, call, &effect, !is_answered);
            if self.queues.has(queue) {
                self.touched.insert((request, queue.clone()));
            }
        }
        match outcome.units.first() {
            Some(&unit) => self.uncommitted.entry(unit).or_default().push(effect),
            None => self.commit(effect),
        }
        request
    }

    fn tell_story(&mut self, request: u32, call: &Call, effect: &Effect, is_lost: bool) {
        let story = self.stories.entry(request).or_default();
        if effect.is_put {
            story.was_put_after_back_out |= story.is_backed_out;
            let mut earlier = story.puts.iter();
            story.was_retried_blindly |= earlier
                .any(|(queue, failures)| *queue == effect.queue && *failures < self.failures);
            story.puts.retain(|(queue, _)| *queue != effect.queue);
            // The loss of this put's own answer is a failure after it.
            story
                .puts
                .push((effect.queue.clone(), self.failures - u64::from(is_lost)));
        } else if effect.queue == self.queues.input {
            story.gets += 1;
            story.is_backed_out = false;
            story.is_undelivered = is_lost;
            story.was_got_outside_syncpoint |= !effect.in_syncpoint;
            story.was_got_over_rest |= call.protocol == "rest";
            story.has_seen_a_failed_put = false;
            story.puts.clear();
            self.in_hand.insert(call.client, request);
        }
    }

    fn decide(&mut self, call: &Call, outcome: &Outcome, is_answered: bool) {
        let effects = self.end_units(&outcome.units);
        if call.kind == CallKind::BackOut {
            self.activity
                .failing_with
                .take_if(|reason| *reason == Reason::BackedOut.code());
            for request in effects
                .iter()
                .filter(|effect| !effect.is_put)
                .filter_map(|effect| effect.request)
            {
                self.stories.entry(request).or_default().is_backed_out = true;
            }
            return;
        }
        if outcome.took_effect {
            self.note_unhandled_gets(&effects);
        }
        for effect in effects {
            if let Some(request) = effect.request {
                let story = self.stories.entry(request).or_default();
                story.has_had_a_failed_commit |= !outcome.took_effect || !is_answered;
                story.was_committed_by_disconnect |=
                    outcome.took_effect && call.kind == CallKind::Disconnect;
            }
            if outcome.took_effect {
                self.commit(effect);
            }
        }
    }

    fn note_unhandled_gets(&mut self, unit: &[Effect]) {
        let requests_of = |is_put: bool| -> BTreeSet<u32> {
            let effects = unit.iter().filter(|effect| effect.is_put == is_put);
            effects.filter_map(|effect| effect.request).collect()
        };
        let got = requests_of(false);
        let answered = requests_of(true);
        if got.is_disjoint(&answered) {
            return;
        }
        for &request in got.difference(&answered) {
            let story = self.stories.entry(request).or_default();
            story.was_committed_with_another = true;
        }
    }

    fn end_units(&mut self, units: &[u64]) -> Vec<Effect> {
        let effects = units
            .iter()
            .filter_map(|unit| self.uncommitted.remove(unit));
        effects.flatten().collect()
    }

    fn commit(&mut self, effect: Effect) {
        if let Some(request) = effect.request.filter(|_| self.queues.has(&effect.queue)) {
            self.milestones.insert((request, effect.queue.clone()));
        }
        self.committed.push(effect);
    }
}

fn has_get(unit: &[Effect], request: u32) -> bool {
    unit.iter()
        .any(|effect| !effect.is_put && effect.request == Some(request))
}

fn is_about_the_connection(reason: u16) -> bool {
    [Reason::ConnectionBroken, Reason::QueueManagerNotAvailable]
        .map(Reason::code)
        .contains(&reason)
}
