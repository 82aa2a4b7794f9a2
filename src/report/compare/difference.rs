//! One figure of one flow in two layouts: whether it really differs, and how to say so.

use super::summary::{FlowSummary, Measure};
use crate::{
    experiment::results::Clock,
    report::figures::{self, Spread, ratio},
};

/// The ratio that a difference must reach to be real. A single measured run has no spread to warn of noise.
pub(super) const MODELLED_MARGIN: f64 = 1.1;
const MEASURED_MARGIN: f64 = 1.25;
const SINGLE_RUN_MARGIN: f64 = 1.5;
/// The scheduler alone moves a measured time by this much.
const MEASURED_NOISE_S: f64 = 100e-6;
/// A few messages are always on their way when the load stops.
const WAITING_NOISE: f64 = 100.0;
/// A failure catches a few messages in flight, and how many is chance.
const COUNT_NOISE: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Better,
    Same,
    Worse,
}

/// One figure of one flow, in the first layout and in a later one.
pub(super) struct Difference<'a> {
    pub measure: Measure,
    pub flows: [&'a FlowSummary<'a>; 2],
    before: Spread,
    after: Spread,
    pub verdict: Verdict,
    /// The medians are far enough apart, but the runs overlap.
    is_within_spread: bool,
}

pub(super) fn noun(measure: Measure) -> &'static str {
    match measure {
        Measure::Outage => "outage",
        Measure::Lost => "lost messages",
        Measure::Dropped => "dropped puts",
        Measure::Expired => "expired messages",
        Measure::Poisoned => "poisoned messages",
        Measure::Unanswered => "broken chains",
        Measure::Waiting => "unserved messages",
        Measure::Rejected => "rejected puts",
        Measure::Restored => "restored messages",
        Measure::Latency => "p99 latency",
        Measure::EndToEnd => "p99 end-to-end time",
    }
}

impl<'a> Difference<'a> {
    /// `None` if either layout lacks the figure, or has only part of it, or it is zero in both.
    pub fn judge(measure: Measure, flows: [&'a FlowSummary<'a>; 2], clock: Clock) -> Option<Self> {
        if flows.iter().any(|flow| flow.is_cut_short(measure)) {
            return None;
        }
        // The messages that would have waited longest are not among the times of a layout that dropped them.
        let drops = flows.map(|flow| flow.worst(Measure::Dropped) > 0.0);
        if matches!(measure, Measure::Latency | Measure::EndToEnd) && drops.contains(&true) {
            return None;
        }
        // Every refusal of such a flow is a dropped put, and is counted as that.
        let is_all_dropped =
            |flow: &&FlowSummary| flow.worst(Measure::Dropped) >= flow.worst(Measure::Rejected);
        if measure == Measure::Rejected && flows.iter().all(is_all_dropped) {
            return None;
        }
        let before = flows[0].spread(measure)?;
        let after = flows[1].spread(measure)?;
        let is_percentile = matches!(measure, Measure::Latency | Measure::EndToEnd);
        let (margin, noise) = match clock {
            Clock::Modelled if is_percentile && flows.iter().any(|flow| flow.has_few_samples) => {
                (SINGLE_RUN_MARGIN, 0.0)
            }
            Clock::Modelled => (MODELLED_MARGIN, 0.0),
            Clock::Measured if flows.iter().any(|flow| flow.runs.len() == 1) => {
                (SINGLE_RUN_MARGIN, MEASURED_NOISE_S)
            }
            Clock::Measured => (MEASURED_MARGIN, MEASURED_NOISE_S),
        };
        let noise = match measure {
            Measure::Waiting => WAITING_NOISE,
            _ if measure.is_time() => noise,
            Measure::Lost if flows.iter().any(|flow| flow.persistent) => 0.0,
            // Losing none is a different thing from losing few.
            Measure::Lost | Measure::Unanswered if before.median.min(after.median) == 0.0 => 0.0,
            _ => COUNT_NOISE,
        };
        let is_apart = ratio(before.median, after.median) >= margin
            && (before.median - after.median).abs() > noise;
        let verdict = match (
            is_apart && !before.overlaps(after),
            after.median < before.median,
        ) {
            (false, _) => Verdict::Same,
            (true, true) => Verdict::Better,
            (true, false) => Verdict::Worse,
        };
        let is_within_spread = is_apart && verdict == Verdict::Same;
        let is_news = if measure == Measure::Waiting {
            verdict != Verdict::Same
        } else {
            before.most > 0.0 || after.most > 0.0
        };
        is_news.then_some(Self {
            measure,
            flows,
            before,
            after,
            verdict,
            is_within_spread,
        })
    }

    pub fn gap(&self) -> f64 {
        if self.before.median == self.after.median {
            0.0
        } else {
            (self.before.median - self.after.median).abs()
        }
    }

    /// The sentence for `names`, which are this flow's and those of the flows that read the same.
    pub fn sentence(&self, names: &str) -> String {
        let [before, after] = [self.before.median, self.after.median].map(self.measure.show());
        let subject = format!("{} of {names}", noun(self.measure));
        match (
            self.verdict,
            self.before.median.is_infinite(),
            self.after.median.is_infinite(),
        ) {
            (_, true, true) => format!("{names} never came back in either"),
            (Verdict::Same, ..) if before == after => format!("{subject} ({after})"),
            (Verdict::Same, ..) => {
                let reason = if self.is_within_spread {
                    ", but the runs overlap"
                } else {
                    ""
                };
                format!("{subject} ({before}, then {after}{reason})")
            }
            (_, true, _) => format!("{names} came back after {after}, where before it never did"),
            (_, _, true) => {
                format!("{names} never came back, where before its outage was {before}")
            }
            (Verdict::Better, ..) => {
                format!("{subject} fell from {before} to {after}{}", self.factor())
            }
            (Verdict::Worse, ..) => {
                format!("{subject} rose from {before} to {after}{}", self.factor())
            }
        }
    }

    fn factor(&self) -> String {
        let slow_end = ratio(self.before.median, self.after.median);
        if slow_end.is_infinite() {
            return String::new();
        }
        let direction = match (self.measure.is_time(), self.verdict) {
            (true, Verdict::Better) => "shorter",
            (true, _) => "longer",
            (false, Verdict::Better) => "fewer",
            (false, _) => "as many",
        };
        format!(
            ", {} times {direction}{}",
            figures::factor(slow_end),
            self.at_fast_end(slow_end).unwrap_or_default()
        )
    }

    /// How a modelled outage compares at the other end of its range, if that tells another story.
    fn at_fast_end(&self, slow_end: f64) -> Option<String> {
        let fast = |side: usize, spread: Spread| {
            self.flows[side]
                .modelled_outage()
                .map_or(spread.median, |[low, _]| low)
        };
        let before = fast(0, self.before);
        let after = fast(1, self.after);
        let fast_end = ratio(before, after);
        if self.measure != Measure::Outage || fast_end.is_infinite() {
            None
        } else if fast_end < MODELLED_MARGIN
            || (after < before) != (self.verdict == Verdict::Better)
        {
            Some(" (but not with the logs read in parallel)".to_owned())
        } else {
            let differs = figures::factor(fast_end) != figures::factor(slow_end);
            differs.then(|| {
                format!(
                    " ({} times with the logs read in parallel)",
                    figures::factor(fast_end)
                )
            })
        }
    }
}
