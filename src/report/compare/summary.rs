//! A comparison gathered over its runs, for the tables and the conclusion to share.

use std::collections::BTreeMap;

use crate::{
    experiment::results::{Detail, FlowResult, Latency, LayoutResult, RecoveryResult, RunResult},
    report::{
        applications::FlowOutages,
        figures::{self, Show, Spread},
    },
};

const ENOUGH_SAMPLES: f64 = 2000.0;

/// A figure of a flow by which layouts are judged. Less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    Outage,
    Lost,
    Dropped,
    Expired,
    Poisoned,
    Unanswered,
    Waiting,
    Rejected,
    Restored,
    Latency,
    EndToEnd,
}

impl Measure {
    /// Those that layouts are judged by, in order of importance.
    pub const ALL: [Self; 10] = [
        Self::Outage,
        Self::Lost,
        Self::Dropped,
        Self::Expired,
        Self::Poisoned,
        Self::Unanswered,
        Self::Waiting,
        Self::Rejected,
        Self::Latency,
        Self::EndToEnd,
    ];

    pub fn is_time(self) -> bool {
        matches!(self, Self::Outage | Self::Latency | Self::EndToEnd)
    }

    pub fn show(self) -> Show {
        if self.is_time() {
            figures::time
        } else {
            figures::count
        }
    }

    pub fn of(self, flow: &FlowResult) -> Option<f64> {
        let p99 = |times: Latency| times.is_taken().then_some(times.p99);
        match self {
            Self::Outage => Some(flow.outage_or_infinity()),
            Self::Lost => Some(flow.lost as f64),
            Self::Dropped => Some(flow.dropped as f64),
            Self::Expired => Some(flow.expired as f64),
            Self::Poisoned => Some(flow.poisoned as f64),
            Self::Unanswered => flow.unanswered.map(|count| count as f64),
            Self::Waiting => Some(flow.remaining as f64),
            Self::Rejected => Some(flow.rejected_total() as f64),
            Self::Restored => Some(flow.restored as f64),
            Self::Latency => p99(flow.latency_s),
            Self::EndToEnd => flow.end_to_end_s.and_then(p99),
        }
    }
}

pub(super) struct LayoutSummary<'a> {
    pub result: &'a LayoutResult,
    /// In the scenario's order.
    pub flows: Vec<FlowSummary<'a>>,
    places: BTreeMap<&'a str, usize>,
}

/// One flow in one layout.
pub(super) struct FlowSummary<'a> {
    pub name: &'a str,
    pub persistent: bool,
    pub runs: Vec<&'a FlowResult>,
    /// Windows simulated too few of its messages for a close 99th percentile.
    pub has_few_samples: bool,
}

