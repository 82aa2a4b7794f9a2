//! A queue's puts, gets and depths in every step, made to agree with each other.

use super::{
    grid::{Grid, highest, weighted_mean},
    survey::TRIVIAL_DEPTH,
    tally::QueueTally,
};

/// Members' intervals may be out of step, so puts that fall short of the depth by this share of its peak prove nothing.
const TOLERATED_SHORTFALL: f64 = 0.01;

pub(super) struct History {
    /// Non-persistent, then persistent.
    pub kinds: [KindHistory; 2],
    /// Whether puts had to be added to reach the depths.
    pub has_added_puts: bool,
}

#[derive(Default)]
pub(super) struct KindHistory {
    /// A second, in each step. Gets are whatever left the queue, so they include expiry.
    pub puts: Vec<f64>,
    pub gets: Vec<f64>,
    /// At the start of each step, and at the end of the last.
    pub depths: Vec<f64>,
}

/// One step's messages, of both kinds.
struct Movement {
    puts: f64,
    gets: f64,
    high_water: Option<f64>,
}

impl History {
    /// `usual_share` is the persistent share of messages whose puts were not seen.
    pub fn of(tally: &QueueTally, usual_share: f64, grid: Grid, covered_s: &[f64]) -> Self {
        let rates = |amount: &dyn Fn(usize) -> f64| {
            grid.rates(
                &(0..grid.steps()).map(amount).collect::<Vec<_>>(),
                covered_s,
            )
        };
        let puts = [0, 1].map(|kind| rates(&|step| tally.steps[step].puts[kind]));
        let gets = rates(&|step| tally.steps[step].gets);
        let movement = |step: usize| Movement {
            puts: (puts[0][step] + puts[1][step]) * grid.seconds(step),
            gets: gets[step] * grid.seconds(step),
            high_water: tally.steps[step].high_water,
        };
        let movements: Vec<_> = (0..grid.steps()).map(movement).collect();
        let readings: Vec<_> = (0..=grid.steps())
            .map(|boundary| tally.depth_at(boundary, grid))
            .collect();
        Self::reconcile(&puts, &depths(&readings, &movements), usual_share, grid)
    }

    /// The depths decide: what was put and is not on the queue has left it. Each kind leaves in proportion.
    fn reconcile(puts: &[Vec<f64>; 2], depths: &[f64], usual_share: f64, grid: Grid) -> Self {
        let shares = [1.0 - usual_share, usual_share];
        let mut kinds = shares.map(|share| KindHistory {
            depths: vec![depths[0] * share],
            ..KindHistory::default()
        });
        let tolerated = TRIVIAL_DEPTH.max(highest(depths.iter().copied()) * TOLERATED_SHORTFALL);
        let mut has_added_puts = false;
        for step in 0..grid.steps() {
            let seconds = grid.seconds(step);
            let seen: f64 = (0..2)
                .map(|kind| kinds[kind].depths[step] + puts[kind][step] * seconds)
                .sum();
            let shortfall = depths[step + 1] - seen;
            let added = if shortfall > tolerated {
                shortfall
            } else {
                0.0
            };
            has_added_puts |= added > 0.0;
            let staying = if seen + added > 0.0 {
                (depths[step + 1] / (seen + added)).min(1.0)
            } else {
                0.0
            };
            for (kind, history) in kinds.iter_mut().enumerate() {
                let rate = puts[kind][step] + added * shares[kind] / seconds;
                let present = history.depths[step] + rate * seconds;
                let leaving = present * (1.0 - staying);
                history.puts.push(rate);
                history.gets.push(if leaving > present * 1e-9 {
                    leaving / seconds
                } else {
                    0.0
                });
                history.depths.push(present - leaving);
            }
        }
        Self {
            kinds,
            has_added_puts,
        }
    }

    /// As one step of `seconds`, at the mean rates of the time that has data.
    pub fn averaged(&self, covered_s: &[f64], seconds: f64) -> Self {
        let averaged = |history: &KindHistory| {
            let puts = weighted_mean(&history.puts, covered_s);
            let gets = weighted_mean(&history.gets, covered_s);
            let end = (history.depths[0] + (puts - gets) * seconds).max(0.0);
            KindHistory {
                puts: vec![puts],
                gets: vec![gets],
                depths: vec![history.depths[0], end],
            }
        };
        Self {
            kinds: self.kinds.each_ref().map(averaged),
            has_added_puts: self.has_added_puts,
        }
    }

    pub fn depth(&self, boundary: usize) -> f64 {
        self.kinds[0].depths[boundary] + self.kinds[1].depths[boundary]
    }

    pub fn gets(&self, step: usize) -> f64 {
        self.kinds[0].gets[step] + self.kinds[1].gets[step]
    }

    pub fn deepest(&self) -> f64 {
        highest((0..self.kinds[0].depths.len()).map(|boundary| self.depth(boundary)))
    }
}

/// The depth at every boundary: as it was read, or else as the puts and gets since a reading leave it.
fn depths(readings: &[Option<f64>], movements: &[Movement]) -> Vec<f64> {
    let first_read = readings.iter().position(Option::is_some);
    let first = first_read.unwrap_or(0);
    let mut depths = vec![0.0; readings.len()];
    depths[first] = readings[first].unwrap_or_else(|| least_backlog(movements));
    for step in (0..first).rev() {
        let movement = &movements[step];
        depths[step] = movement.bounded(depths[step + 1] - movement.puts + movement.gets);
    }
    for step in first..movements.len() {
        let movement = &movements[step];
        let balance = || movement.bounded(depths[step] + movement.puts - movement.gets);
        depths[step + 1] = readings[step + 1].unwrap_or_else(balance);
    }
    depths
}

/// A high-water mark may be a moment's, so only what the puts cannot explain was there at the start.
fn least_backlog(movements: &[Movement]) -> f64 {
    let first_high_water = movements
        .iter()
        .find_map(|movement| movement.high_water)
        .unwrap_or(0.0);
    let mut backlog: f64 = 0.0;
    let mut growth = 0.0;
    for movement in movements {
        backlog = backlog.max(movement.high_water.unwrap_or(0.0) - growth - movement.puts);
        growth += movement.puts - movement.gets;
        backlog = backlog.max(-growth);
    }
    backlog.min(first_high_water)
}

impl Movement {
    fn bounded(&self, depth: f64) -> f64 {
        depth.min(self.high_water.unwrap_or(f64::INFINITY)).max(0.0)
    }
}
