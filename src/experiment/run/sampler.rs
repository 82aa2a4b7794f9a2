//! The time series of a run.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{Progress, context::RunContext};
use crate::{experiment::results::Series, model::time::Time};

pub(super) async fn sample(context: Arc<RunContext>, progress: Progress) -> Series {
    let mut series = Series::default();
    let run = &context.plan.run;
    let mut counted = vec![[0; 2]; context.plan.flows.len()];
    for at in context.plan.sample_times() {
        if context.is_past(Time::NEVER) {
            break;
        }
        context.platform().pass_until(context.start + at).await;
        let seconds = context.seconds_at(context.now().since_zero());
        series.at_s.push(seconds);
        for (index, (flow, before)) in context.plan.flows.iter().zip(&mut counted).enumerate() {
            let flow_stats = context.stats.of(index);
            let [completed, expired] =
                std::mem::replace(before, [flow_stats.completions, flow_stats.expirations]);
            series
                .completions
                .entry(flow.name.clone())
                .or_default()
                .push(flow_stats.completions - completed);
            series
                .expirations
                .entry(flow.name.clone())
                .or_default()
                .push(flow_stats.expirations - expired);
        }
        for queue in context.queues.iter() {
            let name = queue.queue.to_string();
            let waiting = queue.waiting_on_commit.load(Relaxed);
            series
                .depth
                .entry(name.clone())
                .or_default()
                .push(context.group.queue(&name).map_or(0, |queue| queue.depth));
            let highest = context.group.inspector().take_activity(&name).highest_depth;
            series
                .highest_depth
                .entry(name.clone())
                .or_default()
                .push(highest);
            series
                .waiting_on_commit
                .entry(name)
                .or_default()
                .push(waiting.into());
        }
        for structure in context.group.structures() {
            series
                .structure_use
                .entry(structure.name.to_string())
                .or_default()
                .push(structure.fullness);
        }
        progress((seconds / run.duration.as_secs_f64()).min(1.0));
    }
    series
}
