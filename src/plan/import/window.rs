//! The stretch of time that gives the rates. What an interval counted is taken to be spread evenly over it, so
//! members and tasks need not keep the same intervals.

use crate::formats::smf::{Interval, Timeline};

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

/// For each interval that meets `window`, what to multiply its counts by so that they add up to a rate a second.
/// `covered_s` is how much of the window this member's data covers.
pub(super) fn weights<T>(timeline: &Timeline<T>, window: Interval, covered_s: f64) -> impl Iterator<Item = (&T, f64)> {
    let shares = timeline
        .iter()
        .map(move |(interval, counts)| (counts, interval.overlap_s(window) / interval.seconds() / covered_s));
    shares.filter(|(_, weight)| weight.is_normal())
}

/// For statistics, whose intervals follow one another. Gaps are missing data, not silence.
pub(super) fn covered_s<T>(timeline: &Timeline<T>, window: Interval) -> f64 {
    timeline.keys().map(|interval| interval.overlap_s(window)).sum()
}
