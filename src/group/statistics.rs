//! What a group counts for those who monitor it.
#![cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the server reads them"))]

use std::{sync::Arc, time::Duration};

use super::Group;
use crate::{log::error::StorageError, model::time::Time};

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
    pub total: Duration,
}

impl Activity {
    #[inline]
    pub(super) fn count_put(&mut self, now: Time, depth: u64) {
        (self.puts, self.last_put, self.highest_depth) = (self.puts + 1, Some(now), self.highest_depth.max(depth));
    }

    #[inline]
    pub(super) fn count_get(&mut self, now: Time) {
        (self.gets, self.last_get) = (self.gets + 1, Some(now));
    }
}

impl CommitTimes {
    const FIRST_BOUND_NANOS: u64 = 62_500;

    #[inline]
    pub(super) fn record(&mut self, time: Duration) {
        let multiple = (time.as_nanos() as u64).div_ceil(Self::FIRST_BOUND_NANOS);
        self.buckets[(multiple.next_power_of_two().ilog2() as usize).min(self.buckets.len() - 1)] += 1;
        self.total += time;
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// Each bound, and how many commits took no longer.
    pub fn cumulative(&self) -> impl Iterator<Item = (Duration, u64)> {
        (0..self.buckets.len() - 1)
            .map(|place| (Duration::from_nanos(Self::FIRST_BOUND_NANOS << place), self.buckets[..=place].iter().sum()))
    }
}

impl Group {
    /// A queue's activity, whose counts then start afresh.
    pub(crate) fn take_activity(&self, queue: &str) -> Activity {
        let mut state = self.shared().lock();
        let Ok(index) = state.resolve(queue) else { return Activity::default() };
        let queue = &mut state.queues[index];
        let (taken, depth) = (queue.activity, queue.list.depth());
        queue.activity = Activity { puts: 0, gets: 0, highest_depth: depth, ..taken };
        Activity { highest_depth: taken.highest_depth.max(depth), ..taken }
    }

    pub(crate) fn commit_times(&self) -> CommitTimes {
        self.shared().lock().commit_times
    }

    /// What a backup of every structure would copy.
    pub(crate) fn persistent_bytes(&self) -> u64 {
        let state = self.shared().lock();
        state.structures.iter().map(|(_, structure)| structure.space.used.persistent_bytes).sum()
    }

    /// When a queue's oldest message was put. It may read the disk.
    pub(crate) fn oldest_put(&self, queue: &str) -> Option<Time> {
        let content = {
            let state = self.shared().lock();
            state.queues[state.resolve(queue).ok()?].list.oldest()?.content.clone()
        };
        content.load().ok().map(|envelope| envelope.put_at)
    }

    /// What a recovery of the structure would read now, its backup included. It waits for writes under way.
    pub(crate) fn bytes_to_replay(&self, structure: &str) -> Result<u64, StorageError> {
        let (store, catalogue) = {
            let state = self.shared().lock();
            (Arc::clone(&state.store), Arc::clone(&state.catalogue))
        };
        let Some(lineage) = catalogue.structures.get(structure) else { return Ok(0) };
        store.logs.iter().try_fold(0, |total, log| {
            Ok(total
                + log.extents_from(lineage.replay_from)?.iter().map(|extent| u64::from(extent.length)).sum::<u64>())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_counts_under_every_bound_that_it_does_not_exceed() {
        let mut times = CommitTimes::default();
        [0, 125, 126, 1000, 60_000_000].into_iter().for_each(|micros| times.record(Duration::from_micros(micros)));
        let counts: Vec<_> = times.cumulative().map(|(bound, count)| (bound.as_micros(), count)).collect();
        assert_eq!(counts[..5], [(62, 1), (125, 2), (250, 3), (500, 3), (1000, 4)]);
        assert_eq!((counts.last(), times.count()), (Some(&(4_096_000, 4)), 5));
    }
}

#[cfg(feature = "server")]
impl Group {
    /// Blocks, to ask the disk. Another program may have filled it since the last write.
    pub(crate) fn disk_has_room(&self) -> bool {
        self.shared().measure_disk();
        self.shared().lock().has_room_on_disk(0)
    }

    /// Whether a member is down because it could not write its log.
    pub(crate) fn has_failed_log(&self) -> bool {
        self.shared().lock().members.iter().any(|member| member.log_failed)
    }
}
