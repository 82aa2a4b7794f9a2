//! The group's traffic, with each message counted once. QQST and WQ count the same ones, but either may be off for a
//! member, a queue or a time.

use super::ImportError;
use crate::{
    formats::smf::{Count, Member, Source, Statistics, Traffic},
    model::layout::Layout,
};

pub(super) struct GroupCounts<'a> {
    statistics: &'a Statistics,
    members: &'a [&'a Member],
    /// For each member of the statistics, its place in the group.
    places: Vec<Option<usize>>,
    /// For each queue, the persistent share of puts whose row does not say.
    persistent_shares: Vec<f64>,
}

impl<'a> GroupCounts<'a> {
    pub fn new(statistics: &'a Statistics, members: &'a [&'a Member], layout: &Layout) -> Self {
        let place = |member: &Member| members.iter().position(|own| std::ptr::eq(*own, member));
        let mut known = vec![Traffic::default(); statistics.queues.len()];
        for (&(queue, _), usage) in members.iter().flat_map(|member| &member.queues) {
            known[queue].add(
                &Traffic {
                    puts: usage.known_puts,
                    ..Traffic::default()
                },
                1.0,
            );
        }
        let share = |(name, known): (&String, Traffic)| {
            known
                .persistent_share()
                .unwrap_or_else(|| f64::from(is_persistent_by_default(layout, name)))
        };
        Self {
            statistics,
            members,
            places: statistics.members.iter().map(place).collect(),
            persistent_shares: statistics.queues.iter().zip(known).map(share).collect(),
        }
    }

    pub fn statistics(&self) -> &'a Statistics {
        self.statistics
    }

    pub fn members(&self) -> &'a [&'a Member] {
        self.members
    }

    /// WQ rows have no interval of their own, so without WTAS their time is unknown.
    pub fn is_timed(&self, count: &Count) -> bool {
        count.source == Source::Statistics || self.members[count.member].task_span.is_some()
    }

    /// Shows `visit` every count. Its `member` is a place in the group.
    pub fn replay(&self, mut visit: impl FnMut(&Count)) -> Result<(), ImportError> {
        let replayed = self.statistics.counts.replay(|mut count| {
            let Some(place) = self.places[count.member] else {
                return;
            };
            count.member = place;
            if count.traffic.lacks_persistence {
                let share = self.persistent_shares[count.queue];
                let split = |[all, _]: [f64; 2]| [all * (1.0 - share), all * share];
                count.traffic.puts = split(count.traffic.puts);
                count.traffic.bytes = split(count.traffic.bytes);
            }
            match count.source {
                Source::Statistics => visit(&count),
                Source::Accounting => self.visit_uncounted(&count, &mut visit),
            }
        });
        replayed.map_err(ImportError::TemporaryFile)
    }

    /// The parts of a WQ row for which QQST has no count.
    fn visit_uncounted(&self, count: &Count, visit: &mut impl FnMut(&Count)) {
        let usage = self.members[count.member]
            .queues
            .get(&(count.queue, count.is_shared));
        let Some(usage) = usage.filter(|usage| !usage.counted.is_empty()) else {
            return visit(count);
        };
        if !self.is_timed(count) {
            return;
        }
        for gap in usage.counted.gaps_in(count.interval) {
            let mut traffic = Traffic {
                high_water: count.traffic.high_water,
                ..Traffic::default()
            };
            traffic.add(&count.traffic, gap.seconds() / count.interval.seconds());
            visit(&Count {
                interval: gap,
                traffic,
                ..*count
            });
        }
    }
}

/// A queue that nothing defines is taken to carry the costlier kind.
fn is_persistent_by_default(layout: &Layout, name: &str) -> bool {
    let may_be = layout
        .structure_of(name)
        .is_none_or(|(_, structure)| structure.recover);
    may_be && layout.queues.get(name).is_none_or(|queue| queue.defpsist)
}
