//! The backups in the members' logs. A backup writes every persistent message to one member's log, so that log rises
//! and falls with the queues' depth, and does so at regular times.

use super::{
    clock::MINUTE_MS,
    grid::{Grid, highest},
};

pub(super) const ASSUMED_INTERVAL_MS: i64 = 30 * MINUTE_MS;
const USUAL_MINUTES: [i64; 15] = [
    5, 10, 15, 20, 30, 40, 45, 60, 90, 120, 180, 240, 360, 480, 720,
];
const MOST_IN_A_STEP: i64 = 24;
/// How much of a schedule's own rise and fall the log must show.
const LEAST_EXPLAINED: f64 = 0.6;
/// Backups that are a smaller share of a member's log than this could be anything.
const LEAST_SHARE: f64 = 0.05;
/// How far a backup may be from the size that the depths suggest.
const SIZE_DOUBT: f64 = 0.25;

/// A rate for each step that has data.
pub(super) type Rates = [Option<f64>];

#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub member: usize,
    pub every_ms: i64,
    /// The time of one of them, if the log shows their times. Otherwise it only has room for them.
    pub seen_at: Option<i64>,
}

pub(super) struct Backups {
    pub schedule: Schedule,
    /// The bytes a second that they should take in each step.
    expected: Vec<f64>,
}

impl Backups {
    /// `unexplained` is each member's log less its queues' share, and `held_bytes` a backup's size at each boundary.
    /// `known` is what a longer stretch of the same data showed.
    pub fn find(
        unexplained: &[Vec<Option<f64>>],
        held_bytes: &[f64],
        grid: Grid,
        known: Option<Schedule>,
    ) -> Option<Self> {
        if let Some(
            schedule @ Schedule {
                every_ms,
                seen_at: Some(at),
                ..
            },
        ) = known
        {
            let first_ms = (at - grid.span().start).rem_euclid(every_ms);
            return Some(Self {
                schedule,
                expected: expected_rates(every_ms, first_ms, held_bytes, grid),
            });
        }
        Self::seen(unexplained, held_bytes, grid)
            .or_else(|| Self::assumed(unexplained, held_bytes, grid))
    }

    /// The member and schedule that leave the smoothest log behind.
    fn seen(unexplained: &[Vec<Option<f64>>], held_bytes: &[f64], grid: Grid) -> Option<Self> {
        let mut best = None;
        let mut best_gain = 0.0;
        for (every_ms, first_ms) in schedules(grid) {
            let expected = expected_rates(every_ms, first_ms, held_bytes, grid);
            for (member, log) in unexplained.iter().enumerate() {
                // Of schedules that explain as much, the most frequent is the likeliest.
                if let Some(gain) =
                    smoothing(log, &expected).filter(|&gain| gain > best_gain * 1.001)
                {
                    best_gain = gain;
                    let schedule = Schedule {
                        member,
                        every_ms,
                        seen_at: Some(grid.span().start + first_ms),
                    };
                    best = Some(Self {
                        schedule,
                        expected: expected.clone(),
                    });
                }
            }
        }
        best
    }

    /// Backups of a steady depth look like any other log. They are on the member with the most, if it has enough.
    fn assumed(unexplained: &[Vec<Option<f64>>], held_bytes: &[f64], grid: Grid) -> Option<Self> {
        let rate = |ends: &[f64]| (ends[0] + ends[1]) / 2.0 / (ASSUMED_INTERVAL_MS as f64 / 1e3);
        let expected: Vec<_> = held_bytes.windows(2).map(rate).collect();
        let total = |log: &Rates| log.iter().flatten().sum::<f64>();
        let (member, log) = unexplained
            .iter()
            .enumerate()
            .max_by(|(_, a), (_, b)| total(a).total_cmp(&total(b)))?;
        let known = || {
            log.iter()
                .zip(&expected)
                .filter_map(|(rate, expected)| Some(((*rate)?, *expected)))
        };
        let needed: f64 = known().map(|(_, expected)| expected).sum();
        let steps_each = (ASSUMED_INTERVAL_MS as f64 / grid.step_ms() as f64).max(1.0);
        let found: f64 = known()
            .map(|(rate, expected)| rate.min(expected * steps_each))
            .sum();
        let is_notable = needed > total(log) * LEAST_SHARE;
        (is_notable && found >= needed * (1.0 - SIZE_DOUBT)).then_some(Self {
            schedule: Schedule {
                member,
                every_ms: ASSUMED_INTERVAL_MS,
                seen_at: None,
            },
            expected,
        })
    }

