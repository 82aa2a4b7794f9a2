//! Each flow's ledger, timings and refusals, and the results that they add up to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use rand::Rng;

use super::{
    chains,
    context::{RunContext, random_stream},
    forecasted,
    tag::Tag,
    timings::Timings,
};
use crate::{
    client::{Event, StructureStatus},
    experiment::{
        error::RunError,
        ledger::{Balance, Ledger},
        results::FlowResult,
    },
    forecast::Outlook,
    model::{
        message::{Message, Received},
        reason::Reason,
        time::Time,
    },
    scenario::plan::{Flow, Plan, WhenRejected},
    scenario::timetable::Timetable,
};

/// Bodies start at this many different places in the pattern, so that neighbours differ.
const BODY_OFFSETS: usize = 4093;

pub(super) struct RunStats {
    flows: Vec<Mutex<FlowStats>>,
    /// What real bodies are cut from. A modelled run has none.
    pattern: Option<Bytes>,
    altered: AtomicU64,
    /// Set for the read-back. By flow: when the last recovery of its structure began.
    last_recoveries: OnceLock<Vec<Option<Duration>>>,
}

#[derive(Default)]
pub(super) struct FlowStats {
    pub ledger: Ledger,
    pub latency: Timings,
    pub puts: Timings,
    pub gets: Timings,
    pub commits: Timings,
    pub end_to_end: Timings,
    pub completions: u64,
    pub expirations: u64,
    pub failed_attempts: u64,
    /// Chains headed by this flow in which a server took a message for good and could not pass it on.
    pub chains_dropped: u64,
    /// Messages that a producer gave up after a refusal.
    pub dropped: u64,
    /// Messages that were due and that the producers were too slow to try.
    pub never_tried: u64,
    /// Messages that were due and not put when the load stopped, and the latest that a producer was until then.
    pub behind_at_end: u64,
    pub longest_lag: Duration,
    /// Messages that came from a forecast, and that went back to it.
    pub taken_over: u64,
    pub handed_back: u64,
    /// What producers had not put when their window closed, each with the member that they began on.
    pub unput: Vec<(usize, u64)>,
    rejected: BTreeMap<u16, u64>,
    first_rejected: Option<Time>,
}

impl RunStats {
    pub fn new(plan: &Plan, real_bodies: bool) -> Self {
        let longest = plan
            .flows
            .iter()
            .map(|flow| flow.size.largest())
            .max()
            .unwrap_or(0);
        let pattern = real_bodies.then(|| {
            let mut pattern = vec![0; longest as usize + BODY_OFFSETS];
            random_stream(0, [0; 3]).fill_bytes(&mut pattern);
            pattern.into()
        });
        Self {
            flows: plan.flows.iter().map(|_| Mutex::default()).collect(),
            pattern,
            altered: AtomicU64::new(0),
            last_recoveries: OnceLock::new(),
        }
    }

