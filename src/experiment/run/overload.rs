//! Telling a load that a layout cannot carry from one that a failure only upset.

use super::{Timetable, stage::Stage};
use crate::{
    experiment::results::{FlowResult, Series},
    model::reason::Reason,
};

/// A queue is overloaded if, over the last quarter of a run, it grows by this share of what is served and this much.
const GROWTH_SHARE: f64 = 0.02;
const LEAST_GROWTH: u64 = 50;

/// A note for each queue that has servers and was still filling, or full, when the load stopped.
pub(super) fn notes(stage: &Stage, series: &Series, results: &[FlowResult]) -> Vec<String> {
    let (plan, samples) = (&stage.plan, series.at_s.len());
    let late = samples - samples.div_ceil(4);
    let overloaded = stage.stations.iter().filter_map(|station| {
        let flows = || (0..plan.flows.len()).filter(|&flow| stage.station(flow).queue == station.queue);
        let depths = series.depth.get(&*station.queue)?;
        let (before, after) = (*depths.get(late.checked_sub(1)?)?, *depths.last()?);
        let served: u64 = flows().flat_map(|flow| &series.completions[&plan.flows[flow].name][late..]).sum();
        let is_growing = after >= before + LEAST_GROWTH.max((served as f64 * GROWTH_SHARE) as u64);
        let was_refused = |flow: usize| {
            [Reason::QueueFull, Reason::StorageMediumFull]
                .iter()
                .any(|reason| results[flow].rejected.contains_key(&reason.code()))
        };
        let is_full =
            flows().any(|flow| was_refused(flow) && after as f64 >= 0.9 * results[flow].peak_depth as f64) && after > 0;
        let late_s = series.at_s[late - 1];
        let is_served = flows().any(|flow| {
            Timetable::of_servers(plan, flow)
                .stretches()
                .iter()
                .all(|shift| shift.value > 0 || shift.until.as_secs_f64() <= late_s)
        });
        ((is_growing || is_full) && is_served).then(|| {
            let state = if is_growing { "was still growing" } else { "was still full" };
            format!(
                "In {}, {} is overloaded: its servers do not keep up, and it {state} when the load stopped.",
                plan.name, station.queue
            )
        })
    });
    overloaded.collect()
}
