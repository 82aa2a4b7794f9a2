//! The stretch of time that gives the rates. What an interval counted is taken to be spread evenly over it, so
//! members and tasks need not keep the same intervals.

use crate::formats::smf::Interval;

/// Intervals are given in whole seconds, so those that follow one another miss by up to this.
const SLACK_MS: i64 = 2000;

/// The time that some data covers, in order. Its gaps are missing data, not silence.
pub(super) struct Coverage(Vec<Interval>);

/// The window with the most, as long as the interval that a typical message was counted in. `None` if all is zero.
pub(super) fn peak(mut counts: Vec<(Interval, f64)>) -> Option<Interval> {
    counts.retain(|&(interval, count)| count > 0.0 && interval.end > interval.start);
    counts.sort_by_key(|(interval, _)| interval.end - interval.start);
    let mut half = counts.iter().map(|(_, count)| count).sum::<f64>() / 2.0;
    let (typical, _) = counts.iter().find(|(_, count)| {
        half -= count;
        half <= 0.0
    })?;
    let (length, total) = (typical.end - typical.start, RunningTotal::of(&counts));
    let windows = counts.iter().map(|(interval, _)| Interval { start: interval.end - length, end: interval.end });
    // Rounding must not let a window that straddles two equal intervals win.
    windows.max_by_key(|window| (((total.at(window.end) - total.at(window.start)) * 1e3).round() as i64, -window.end))
}

/// At each moment that the rate changes: the total until then, and the rate from then on.
struct RunningTotal(Vec<(i64, f64, f64)>);

impl RunningTotal {
    fn of(counts: &[(Interval, f64)]) -> Self {
        let edges = |&(Interval { start, end }, count): &(Interval, f64)| {
            let rate = count / (end - start) as f64;
            [(start, rate), (end, -rate)]
        };
        let mut changes: Vec<_> = counts.iter().flat_map(edges).collect();
        changes.sort_by_key(|&(moment, _)| moment);
        let mut last = (0, 0.0, 0.0);
        let advance = |(moment, change): (i64, f64)| {
            last = (moment, last.1 + last.2 * (moment - last.0) as f64, last.2 + change);
            last
        };
        Self(changes.into_iter().map(advance).collect())
    }

    fn at(&self, moment: i64) -> f64 {
        let passed = &self.0[..self.0.partition_point(|&(changed, ..)| changed <= moment)];
        passed.last().map_or(0.0, |&(changed, total, rate)| total + rate * (moment - changed) as f64)
    }
}

/// What to multiply an interval's counts by for their part of a rate a second. `covered_s` is the whole group's: each
/// member's own would add up rates that never ran at once.
pub(super) fn weight(interval: Interval, window: Interval, covered_s: f64) -> Option<f64> {
    Some(interval.overlap_s(window) / interval.seconds() / covered_s).filter(|weight| weight.is_normal())
}

impl Coverage {
    pub fn of(intervals: impl IntoIterator<Item = Interval>) -> Self {
        let mut intervals: Vec<_> = intervals.into_iter().collect();
        intervals.sort_unstable();
        intervals.dedup_by(|next, last| {
            let follows = next.start <= last.end + SLACK_MS;
            if follows {
                *last = last.hull(*next);
            }
            follows
        });
        Self(intervals)
    }

    pub fn intervals(&self) -> impl Iterator<Item = Interval> {
        self.0.iter().copied()
    }

    pub fn hull(&self) -> Option<Interval> {
        self.intervals().reduce(Interval::hull)
    }

    pub fn seconds(&self) -> f64 {
        self.intervals().map(Interval::seconds).sum()
    }

    pub fn seconds_in(&self, window: Interval) -> f64 {
        self.intervals().map(|interval| interval.overlap_s(window)).sum()
    }

    /// The parts of `interval` that it does not cover, other than slivers.
    pub fn gaps_in(&self, interval: Interval) -> Vec<Interval> {
        let later = &self.0[self.0.partition_point(|own| own.end <= interval.start)..];
        let (mut gaps, mut start) = (Vec::new(), interval.start);
        for own in later.iter().take_while(|own| own.start < interval.end) {
            gaps.push(Interval { start, end: own.start });
            start = own.end;
        }
        gaps.push(Interval { start, end: interval.end });
        gaps.retain(|gap| gap.end - gap.start > SLACK_MS);
        gaps
    }
}