    pub fn of(&self, flow: usize) -> MutexGuard<'_, FlowStats> {
        self.flows[flow].lock()
    }

    /// Enters a message of `flow` that is about to be put, as the head of a chain or as the next step after `cause`.
    pub fn issue(&self, flow: usize, due: Time, cause: Option<Tag>) -> Tag {
        let (head, chain_due) = cause.map_or((flow as u16, due), |cause| {
            (cause.serial.head, cause.chain_due)
        });
        Tag {
            flow,
            serial: self.of(flow).ledger.issue(head),
            due,
            chain_due,
        }
    }

    pub fn message(&self, flow: &Flow, tag: Tag, length: u32) -> Message {
        let mut message = match &self.pattern {
            Some(pattern) => Message::new(pattern.slice(body_range(tag, length as usize))),
            None => Message::of_length(length),
        };
        (message.priority, message.expiry) = (flow.priority, flow.expiry);
        message.persistent(flow.persistent).correl_id(tag.into())
    }

    /// The tag of a message that came back from the group, unless the message is not as it was put.
    pub fn identify(&self, message: &Received) -> Option<Tag> {
        let tag = Tag::from(message.correl_id());
        let body = &message.body()[..];
        let body_is_right = self
            .pattern
            .as_ref()
            .is_none_or(|pattern| pattern.get(body_range(tag, body.len())) == Some(body));
        let intact = tag.flow < self.flows.len() && body_is_right;
        if !intact {
            self.altered.fetch_add(1, Relaxed);
        }
        intact.then_some(tag)
    }

    pub fn expired(&self, message: &Received) {
        if let Some(tag) = self.identify(message) {
            let mut flow_stats = self.of(tag.flow);
            flow_stats
                .ledger
                .expired(tag.serial, self.was_restored(tag, message));
            flow_stats.expirations += 1;
        }
    }

    pub fn remaining(&self, message: &Received, is_poisoned: bool) {
        if let Some(tag) = self.identify(message) {
            let enter = if is_poisoned {
                Ledger::poisoned
            } else {
                Ledger::remaining
            };
            enter(
                &mut self.of(tag.flow).ledger,
                tag.serial,
                self.was_restored(tag, message),
            );
        }
    }

    /// The read-back recovers what the run left failed. From here on, a message counts as restored only if one of the
    /// run's own recoveries came after its put.
    pub fn begin_read_back(&self, plan: &Plan, events: &[Event]) {
        let recovered = |flow: &Flow| {
            let (structure, _) = plan.layout.structure_of(&flow.queue)?;
            let recoveries = events.iter().filter_map(|event| event.recovery.as_ref());
            recoveries
                .rev()
                .find(|recovery| recovery.structures.contains(structure))
                .map(|recovery| recovery.started)
        };
        self.last_recoveries
            .get_or_init(|| plan.flows.iter().map(recovered).collect());
    }

    fn was_restored(&self, tag: Tag, message: &Received) -> bool {
        message.restored
            && self
                .last_recoveries
                .get()
                .is_none_or(|last| last[tag.flow] >= Some(message.put_time()))
    }

    /// The structures are given as they were when the load stopped, and when its recoveries had ended. Also
    /// says how many messages ran one by one.
    pub fn close(
        &self,
        context: &RunContext,
        [at_stop, at_end]: [&[StructureStatus]; 2],
        outlook: Option<&Outlook>,
    ) -> Result<(Vec<FlowResult>, u64), RunError> {
        let balances: Vec<_> = self
            .flows
            .iter()
            .map(|flow_stats| flow_stats.lock().ledger.balance())
            .collect();
        let altered = self.altered.load(Relaxed);
        let invented = balances.iter().map(|balance| balance.invented).sum();
        if altered > 0 || invented > 0 {
            return Err(RunError::Corruption { altered, invented });
        }
        let plan = &context.plan;
        let mut results = Vec::new();
        let mut chains_out_late = BTreeSet::new();
        for (index, flow) in plan.flows.iter().enumerate() {
            if let Some((outlook, costs)) = outlook.zip(context.platform().costs()) {
                forecasted::enter_in_book(context, outlook, index, costs);
            }
            let mut result = self.flow_result(context, index, &balances)?;
            if let Some(outlook) = outlook {
                forecasted::add_counts(&mut result, &self.of(index), &outlook.tallies[index])?;
                // A server whose put is refused backs out, and tries again.
                if flow.when_rejected == WhenRejected::Drop && flow.rate.highest() > 0.0 {
                    result.dropped += outlook.tallies[index]
                        .rejected
                        .values()
                        .sum::<f64>()
                        .round() as u64;
                }
                let forecast_peak =
                    outlook.records.queues[outlook.classes.queue_of(index)].peak_depth;
                result.peak_depth = result.peak_depth.max(forecast_peak.round() as u64);
            }
            let is_own = |status: &&StructureStatus| *status.name == result.structure;
            let status = at_end.iter().find(is_own).filter(|status| status.available);
            if status.is_none_or(|status| {
                at_stop
                    .iter()
                    .find(is_own)
                    .is_some_and(|then| then.outage < status.outage)
            }) {
                chains_out_late.insert(chains::last_step(plan, index));
            }
            result.outage_s = status.map(|status| status.outage.as_secs_f64());
            if self.pattern.is_none() {
                result.outage_range_s = status.map(|status| {
                    [status.fastest_outage, status.outage].map(|outage| outage.as_secs_f64())
                });
            }
            result.outage_target_s = flow.outage_target.map(|target| target.as_secs_f64());
            result.blocked_by = blockage(context, index, &result).map(Reason::code);
            results.push(result);
        }
        for (index, result) in results.iter_mut().enumerate() {
            result.outage_outlasted_load =
                chains_out_late.contains(&chains::last_step(plan, index));
        }
        Ok((results, balances.iter().map(|balance| balance.put).sum()))
    }

    fn flow_result(
        &self,
        context: &RunContext,
        index: usize,
        balances: &[Balance],
    ) -> Result<FlowResult, RunError> {
        let flows = &context.plan.flows;
        let flow_stats = self.of(index);
        let balance = &balances[index];
        let flow = &flows[index];
        let seconds_at = |time: Time| context.seconds_at(time.since_zero());
        let is_fed = || flows.iter().any(|other| other.next == Some(index));
        let heads_chain =
            flow.next.is_some() && (!is_fed() || flow.rate.highest() > 0.0 || flow.backlog > 0);
        let lost_in_chain = || {
            balances
                .iter()
                .filter_map(|balance| balance.lost_by_head.get(&(index as u16)))
                .sum::<u64>()
        };
        Ok(FlowResult {
            name: flow.name.clone(),
            application: flow.application.clone(),
            persistent: flow.persistent,
            queue: flow.queue.to_string(),
            structure: context
                .plan
                .layout
                .structure_of(&flow.queue)
                .map(|(name, _)| name.to_string())
                .unwrap_or_default(),
            put: balance.put,
            consumed: balance.consumed,
            remaining: balance.remaining,
            expired: balance.expired,
            poisoned: balance.poisoned,
            lost: balance.lost_by_head.values().sum(),
            restored: balance.restored,
            duplicated: balance.duplicated,
            redelivered: balance.redelivered,
            rejected: flow_stats.rejected.clone(),
            dropped: flow_stats.dropped,
            first_rejected_s: flow_stats.first_rejected.map(seconds_at),
            latency_s: flow_stats.latency.summary(),
            put_s: flow_stats.puts.summary(),
            get_s: flow_stats.gets.summary(),
            commit_s: flow_stats.commits.summary(),
            peak_depth: context.group.queue(&flow.queue)?.peak_depth,
            caught_up_s: context.progress(index).caught_up().map(seconds_at),
            end_to_end_s: heads_chain.then(|| flow_stats.end_to_end.summary()),
            unanswered: heads_chain.then(|| lost_in_chain() + flow_stats.chains_dropped),
            ..FlowResult::default()
        })
    }
}