impl<'a> LayoutSummary<'a> {
    pub fn new(result: &'a LayoutResult) -> Self {
        let in_windows = result
            .runs
            .first()
            .filter(|run| run.detail == Detail::Windows);
        let simulated_share = in_windows.map(|run| {
            run.simulated as f64 / run.flows.iter().map(|flow| flow.put as f64).sum::<f64>()
        });
        let summary = |runs: Vec<&'a FlowResult>| FlowSummary {
            name: &runs[0].name,
            persistent: runs[0].persistent,
            has_few_samples: simulated_share
                .is_some_and(|share| share * (runs[0].put as f64) < ENOUGH_SAMPLES),
            runs,
        };
        let flows: Vec<_> = result.by_flow().into_iter().map(summary).collect();
        Self {
            result,
            places: flows
                .iter()
                .enumerate()
                .map(|(place, flow)| (flow.name, place))
                .collect(),
            flows,
        }
    }

    /// The place of the run whose longest outage is the median. Charts show that one.
    pub fn median_run(&self) -> usize {
        let longest = |run: &RunResult| {
            run.flows
                .iter()
                .map(FlowResult::outage_or_infinity)
                .fold(0.0, f64::max)
        };
        let runs = &self.result.runs;
        let mut places: Vec<_> = (0..runs.len()).collect();
        places.sort_by(|&a, &b| longest(&runs[a]).total_cmp(&longest(&runs[b])));
        places.get(runs.len() / 2).copied().unwrap_or(0)
    }

    /// Over the runs, a figure of these flows together: the longest of a time, and the total of a count.
    pub fn together(&self, flows: &[&str], measure: Measure) -> Option<Spread> {
        let flows: Vec<_> = flows.iter().filter_map(|name| self.flow(name)).collect();
        let of_run = |run: usize| {
            let figures = flows
                .iter()
                .filter_map(|flow| measure.of(flow.runs.get(run)?));
            figures.reduce(|a, b| if measure.is_time() { a.max(b) } else { a + b })
        };
        Spread::of((0..self.result.runs.len()).filter_map(of_run))
    }

    pub fn flow(&self, name: &str) -> Option<&FlowSummary<'a>> {
        self.places.get(name).map(|&place| &self.flows[place])
    }

    /// The flows that the layout's own definitions refuse, each with the reason code.
    pub fn blocked(&self) -> impl Iterator<Item = (&'a str, u16)> {
        self.flows
            .iter()
            .filter_map(|flow| Some((flow.name, flow.runs.iter().find_map(|run| run.blocked_by)?)))
    }

    /// Whether this is the head of a chain, of which a blocked flow let none complete.
    pub fn never_answers(&self, flow: &FlowSummary) -> bool {
        let is_stuck = |run: &&FlowResult| run.end_to_end_s.is_some_and(|times| !times.is_taken());
        let has_load = |run: &&FlowResult| run.put_s.is_taken() || run.blocked_by.is_some();
        self.blocked().next().is_some()
            && flow.runs.iter().all(|run| is_stuck(run) && has_load(run))
    }

    /// Each recovery with its like in the other runs: the same structures, for the same time round. The longest
    /// come first, and no list is empty.
    pub fn recoveries(&self) -> Vec<Vec<&'a RecoveryResult>> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for run in &self.result.runs {
            let mut rounds = BTreeMap::<_, usize>::new();
            for recovery in &run.recoveries {
                let round = rounds.entry(&recovery.structures).or_default();
                *round += 1;
                alike
                    .entry((&recovery.structures, *round))
                    .or_default()
                    .push(recovery);
            }
        }
        let mut recoveries: Vec<_> = alike.into_values().collect();
        recoveries.sort_by(|a, b| b[0].seconds.total_cmp(&a[0].seconds));
        recoveries
    }
}

impl FlowSummary<'_> {
    pub fn spread(&self, measure: Measure) -> Option<Spread> {
        Spread::of(self.runs.iter().filter_map(|flow| measure.of(flow)))
    }

    /// Whether the figure leaves out part of an outage, because the load had stopped by then.
    pub fn is_cut_short(&self, measure: Measure) -> bool {
        matches!(
            measure,
            Measure::Dropped | Measure::Rejected | Measure::Latency | Measure::EndToEnd
        ) && self.runs.iter().any(|flow| flow.outage_outlasted_load)
    }

    /// The most in any run.
    pub fn worst(&self, measure: Measure) -> f64 {
        self.spread(measure).map_or(0.0, |spread| spread.most)
    }

    pub fn modelled_outage(&self) -> Option<[f64; 2]> {
        median_range(self.runs.iter().filter_map(|flow| flow.outage_range_s))
    }
}

/// The first layout's flows, each with its median outage in every layout.
pub(super) fn flow_outages<'a>(layouts: &[LayoutSummary<'a>]) -> Vec<FlowOutages<'a>> {
    let outage =
        |layout: &LayoutSummary, name| Some(layout.flow(name)?.spread(Measure::Outage)?.median);
    let flows = layouts.first().into_iter().flat_map(|layout| &layout.flows);
    let described = flows.map(|flow| FlowOutages {
        name: flow.name,
        application: &flow.runs[0].application,
        queue: &flow.runs[0].queue,
        persistent: flow.persistent,
        weight: flow.runs[0].put as f64 + flow.runs[0].dropped as f64,
        outages: layouts
            .iter()
            .map(|layout| outage(layout, flow.name).unwrap_or(0.0))
            .collect(),
    });
    described.collect()
}

/// The total of `figure` over a run's recoveries of `structure`, if there were any.
pub(super) fn recovery_total(
    run: &RunResult,
    structure: &str,
    figure: fn(&RecoveryResult) -> f64,
) -> Option<f64> {
    let own = run
        .recoveries
        .iter()
        .filter(|recovery| recovery.structures.iter().any(|name| name == structure));
    own.map(figure).reduce(|total, next| total + next)
}

/// The median of each end.
pub(super) fn median_range(ranges: impl Iterator<Item = [f64; 2]> + Clone) -> Option<[f64; 2]> {
    let end =
        |end: usize| Spread::of(ranges.clone().map(|range| range[end])).map(|spread| spread.median);
    Some([end(0)?, end(1)?])
}
