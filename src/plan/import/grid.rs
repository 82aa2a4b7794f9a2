//! A stretch of time cut into steps. What an interval counted is taken to be spread evenly over it, so members and
//! tasks need not keep the same intervals.

use std::ops::Range;

use super::clock::{DAY_MS, MINUTE_MS};
use crate::formats::smf::{Coverage, Interval, SLACK_MS};

/// The last step may be short.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    span: Interval,
    step_ms: i64,
}

impl Grid {
    pub fn new(span: Interval, step_ms: i64) -> Self {
        Self {
            span,
            step_ms: step_ms.clamp(1, span.length_ms().max(1)),
        }
    }

    /// With steps of as few of its own as bring their number down to `most`, and that divide a day if some can.
    pub fn with_at_most(self, most: usize) -> Self {
        let least = self.steps().div_ceil(most.max(1)) as i64;
        let divides_a_day = |factor: &i64| DAY_MS % (self.step_ms * factor) == 0;
        let factor = (least..2 * least).find(divides_a_day).unwrap_or(least);
        Self::new(self.span, self.step_ms * factor)
    }

    pub fn span(self) -> Interval {
        self.span
    }

    pub fn step_ms(self) -> i64 {
        self.step_ms
    }

    pub fn steps(self) -> usize {
        (self.span.length_ms().max(1).unsigned_abs()).div_ceil(self.step_ms.unsigned_abs()) as usize
    }

    /// When a step starts, or the last one ends.
    pub fn boundary(self, step: usize) -> i64 {
        self.span
            .end
            .min(self.span.start + step as i64 * self.step_ms)
    }

    pub fn interval(self, step: usize) -> Interval {
        Interval {
            start: self.boundary(step),
            end: self.boundary(step + 1),
        }
    }

    pub fn seconds(self, step: usize) -> f64 {
        self.interval(step).seconds()
    }

    /// The step that holds an instant, or the nearest.
    pub fn step_at(self, instant: i64) -> usize {
        (((instant - self.span.start) / self.step_ms).max(0) as usize).min(self.steps() - 1)
    }

    /// A record that is written a moment off a boundary is meant for it.
    pub fn snap(self, instant: i64) -> i64 {
        let step = self.interval(self.step_at(instant));
        let is_near =
            |boundary: &i64| self.step_ms >= MINUTE_MS && (boundary - instant).abs() <= SLACK_MS;
        [step.start, step.end]
            .into_iter()
            .find(is_near)
            .unwrap_or(instant)
    }

    /// Each step that an interval touches, with its share of the interval.
    pub fn shares(self, interval: Interval) -> impl Iterator<Item = (usize, f64)> {
        let snapped = Interval {
            start: self.snap(interval.start),
            end: self.snap(interval.end),
        };
        let interval = if snapped.length_ms() > 0 {
            snapped
        } else {
            interval
        };
        let share = move |step| {
            (
                step,
                interval.overlap_s(self.interval(step)) / interval.seconds(),
            )
        };
        self.touched_by(interval)
            .map(share)
            .filter(|&(_, share)| share > 0.0)
    }

    fn touched_by(self, interval: Interval) -> Range<usize> {
        self.step_at(interval.start)..self.step_at(interval.end) + 1
    }

    /// The seconds of each step that have data.
    pub fn covered_seconds(self, coverage: &Coverage) -> Vec<f64> {
        let snap = |interval: Interval| Interval {
            start: self.snap(interval.start),
            end: self.snap(interval.end),
        };
        let snapped = Coverage::of(coverage.intervals().map(snap));
        (0..self.steps())
            .map(|step| snapped.seconds_in(self.interval(step)))
            .collect()
    }

    /// A rate from less than half of a step is not trusted for the rest.
    pub fn is_known(self, step: usize, covered_s: &[f64]) -> bool {
        covered_s[step] * 2.0 >= self.seconds(step)
    }

    /// Amounts as rates a second. Time with no data has the rate of the steps on either side.
    pub fn rates(self, amounts: &[f64], covered_s: &[f64]) -> Vec<f64> {
        let known = |step: usize| {
            self.is_known(step, covered_s)
                .then(|| amounts[step] / covered_s[step])
        };
        let mean = amounts.iter().sum::<f64>() / covered_s.iter().sum::<f64>().max(1.0);
        let usual = interpolated(&(0..self.steps()).map(known).collect::<Vec<_>>(), mean);
        let rate = |step: usize| {
            let missing_s = (self.seconds(step) - covered_s[step]).max(0.0);
            (amounts[step] + usual[step] * missing_s) / self.seconds(step)
        };
        (0..self.steps()).map(rate).collect()
    }
}

/// With unknown values on a line between their known neighbours. If none is known, all are `otherwise`.
pub(super) fn interpolated(values: &[Option<f64>], otherwise: f64) -> Vec<f64> {
    let mut filled = Vec::with_capacity(values.len());
    for (place, value) in values.iter().enumerate() {
        let Some(value) = *value else { continue };
        let before = filled.last().copied().unwrap_or(value);
        let distance = place + 1 - filled.len();
        filled.extend(
            (1..distance).map(|along| before + (value - before) * along as f64 / distance as f64),
        );
        filled.push(value);
    }
    filled.resize(values.len(), filled.last().copied().unwrap_or(otherwise));
    filled
}

pub(super) fn weighted_mean(values: &[f64], weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    let sum: f64 = values
        .iter()
        .zip(weights)
        .map(|(value, weight)| value * weight)
        .sum();
    if total > 0.0 { sum / total } else { 0.0 }
}

/// 0 if there are none.
pub(super) fn highest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}