/// The refusal that a flow met, and would meet for ever, because of how its queue or structure is defined.
fn blockage(context: &RunContext, index: usize, result: &FlowResult) -> Option<Reason> {
    let plan = &context.plan;
    let progress = context.progress(index);
    let alias = plan.layout.aliases.get(&plan.flows[index].queue);
    let may_get = plan.layout.queues[&progress.queue].get && alias.is_none_or(|alias| alias.get);
    let has_servers = || {
        progress
            .flows
            .iter()
            .any(|&flow| Timetable::of_servers(plan, flow).most() > 0)
    };
    let refused = [Reason::PersistentNotAllowed, Reason::PutInhibited];
    let refused = refused
        .into_iter()
        .find(|reason| result.rejected.contains_key(&reason.code()));
    refused.or(
        (!may_get && result.put > 0 && result.get_s.count == 0 && has_servers())
            .then_some(Reason::GetInhibited),
    )
}

fn body_range(tag: Tag, length: usize) -> std::ops::Range<usize> {
    let start = (tag.serial.number as usize + 61 * tag.flow) % BODY_OFFSETS;
    start..start + length
}

impl FlowStats {
    pub fn set_typical(&mut self, is_typical: bool) {
        for timings in [
            &mut self.latency,
            &mut self.puts,
            &mut self.gets,
            &mut self.commits,
            &mut self.end_to_end,
        ] {
            timings.set_typical(is_typical);
        }
    }

    pub fn reject(&mut self, tag: Tag, reason: Reason, now: Time) {
        self.ledger.not_put(tag.serial);
        *self.rejected.entry(reason.code()).or_default() += 1;
        self.first_rejected.get_or_insert(now);
    }
}
