//! The counts of the chosen stretch, added up by step.

use std::collections::BTreeMap;

use super::{ImportError, counts::GroupCounts, grid::Grid, survey::Survey};
use crate::formats::smf::{Count, Source, Traffic};

pub(super) struct Tally {
    /// In the order that they were asked for.
    pub queues: Vec<QueueTally>,
    pub members: Vec<MemberTally>,
    /// The seconds of each step that have data.
    pub covered_s: Vec<f64>,
}

pub(super) struct QueueTally {
    pub steps: Vec<StepTally>,
    /// Over the whole stretch.
    pub traffic: Traffic,
    /// For each boundary between steps, the nearest readings of a shared queue's depth on either side.
    readings: Vec<[Option<Reading>; 2]>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct StepTally {
    pub puts: [f64; 2],
    pub gets: f64,
    pub high_water: Option<f64>,
    /// The depths of the members' private copies at its end, added up.
    private_depth: Option<f64>,
}

#[derive(Clone)]
pub(super) struct MemberTally {
    /// In each step, the log that its share of the flows accounts for.
    pub flow_log: Vec<f64>,
    /// Its puts and gets.
    pub calls: f64,
}

#[derive(Clone, Copy)]
struct Reading {
    instant: i64,
    depth: f64,
}

impl Tally {
    /// `wanted` has the queues' numbers in the statistics.
    pub fn of(
        counts: &GroupCounts,
        survey: &Survey,
        wanted: &[usize],
        grid: Grid,
    ) -> Result<Self, ImportError> {
        let mut places = vec![None; survey.queues.len()];
        for (place, &queue) in wanted.iter().enumerate() {
            places[queue] = Some(place);
        }
        let mut tally = Self {
            queues: wanted.iter().map(|_| QueueTally::new(grid)).collect(),
            members: vec![
                MemberTally {
                    flow_log: vec![0.0; grid.steps()],
                    calls: 0.0
                };
                counts.members().len()
            ],
            covered_s: grid.covered_seconds(&survey.coverage),
        };
        let mut untimed = BTreeMap::<_, Count>::new();
        let usual_share = |queue: usize| {
            survey.queues[queue]
                .traffic
                .persistent_share()
                .unwrap_or(1.0)
        };
        counts.replay(|count| {
            let Some(place) = places[count.queue] else {
                return;
            };
            if counts.is_timed(count) {
                tally.add_timed(place, count, usual_share(count.queue), grid);
            } else {
                let sum = untimed.entry((place, count.member)).or_insert(Count {
                    traffic: Traffic::default(),
                    ..*count
                });
                sum.traffic.add(&count.traffic, 1.0);
                sum.traffic.high_water = sum.traffic.high_water.max(count.traffic.high_water);
            }
        })?;
        if let Some(untimed_s) = survey.untimed_s {
            for ((place, _), count) in &untimed {
                for step in 0..grid.steps() {
                    tally.add(
                        *place,
                        count,
                        usual_share(count.queue),
                        step,
                        tally.covered_s[step] / untimed_s,
                    );
                    tally.queues[*place].steps[step].raise_high_water(count);
                }
            }
        }
        Ok(tally)
    }

    fn add_timed(&mut self, place: usize, count: &Count, usual_share: f64, grid: Grid) {
        if let Some(depth) = count.traffic.depth.filter(|_| count.is_shared) {
            self.queues[place].add_reading(
                Reading {
                    instant: grid.snap(count.interval.end),
                    depth: depth as f64,
                },
                grid,
            );
        }
        for (step, share) in grid.shares(count.interval) {
            self.add(place, count, usual_share, step, share);
            let own = &mut self.queues[place].steps[step];
            if count.is_shared || count.source == Source::Accounting {
                own.raise_high_water(count);
            } else {
                own.add_private_depths(
                    count,
                    share * count.interval.seconds() / grid.seconds(step),
                );
            }
        }
    }

    fn add(&mut self, place: usize, count: &Count, usual_share: f64, step: usize, share: f64) {
        let traffic = &count.traffic;
        let queue = &mut self.queues[place];
        queue.traffic.add(traffic, share);
        queue.steps[step].puts[0] += traffic.puts[0] * share;
        queue.steps[step].puts[1] += traffic.puts[1] * share;
        queue.steps[step].gets += traffic.gets * share;
        let member = &mut self.members[count.member];
        member.flow_log[step] += traffic.log_bytes(usual_share) * share;
        member.calls += (traffic.all_puts() + traffic.gets) * share;
    }
}

impl StepTally {
    fn raise_high_water(&mut self, count: &Count) {
        if let Some(high_water) = count.traffic.high_water {
            self.high_water = Some(self.high_water.unwrap_or(0.0).max(high_water as f64));
        }
    }

    /// `weight` is how much of the step the count covers.
    fn add_private_depths(&mut self, count: &Count, weight: f64) {
        if let Some(high_water) = count.traffic.high_water {
            *self.high_water.get_or_insert(0.0) += high_water as f64 * weight;
        }
        if let Some(depth) = count.traffic.depth {
            *self.private_depth.get_or_insert(0.0) += depth as f64 * weight;
        }
    }
}

impl QueueTally {
    fn new(grid: Grid) -> Self {
        Self {
            steps: vec![StepTally::default(); grid.steps()],
            traffic: Traffic::default(),
            readings: vec![[None; 2]; grid.steps() + 1],
        }
    }

    fn add_reading(&mut self, reading: Reading, grid: Grid) {
        let step = grid.step_at(reading.instant);
        for boundary in [step, step + 1] {
            let offset = reading.instant - grid.boundary(boundary);
            let distance = |known: Reading| (known.instant - grid.boundary(boundary)).abs();
            let nearest = &mut self.readings[boundary][usize::from(offset > 0)];
            if offset.abs() <= grid.step_ms()
                && nearest.is_none_or(|known| offset.abs() < distance(known))
            {
                *nearest = Some(reading);
            }
        }
    }

    /// The depth at a boundary, if the records give it.
    pub fn depth_at(&self, boundary: usize, grid: Grid) -> Option<f64> {
        let instant = grid.boundary(boundary);
        let shared = match self.readings[boundary] {
            [Some(before), _] if before.instant == instant => Some(before.depth),
            [Some(before), Some(after)] => {
                let along =
                    (instant - before.instant) as f64 / (after.instant - before.instant) as f64;
                Some(before.depth + (after.depth - before.depth) * along)
            }
            [Some(only), None] | [None, Some(only)] => {
                ((only.instant - instant).abs() * 10 <= grid.step_ms()).then_some(only.depth)
            }
            [None, None] => None,
        };
        let private = boundary
            .checked_sub(1)
            .and_then(|step| self.steps[step].private_depth);
        shared
            .into_iter()
            .chain(private)
            .reduce(|shared, private| shared + private)
    }
}
