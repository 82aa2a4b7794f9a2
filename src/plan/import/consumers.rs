//! Servers that leave a queue at the depths that were seen.

use std::time::Duration;

use super::{
    curve::Curve,
    grid::{Grid, highest},
    history::{History, KindHistory},
    survey::TRIVIAL_DEPTH,
};

/// A scenario's limit for one flow.
const MOST_APPLICATIONS: f64 = 10_000.0;
/// Each costs simulation time, so more are used only where a high rate needs them.
const MANY_SERVERS: f64 = 400.0;
/// What one application can do a second with time to spare, at a commit for each short message.
const RATE_OF_AN_APPLICATION: f64 = 400.0;
/// The length at which a message takes it twice as long.
const SLOW_LENGTH: f64 = 32_768.0;
/// How much more than their load the servers can do while the queue is empty.
const HEADROOM: f64 = 2.0;
/// Messages that wait less than this are on their way through.
const PASSING_S: f64 = 10.0;
/// A queue that is this little behind at one reading, and not at the next, met a burst and kept up.
const BURST_S: f64 = 60.0;
/// How far a get and its commit may be from their price, on other hardware or behind other commits.
const COST_DOUBT_S: f64 = 0.000_25;
/// A server at this rate or less spends so long in service that the doubt is small beside it.
const STEADY_RATE: f64 = 20.0;
const LONGEST_SERVICE_S: f64 = 30.0;
/// The error in depth to aim for, as a share of the peak.
const AIM: f64 = 0.004;

/// What is known of the queue.
pub(super) struct Demand<'a> {
    pub history: &'a History,
    pub grid: Grid,
    /// For each step, whether messages were waiting at its end.
    pub is_behind: &'a [bool],
    /// For each kind of message: its rate as the scenario has it, and the seconds that a get and its commit take.
    pub rates: [&'a Curve; 2],
    pub costs_s: [f64; 2],
    /// NOSHARE: only one server at a time can have it open.
    pub is_exclusive: bool,
}

pub(super) struct Consumers {
    /// For each kind of message.
    pub servers: [Curve; 2],
    pub service: [Duration; 2],
    /// The most that the scenario's depth may be off by.
    pub error: f64,
}

/// Servers for each kind and step, if each takes `speed` messages a second.
struct Fit {
    speed: f64,
    servers: [Vec<f64>; 2],
    error: f64,
}

/// Enough producers, or servers that take no time, for a rate.
pub(super) fn enough_for(rate: f64, length: u32) -> f64 {
    let each = RATE_OF_AN_APPLICATION / (1.0 + f64::from(length) / SLOW_LENGTH).floor();
    (rate / each).ceil().clamp(1.0, MOST_APPLICATIONS)
}

/// For each step, whether messages were waiting at its end. `None` if the queue kept up.
pub(super) fn steps_behind(history: &History, grid: Grid) -> Option<Vec<bool>> {
    let waits = |boundary: usize, step: usize| {
        let rate = history.gets(step);
        let passing = (rate * grid.seconds(step)).min(TRIVIAL_DEPTH + rate * PASSING_S);
        history.depth(boundary) >= 0.5 && history.depth(boundary) > passing
    };
    let is_behind: Vec<_> = (0..grid.steps())
        .map(|step| waits(step + 1, step))
        .collect();
    let is_burst = |step: usize| {
        let lasts = is_behind.get(step + 1) == Some(&true);
        !lasts && history.depth(step + 1) < history.gets(step) * BURST_S
    };
    let is_deep =
        |step: usize| is_behind[step] && history.depth(step + 1) > TRIVIAL_DEPTH && !is_burst(step);
    let starts_deep = history.depth(0) > TRIVIAL_DEPTH + history.gets(0) * BURST_S;
    let mostly_waits = is_behind.iter().filter(|&&is_behind| is_behind).count() * 2 > grid.steps();
    (starts_deep || mostly_waits || (0..grid.steps()).any(is_deep)).then_some(is_behind)
}

