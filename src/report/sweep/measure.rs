//! The figures that a sweep follows from point to point.

use crate::{
    experiment::results::{FlowResult, Latency, LayoutResult, RunResult},
    report::{
        chart::Unit,
        figures::{self, Show, Spread},
    },
};

/// With fewer, a share of them would be mostly chance.
const LEAST_SAMPLES: usize = 1000;

/// The one figure of which less is worse.
const FIRST_REFUSAL: &str = "first refusal";

pub(super) struct Measure {
    pub name: &'static str,
    pub unit: Unit,
    show: Show,
    /// The least that it could be, where it is modelled as a range.
    least: fn(&FlowResult) -> Option<f64>,
    of: fn(&LayoutResult, &RunResult, &FlowResult) -> Option<f64>,
}

pub(super) const FAILURE: [Measure; 5] = [
    Measure {
        least: |flow| Some(flow.outage_range_s?[0]),
        ..Measure::time("outage", |_, _, flow| Some(flow.outage_or_infinity()))
    },
    Measure::time(FIRST_REFUSAL, |_, _, flow| flow.first_rejected_s),
    Measure::count("lost", |_, _, flow| Some(flow.lost as f64)),
    Measure::count("dropped", |_, _, flow| Some(flow.dropped as f64)),
    Measure::count("retried", |_, _, flow| {
        Some(flow.rejected_total().saturating_sub(flow.dropped) as f64)
    }),
];

pub(super) const LOAD: [Measure; 5] = [
    Measure::time("p99 latency", |_, _, flow| {
        flow.latency_s.is_taken().then_some(flow.latency_s.p99)
    }),
    Measure {
        name: "time stalled",
        unit: Unit::Share,
        show: figures::share,
        least: |_| None,
        of: stalled,
    },
    Measure::time("put", |_, _, flow| mean(flow.put_s)),
    Measure::time("get", |_, _, flow| mean(flow.get_s)),
    Measure::time("commit", |_, _, flow| mean(flow.commit_s)),
];

impl Measure {
    /// Of those flows together, with its text: the total of a count, and the worst of anything else.
    pub fn of_flows(&self, layout: &LayoutResult, flows: &[usize]) -> Option<(f64, String)> {
        let figures = flows
            .iter()
            .filter_map(|&flow| Some((self.median(layout, flow)?, flow)));
        if self.unit == Unit::Plain && flows.len() > 1 {
            let total = figures.map(|(figure, _)| figure).sum();
            return Some((total, (self.show)(total)));
        }
        let by_figure = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
        let (figure, flow) = if self.name == FIRST_REFUSAL {
            figures.min_by(by_figure)?
        } else {
            figures.max_by(by_figure)?
        };
        Some((figure, self.written(layout, flow)?))
    }

    const fn time(
        name: &'static str,
        of: fn(&LayoutResult, &RunResult, &FlowResult) -> Option<f64>,
    ) -> Self {
        Self {
            name,
            unit: Unit::Seconds,
            show: figures::time,
            least: |_| None,
            of,
        }
    }

    const fn count(
        name: &'static str,
        of: fn(&LayoutResult, &RunResult, &FlowResult) -> Option<f64>,
    ) -> Self {
        Self {
            name,
            unit: Unit::Plain,
            show: figures::count,
            least: |_| None,
            of,
        }
    }

    /// The median over the runs, for the flow at `place`.
    pub fn median(&self, layout: &LayoutResult, place: usize) -> Option<f64> {
        let runs = layout
            .runs
            .iter()
            .filter_map(|run| (self.of)(layout, run, run.flows.get(place)?));
        Spread::of(runs).map(|spread| spread.median)
    }

    /// The same as text, with its range if it has one.
    pub fn written(&self, layout: &LayoutResult, place: usize) -> Option<String> {
        let median = self.median(layout, place)?;
        let least = Spread::of(
            layout
                .runs
                .iter()
                .filter_map(|run| (self.least)(run.flows.get(place)?)),
        );
        Some(figures::range(
            least.map_or(median, |least| least.median),
            median,
            self.show,
        ))
    }
}

fn mean(times: Latency) -> Option<f64> {
    times.is_taken().then_some(times.mean)
}

/// The share of the samples in which every server of the flow's queue was waiting on a commit.
fn stalled(layout: &LayoutResult, run: &RunResult, flow: &FlowResult) -> Option<f64> {
    let sharers = run
        .flows
        .iter()
        .zip(&layout.inputs.flows)
        .filter(|(other, _)| other.queue == flow.queue);
    let servers: u64 = sharers.map(|(_, input)| u64::from(input.servers)).sum();
    let samples = run
        .series
        .waiting_on_commit
        .get(&flow.queue)
        .filter(|samples| servers > 0 && samples.len() >= LEAST_SAMPLES)?;
    Some(
        samples
            .iter()
            .filter(|&&waiting| waiting >= servers)
            .count() as f64
            / samples.len() as f64,
    )
}
