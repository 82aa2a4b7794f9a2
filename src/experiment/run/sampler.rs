//! The time series of a run.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{Progress, stage::Stage};
use crate::{experiment::results::Series, model::time::Time};

pub(super) async fn sample(stage: Arc<Stage>, progress: Progress) -> Series {
    let (mut series, run) = (Series::default(), &stage.plan.run);
    let mut counted = vec![[0; 2]; stage.plan.flows.len()];
    for at in stage.plan.sample_times() {
        if stage.is_past(Time::NEVER) {
            break;
        }
        stage.platform().pass_until(stage.start + at).await;
        let seconds = stage.seconds_at(stage.now().since_zero());
        series.at_s.push(seconds);
        for (index, (flow, before)) in stage.plan.flows.iter().zip(&mut counted).enumerate() {
            let book = stage.books.of(index);
            let [completed, expired] = std::mem::replace(before, [book.completions, book.expirations]);
            series.completions.entry(flow.name.clone()).or_default().push(book.completions - completed);
            series.expirations.entry(flow.name.clone()).or_default().push(book.expirations - expired);
        }
        for station in stage.stations.iter() {
            let (name, waiting) = (station.queue.to_string(), station.waiting_on_commit.load(Relaxed));
            series.depth.entry(name.clone()).or_default().push(stage.group.queue(&name).map_or(0, |queue| queue.depth));
            series.waiting_on_commit.entry(name).or_default().push(waiting.into());
        }
        for structure in stage.group.structures() {
            series.structure_use.entry(structure.name.to_string()).or_default().push(structure.fullness);
        }
        progress((seconds / run.duration.as_secs_f64()).min(1.0));
    }
    series
}
