//! What a group counts for those who monitor it.

use std::time::Duration;

use crate::model::time::Time;

/// A queue's calls since its statistics were last taken, as RESET QSTATS counts them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    pub puts: u64,
    pub gets: u64,
    pub highest_depth: u64,
    pub last_put: Option<Time>,
    pub last_get: Option<Time>,
}

/// From the append of each logged commit until it took effect.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CommitTimes {
    /// Each bucket holds times up to twice as long as the one before. The last has no bound.
    buckets: [u64; 18],
    total_nanos: u64,
}

impl Activity {
    /// Itself, on a queue that is now `depth` deep. Its counts then start afresh.
    pub(super) fn take(&mut self, depth: u64) -> Self {
        let mut taken = *self;
        taken.highest_depth = taken.highest_depth.max(depth);
        self.puts = 0;
        self.gets = 0;
        self.highest_depth = depth;
        taken
    }

    #[inline]
    pub(super) fn count_put(&mut self, now: Time, depth: u64) {
        self.puts += 1;
        self.last_put = Some(now);
        self.highest_depth = self.highest_depth.max(depth);
    }

    #[inline]
    pub(super) fn count_get(&mut self, now: Time) {
        self.gets += 1;
        self.last_get = Some(now);
    }
}

impl CommitTimes {
    const FIRST_BOUND_NANOS: u64 = 62_500;

    #[inline]
    pub fn record(&mut self, nanos: u64) {
        let multiple = nanos.div_ceil(Self::FIRST_BOUND_NANOS);
        let bucket = multiple.next_power_of_two().ilog2() as usize;
        self.buckets[bucket.min(self.buckets.len() - 1)] += 1;
        self.total_nanos += nanos;
    }

    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.total_nanos)
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// Each bound, and how many commits took no longer.
    pub fn cumulative(&self) -> impl Iterator<Item = (Duration, u64)> {
        (0..self.buckets.len() - 1).map(|place| {
            (
                Duration::from_nanos(Self::FIRST_BOUND_NANOS << place),
                self.buckets[..=place].iter().sum(),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_counts_under_every_bound_that_it_does_not_exceed() {
        let mut times = CommitTimes::default();
        for micros in [0, 125, 126, 1000, 60_000_000] {
            times.record(micros * 1000);
        }
        let counts: Vec<_> = times
            .cumulative()
            .map(|(bound, count)| (bound.as_micros(), count))
            .collect();
        assert_eq!(
            counts[..5],
            [(62, 1), (125, 2), (250, 3), (500, 3), (1000, 4)]
        );
        assert_eq!((counts.last(), times.count()), (Some(&(4_096_000, 4)), 5));
    }
}
