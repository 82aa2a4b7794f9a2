//! Stretches of time on the clock of the records' own `Date` and `Time`.

/// Intervals are given in whole seconds, so those that follow one another miss by up to this.
pub(crate) const SLACK_MS: i64 = 2000;

/// In milliseconds from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval {
    pub start: i64,
    pub end: i64,
}

/// The time that some data covers, in order. Its gaps are missing data, not silence.
#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage(Vec<Interval>);

impl Interval {
    pub fn ending(end_s: f64, length_s: f64) -> Self {
        let end = (end_s * 1e3).round() as i64;
        Self {
            start: end - (length_s.min(1e9) * 1e3).round() as i64,
            end,
        }
    }

    pub fn length_ms(self) -> i64 {
        self.end - self.start
    }

    pub fn seconds(self) -> f64 {
        self.length_ms() as f64 / 1e3
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    pub fn overlap_s(self, other: Self) -> f64 {
        (self.end.min(other.end) - self.start.max(other.start)).max(0) as f64 / 1e3
    }
}

impl Coverage {
    pub fn of(intervals: impl IntoIterator<Item = Interval>) -> Self {
        let mut coverage = Self::default();
        for interval in intervals {
            coverage.add(interval);
        }
        coverage
    }

    pub fn add(&mut self, interval: Interval) {
        self.add_bridging(interval, SLACK_MS);
    }

    /// Also covers the time to any neighbour that is within `slack_ms`.
    pub(super) fn add_bridging(&mut self, interval: Interval, slack_ms: i64) {
        let first = self
            .0
            .partition_point(|own| own.end + slack_ms < interval.start);
        let after = self
            .0
            .partition_point(|own| own.start <= interval.end + slack_ms);
        let joined = self.0[first..after]
            .iter()
            .copied()
            .fold(interval, Interval::hull);
        if after == first + 1 {
            self.0[first] = joined;
        } else {
            self.0.splice(first..after, [joined]);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, interval: Interval) -> bool {
        let place = self.0.partition_point(|own| own.end < interval.end);
        self.0
            .get(place)
            .is_some_and(|own| own.start <= interval.start)
    }

    pub fn intervals(&self) -> impl Iterator<Item = Interval> {
        self.0.iter().copied()
    }

    pub fn hull(&self) -> Option<Interval> {
        Some(self.0.first()?.hull(*self.0.last()?))
    }

    pub fn seconds(&self) -> f64 {
        self.intervals().map(Interval::seconds).sum()
    }

    pub fn seconds_in(&self, window: Interval) -> f64 {
        self.parts_in(window).map(Interval::seconds).sum()
    }

    /// The parts of `window` that it covers.
    pub fn parts_in(&self, window: Interval) -> impl Iterator<Item = Interval> {
        let later = &self.0[self.0.partition_point(|own| own.end <= window.start)..];
        let overlapping = later.iter().take_while(move |own| own.start < window.end);
        overlapping.map(move |own| Interval {
            start: own.start.max(window.start),
            end: own.end.min(window.end),
        })
    }

    /// The parts of `window` that it does not cover, other than slivers.
    pub fn gaps_in(&self, window: Interval) -> Vec<Interval> {
        let mut gaps = Vec::new();
        let mut start = window.start;
        for part in self.parts_in(window) {
            gaps.push(Interval {
                start,
                end: part.start,
            });
            start = part.end;
        }
        gaps.push(Interval {
            start,
            end: window.end,
        });
        gaps.retain(|gap| gap.length_ms() > SLACK_MS);
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(start: i64, end: i64) -> Interval {
        Interval {
            start: start * 1000,
            end: end * 1000,
        }
    }

    #[test]
    fn intervals_join_in_any_order_and_leave_their_gaps() {
        let coverage = Coverage::of([
            seconds(200, 300),
            seconds(0, 99),
            seconds(400, 500),
            seconds(100, 200),
        ]);
        assert_eq!(
            coverage.intervals().collect::<Vec<_>>(),
            [seconds(0, 300), seconds(400, 500)]
        );
        assert_eq!(
            coverage.gaps_in(seconds(250, 600)),
            [seconds(300, 400), seconds(500, 600)]
        );
        assert!(coverage.contains(seconds(100, 300)));
        assert!(!coverage.contains(seconds(250, 450)));
    }
}
