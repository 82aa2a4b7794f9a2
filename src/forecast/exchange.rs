//! What the engine does to a forecast's messages: it takes them over, hands them back, loses them and restores them.

use super::{
    backlog::{Amount, Cohort},
    classes::{ClassKey, Stage},
    given::Given,
    messages::{Messages, Single},
    pace::NO_TIME_S,
    space::{Occupancy, amount_of},
};
use crate::{
    facility::Usage,
    model::{conditions::Conditions, cost::LogVolume},
};

/// The messages that the engine hands back become this many cohorts of each class, at most.
const COHORTS_HANDED_BACK: usize = 64;

/// What the forecast asks of the engine that runs beside it, and tells it.
pub(crate) trait Engine {
    /// The engine's own messages that a backup of the structure would copy, with its replay point at that time.
    fn to_back_up(&self, structure: usize, time: f64) -> LogVolume;

    /// The servers of the flow's queue have found it empty, with no producer behind.
    fn found_empty(&self, flow: usize, at: f64);
}

pub(super) fn amount_used(usage: &Usage) -> Amount {
    Amount {
        messages: usage.room.entries as f64,
        elements: usage.room.elements as f64,
        data_set_bytes: usage.data_set_bytes.iter().sum::<u64>() as f64,
        ..Amount::default()
    }
}

pub(super) fn hand_over(
    given: &Given,
    messages: &mut Messages,
    queue: usize,
) -> Vec<(Single, u8, f64)> {
    let mut singles = Vec::new();
    for &place in &given.classes.queues()[queue].classes {
        let class = &given.classes.all()[place];
        if class.key.stage == Stage::Fresh {
            let taken = messages.take_singles(place, class.key);
            singles.extend(
                taken
                    .into_iter()
                    .map(|single| (single, class.level, class.lifetime)),
            );
        }
    }
    singles.sort_by(|a, b| a.0.stamp.put.total_cmp(&b.0.stamp.put));
    singles
}

pub(super) fn take_back(
    given: &Given,
    messages: &mut Messages,
    structures: &[Occupancy],
    singles: Vec<Single>,
) {
    let classes = &given.classes;
    let place_of = |key: ClassKey| {
        classes
            .find(key)
            .or_else(|| {
                classes.find(ClassKey {
                    stage: Stage::Fresh,
                    ..key
                })
            })
            .unwrap_or(key.flow)
    };
    let mut placed: Vec<_> = singles
        .into_iter()
        .map(|single| (place_of(single.key), single))
        .collect();
    placed.sort_by_key(|&(place, _)| place);
    for alike in placed.chunk_by(|a, b| a.0 == b.0) {
        let class = &classes.all()[alike[0].0];
        let mut earliest = f64::MIN;
        for part in alike.chunks(alike.len().div_ceil(COHORTS_HANDED_BACK)) {
            let Single {
                longest_kept,
                is_restored,
                ..
            } = part[part.len() / 2].1;
            let mixture = given.plan.flows[class.key.flow].size.0.iter();
            let mixture = mixture.map(|&(length, share)| (length + class.extra_bytes, share));
            let each = amount_of(
                mixture,
                longest_kept,
                structures[class.structure].definition(),
                &given.costs,
            );
            let mut first = part[0].1.stamp;
            let mut last = part[part.len() - 1].1.stamp;
            // Messages that were put at one instant must still have an order.
            first.put = first.put.max(earliest);
            last.put = last.put.max(first.put + NO_TIME_S);
            earliest = last.put;
            let cohort = Cohort {
                messages: part.len() as f64,
                each,
                longest_kept,
                first,
                last,
                is_restored,
            };
            messages.add(alike[0].0, cohort);
        }
    }
}

/// Of the structures that have failed or come back since `before`.
pub(super) fn lose_and_restore(given: &Given, messages: &mut Messages, before: &Conditions) {
    for (index, (before, now)) in before
        .structures
        .iter()
        .zip(&given.conditions.structures)
        .enumerate()
    {
        let is_lost = now.epoch != before.epoch;
        let is_restored = !now.is_failed && (before.is_failed || is_lost);
        for &class in &given.classes_on[index] {
            let key = given.classes.all()[class].key;
            match given.is_persistent(class) {
                true if is_restored => messages.restore(class, key.flow),
                false if is_lost => messages.lose(class, key),
                _ => {}
            }
        }
    }
}