impl Demand<'_> {
    /// The fewest servers that follow the depths closely, or else those that follow them best.
    pub fn consumers(&self) -> Consumers {
        let aim = self.history.deepest() * AIM;
        let speeds = self.speeds();
        let mut best = self.fit(speeds[0]);
        for &speed in &speeds[1..] {
            if best.error <= aim {
                break;
            }
            let fit = self.fit(speed);
            if fit.error < best.error {
                best = fit;
            }
        }
        Consumers {
            servers: best
                .servers
                .each_ref()
                .map(|servers| Curve::exact(servers, self.grid)),
            service: self.costs_s.map(|cost| {
                Duration::from_secs_f64((1.0 / best.speed - cost).clamp(0.0, 86_400.0))
            }),
            error: best.error,
        }
    }

    fn rate(&self, step: usize) -> f64 {
        self.rates[0].at(step) + self.rates[1].at(step)
    }

    /// What one server might take a second, fastest first. The fastest drain seen is a whole number of each.
    fn speeds(&self) -> Vec<f64> {
        let steps = || 0..self.grid.steps();
        let drain = |step: usize| {
            self.rate(step)
                + (self.history.depth(step) - self.history.depth(step + 1))
                    / self.grid.seconds(step)
        };
        let has_backlog =
            |&step: &usize| self.is_behind[step] || step == 0 || self.is_behind[step - 1];
        let fastest = highest(
            steps()
                .filter(has_backlog)
                .filter(|&step| self.history.gets(step) > 0.0)
                .map(drain),
        );
        let keeping_up = highest(
            steps()
                .filter(|&step| !self.is_behind[step])
                .map(|step| self.rate(step)),
        );
        let most = fastest.max(keeping_up * HEADROOM);
        if most == 0.0 {
            return vec![RATE_OF_AN_APPLICATION];
        }
        if self.is_exclusive {
            return vec![if fastest > keeping_up { fastest } else { most }];
        }
        let slowest = (most / MANY_SERVERS)
            .min(STEADY_RATE)
            .max(most / MOST_APPLICATIONS);
        let mut servers = (fastest / RATE_OF_AN_APPLICATION).ceil().max(1.0);
        let mut speeds = vec![(fastest / servers).max(slowest)];
        loop {
            servers = (servers * 1.1).ceil();
            if fastest / servers < slowest.max(1.0 / LONGEST_SERVICE_S) {
                return speeds;
            }
            speeds.push(fastest / servers);
        }
    }

    fn fit(&self, speed: f64) -> Fit {
        let [first, second] = &self.history.kinds;
        let (servers, errors) = if self.is_exclusive {
            // Whichever flow's server has the queue does all of its work.
            let sum = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + b).collect();
            let both = KindHistory {
                puts: Vec::new(),
                gets: sum(&first.gets, &second.gets),
                depths: sum(&first.depths, &second.depths),
            };
            let (servers, error) = self.follow(&both, |step| self.rate(step), speed);
            ([servers.clone(), servers], error)
        } else {
            let (transient, transient_error) =
                self.follow(first, |step| self.rates[0].at(step), speed);
            let (persistent, persistent_error) =
                self.follow(second, |step| self.rates[1].at(step), speed);
            ([transient, persistent], transient_error + persistent_error)
        };
        let behind = (0..self.grid.steps()).filter(|&step| self.is_behind[step]);
        let taken: f64 = behind
            .clone()
            .map(|step| self.history.gets(step) * self.grid.seconds(step))
            .sum();
        // Each server holds a message that is then no longer waiting.
        let in_service = highest(behind.map(|step| servers[0][step] + servers[1][step]));
        Fit {
            speed,
            servers,
            error: errors + taken * COST_DOUBT_S * speed + in_service,
        }
    }

    /// The servers in each step, and the most that they leave the depth off by. A step makes up for earlier error.
    fn follow(
        &self,
        history: &KindHistory,
        rate: impl Fn(usize) -> f64,
        speed: f64,
    ) -> (Vec<f64>, f64) {
        let most = if self.is_exclusive {
            1.0
        } else {
            MOST_APPLICATIONS
        };
        let keeping_up = (0..self.grid.steps())
            .filter(|&step| !self.is_behind[step])
            .map(&rate);
        let ample = (highest(keeping_up) * HEADROOM / speed).ceil();
        // A flow that is served at all needs a server of its own, in case it is routed to another queue.
        let busiest =
            (0..self.grid.steps()).max_by(|&a, &b| history.gets[a].total_cmp(&history.gets[b]));
        let mut all = Vec::<f64>::new();
        let mut depth = history.depths[0].round();
        let mut error: f64 = 0.0;
        for step in 0..self.grid.steps() {
            let each = speed * self.grid.seconds(step);
            let present = depth + rate(step) * self.grid.seconds(step);
            let previous = all.last().copied().unwrap_or(0.0);
            let wanted = history.depths[step + 1];
            let servers = match self.is_behind[step] {
                true if history.gets[step] == 0.0 => 0.0,
                true => ((present - wanted) / each)
                    .round()
                    .max(f64::from(busiest == Some(step))),
                false if present == 0.0 => previous,
                false if step > 0 && self.is_behind[step - 1] => {
                    (present / each).ceil().max(ample).max(previous)
                }
                false => (present / each - 1e-6).ceil().max(ample),
            };
            all.push(servers.min(most));
            depth = (present - servers.min(most) * each).max(0.0);
            error = error.max(if self.is_behind[step] {
                (depth - wanted).abs()
            } else {
                depth
            });
        }
        (all, error)
    }
}