    /// What to take from each step of its member's unexplained log.
    pub fn shares_of(&self, log: &Rates, held_bytes: &[f64], grid: Grid) -> Vec<f64> {
        if self.schedule.seen_at.is_none() {
            return self.assumed_shares_of(log);
        }
        let share = |step: usize| {
            let expected = self.expected[step];
            if expected == 0.0 {
                return 0.0;
            }
            let rate = log[step].unwrap_or(0.0);
            let neighbours = [step.wrapping_sub(1), step + 1].into_iter();
            let free = neighbours
                .filter(|&near| self.expected.get(near) == Some(&0.0))
                .filter_map(|near| log[near]);
            let usual = free.reduce(|before, after| (before + after) / 2.0);
            let excess = usual.map_or(expected, |usual| rate - usual);
            // It may have come at any time in the step.
            let doubt = expected * SIZE_DOUBT
                + (held_bytes[step + 1] - held_bytes[step]).abs() / grid.seconds(step);
            excess
                .clamp(expected - doubt, expected + doubt)
                .min(rate)
                .max(0.0)
        };
        (0..log.len()).map(share).collect()
    }

    /// Their times are unknown, so what one step has no room for comes out of the next.
    fn assumed_shares_of(&self, log: &Rates) -> Vec<f64> {
        let mut owed = 0.0;
        let mut shares = Vec::new();
        for (rate, expected) in log.iter().zip(&self.expected) {
            owed += rate.map_or(0.0, |_| *expected);
            let share = rate.unwrap_or(0.0).clamp(0.0, owed);
            owed -= share;
            shares.push(share);
        }
        shares
    }
}

/// Each interval that comes round twice, with each time for its first backup: just before a boundary, and just after.
fn schedules(grid: Grid) -> impl Iterator<Item = (i64, i64)> {
    let spacing = grid.step_ms().clamp(MINUTE_MS, 5 * MINUTE_MS);
    let intervals = USUAL_MINUTES.into_iter().map(|minutes| minutes * MINUTE_MS);
    let can_show = move |every: &i64| {
        2 * every <= grid.span().length_ms() && every * MOST_IN_A_STEP >= grid.step_ms()
    };
    intervals.filter(can_show).flat_map(move |every| {
        (0..every / spacing).flat_map(move |place| {
            [
                (every, place * spacing + 1),
                (every, (place + 1) * spacing - 1),
            ]
        })
    })
}

fn expected_rates(every_ms: i64, first_ms: i64, held_bytes: &[f64], grid: Grid) -> Vec<f64> {
    let mut rates = vec![0.0; grid.steps()];
    for instant in (grid.span().start + first_ms..grid.span().end).step_by(every_ms as usize) {
        let step = grid.step_at(instant);
        let along = (instant - grid.boundary(step)) as f64 / grid.interval(step).length_ms() as f64;
        rates[step] += (held_bytes[step] + (held_bytes[step + 1] - held_bytes[step]) * along)
            / grid.seconds(step);
    }
    rates
}

/// How much less the log rises and falls without `expected`, if that is clear evidence of it.
fn smoothing(log: &Rates, expected: &[f64]) -> Option<f64> {
    let mut gain = 0.0;
    let mut own_swing = 0.0;
    for (rates, expected) in log.windows(2).zip(expected.windows(2)) {
        if let [Some(before), Some(after)] = *rates {
            let change = after - before;
            let expected_change = expected[1] - expected[0];
            gain += change.abs() - (change - expected_change).abs();
            own_swing += expected_change.abs();
        }
    }
    let known = || {
        log.iter()
            .zip(expected)
            .filter_map(|(rate, expected)| Some(((*rate)?, *expected)))
    };
    let largest = highest(known().map(|(_, expected)| expected));
    let is_repeated = known()
        .filter(|&(_, expected)| expected > largest / 4.0)
        .count()
        >= 2;
    let is_notable =
        largest > highest(known().map(|(rate, _)| rate)) * LEAST_SHARE && own_swing > largest / 2.0;
    let needed: f64 = known().map(|(_, expected)| expected).sum();
    let found: f64 = known()
        .map(|(rate, expected)| rate.clamp(0.0, expected))
        .sum();
    let is_evident = gain > own_swing * LEAST_EXPLAINED && found >= needed * (1.0 - SIZE_DOUBT);
    (is_repeated && is_notable && is_evident).then_some(gain)
}
