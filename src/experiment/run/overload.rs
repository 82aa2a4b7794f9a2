//! Telling a load that a layout cannot carry from one that a failure only upset, or that a definition blocks.

use super::{context::RunContext, note::Note, queue_progress::QueueProgress};
use crate::{
    experiment::results::{FlowResult, Series},
    model::reason::Reason,
    scenario::timetable::Timetable,
};

/// A queue is overloaded if, over the last quarter of a run, it grows or loses to expiry this share of what is served
/// and this much.
const GROWTH_SHARE: f64 = 0.02;
const LEAST_GROWTH: u64 = 50;

/// A note for each queue whose servers could work and were still falling behind, or catching up, when the load stopped.
pub(super) fn notes(context: &RunContext, series: &Series, results: &[FlowResult]) -> Vec<Note> {
    let plan = &context.plan;
    let samples = series.at_s.len();
    let late = samples - samples.div_ceil(4);
    let overloaded = |progress: &QueueProgress| {
        let flows = || progress.flows.iter().map(|&flow| &results[flow]);
        let depths = series.depth.get(&*progress.queue)?;
        let before = *depths.get(late.checked_sub(1)?)?;
        let after = *depths.last()?;
        let served: u64 = flows()
            .flat_map(|flow| &series.completions[&flow.name][late..])
            .sum();
        let too_many = LEAST_GROWTH.max((served as f64 * GROWTH_SHARE) as u64);

        let expirations = || flows().filter_map(|flow| series.expirations.get(&flow.name));
        let expiring =
            (late..samples).map(|sample| expirations().map(|counts| counts[sample]).sum::<u64>());
        // What an outage left to expire goes all at once.
        let keeps_expiring =
            2 * expiring.clone().filter(|&count| count > 0).count() > samples - late;
        let expired = if keeps_expiring { expiring.sum() } else { 0 };

        let is_full = |flow: &FlowResult| {
            [Reason::QueueFull, Reason::StorageMediumFull]
                .iter()
                .any(|full| flow.rejected.contains_key(&full.code()))
                && after > 0
                && after as f64 >= 0.9 * flow.peak_depth as f64
        };
        // An outage or a surge late in the run leaves a queue deeper than before, though its servers are gaining.
        let is_draining = depths[late..]
            .windows(2)
            .next_back()
            .is_some_and(|last| last[1] < last[0])
            && depths[late..]
                .iter()
                .any(|&depth| depth >= after + too_many.min(after / 20).max(LEAST_GROWTH));
        if is_draining && after >= LEAST_GROWTH && !keeps_expiring {
            return Some(Note::other(format!(
                "{} was still draining when the load stopped, with {after} messages left.",
                progress.queue
            )));
        }
        let symptom = match () {
            () if expired >= too_many => "its messages were still expiring",
            () if after + expired >= before + too_many => "it was still growing",
            () if flows().any(is_full) => "it was still full",
            () => return None,
        };
        let late_s = series.at_s[late - 1];
        let is_served = progress.flows.iter().any(|&flow| {
            let servers = Timetable::of_servers(plan, flow);
            servers
                .stretches()
                .iter()
                .all(|shift| shift.value > 0 || shift.until.as_secs_f64() <= late_s)
        });
        (is_served && !is_hindered(context, progress, results)).then(|| {
            let queue = &progress.queue;
            Note::overload(format!(
                "{queue} is overloaded: its servers do not keep up, and {symptom} when the load stopped."
            ))
        })
    };
    context.queues.iter().filter_map(overloaded).collect()
}

/// Whether a definition or an outage, at this queue or the next step's, would stop any number of servers.
fn is_hindered(context: &RunContext, progress: &QueueProgress, results: &[FlowResult]) -> bool {
    let cannot_get = |&flow: &usize| results[flow].blocked_by == Some(Reason::GetInhibited.code());
    let cannot_pass_on = |&flow: &usize| {
        let next = context.plan.flows[flow].next.map(|next| &results[next]);
        next.is_some_and(|next| next.blocked_by.is_some() && next.rejected_total() > 0)
    };
    progress
        .flows
        .iter()
        .any(|&flow| results[flow].outage_outlasted_load)
        || progress
            .flows
            .iter()
            .any(|flow| cannot_get(flow) || cannot_pass_on(flow))
}
