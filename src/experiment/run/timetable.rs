//! A flow's rate and servers over the run, worked out from its `set` events beforehand, and the arrivals that follow.

use std::time::Duration;

use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::worst::WorstBackup;
use crate::experiment::scenario::plan::{Action, Arrivals, Change, Plan, When};

/// A value that changes in steps. The stretches are in order, and cover the run from 0 to its duration.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timetable<T>(Vec<Stretch<T>>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stretch<T> {
    pub from: Duration,
    pub until: Duration,
    pub value: T,
}

impl Timetable<f64> {
    pub fn of_rate(plan: &Plan, of: usize) -> Self {
        Self::new(plan, plan.flows[of].rate, |change| match change {
            Change::Rate { flow, rate } if flow == of => Some(rate),
            _ => None,
        })
    }

    pub fn of_failures(plan: &Plan, of: usize) -> Self {
        Self::new(plan, plan.flows[of].fails, |change| match change {
            Change::Fails { flow, share } if flow == of => Some(share),
            _ => None,
        })
    }

    /// After the run's end, the last value holds.
    pub fn at(&self, time: Duration) -> f64 {
        self.0.iter().rfind(|stretch| stretch.from <= time).map_or(0.0, |stretch| stretch.value)
    }

    /// How many messages are due in all.
    pub fn total(&self) -> f64 {
        self.0.iter().map(|stretch| stretch.value * (stretch.until - stretch.from).as_secs_f64()).sum()
    }
}

impl Timetable<u32> {
    pub fn of_servers(plan: &Plan, of: usize) -> Self {
        Self::new(plan, plan.flows[of].servers, |change| match change {
            Change::Servers { flow, servers } if flow == of => Some(servers),
            _ => None,
        })
    }

    pub fn most(&self) -> u32 {
        self.0.iter().map(|stretch| stretch.value).max().unwrap_or(0)
    }

    /// When the server with this number, counting from 0, is running.
    pub fn shifts_of(&self, server: u32) -> Vec<(Duration, Duration)> {
        let shifts =
            self.0.chunk_by(|a, b| (a.value > server) == (b.value > server)).filter(|run| run[0].value > server);
        shifts.map(|run| (run[0].from, run[run.len() - 1].until)).collect()
    }
}

impl<T: Copy> Timetable<T> {
    /// At any time, the latest change that has begun and not yet lapsed is in force.
    fn new(plan: &Plan, initial: T, pick: impl Fn(Change) -> Option<T>) -> Self {
        let end = plan.run.duration;
        let mut changes = Vec::new();
        for event in &plan.events {
            let Action::Set { changes: asked, lasting } = &event.action else { continue };
            let values: Vec<_> = asked.iter().filter_map(|&change| pick(change)).collect();
            if values.is_empty() {
                continue;
            }
            let from = nominal_time(plan, event.at);
            let until = lasting.map_or(end, |lasting| from.saturating_add(lasting).min(end));
            changes.extend(values.into_iter().map(|value| Stretch { from, until, value }));
        }
        changes.sort_by_key(|change| change.from);
        let mut edges: Vec<_> =
            changes.iter().flat_map(|change| [change.from, change.until]).chain([Duration::ZERO, end]).collect();
        edges.sort();
        edges.dedup();
        let value_at = |time| {
            changes.iter().rfind(|change| (change.from..change.until).contains(&time)).map_or(initial, |c| c.value)
        };
        Self(edges.windows(2).map(|edge| Stretch { from: edge[0], until: edge[1], value: value_at(edge[0]) }).collect())
    }

    pub fn stretches(&self) -> &[Stretch<T>] {
        &self.0
    }
}

/// When an event happens, taking "worst" as the moment that its backup starts.
pub(super) fn nominal_time(plan: &Plan, at: When) -> Duration {
    match at {
        When::After(delay) => delay,
        When::Worst => WorstBackup::of(plan).map_or(plan.run.duration, |worst| worst.at),
    }
}

/// When one of a flow's producers is due to put. Time is counted in expected messages and then mapped through the
/// rates, so that a change of rate needs no special case.
pub(super) struct Due {
    rates: std::vec::IntoIter<Stretch<f64>>,
    current: Option<Stretch<f64>>,
    arrivals: Arrivals,
    producers: f64,
    /// The flow's expected messages from the start of the current stretch to this producer's next.
    position: f64,
    random: Xoshiro256PlusPlus,
}

impl Due {
    pub fn new(
        rates: Timetable<f64>,
        arrivals: Arrivals,
        producer: u32,
        producers: u32,
        random: Xoshiro256PlusPlus,
    ) -> Self {
        let (mut rates, producers) = (rates.0.into_iter(), f64::from(producers));
        let mut due = Self { current: rates.next(), rates, arrivals, producers, position: producer.into(), random };
        if arrivals == Arrivals::Poisson {
            due.position = due.gap();
        }
        due
    }

    fn gap(&mut self) -> f64 {
        match self.arrivals {
            Arrivals::Steady => self.producers,
            Arrivals::Poisson => self.producers * self.random.sample::<f64, _>(Exp1),
        }
    }
}

impl Iterator for Due {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        loop {
            let Stretch { from, until, value: rate } = self.current?;
            let expected = rate * (until - from).as_secs_f64();
            // Rounding must not let in a steady arrival that is due at the very end.
            if self.position < expected * (1.0 - 1e-14) {
                let due = from + Duration::from_nanos((self.position / rate * 1e9) as u64);
                self.position += self.gap();
                return Some(due);
            }
            self.position = (self.position - expected).max(0.0);
            self.current = self.rates.next();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::{Scenario, run::stage::random_stream};

    fn plan() -> Plan {
        let text = r#"
            run.duration = "10s"
            flows.a = { queue = "Q", rate = 2, servers = 2 }
            layouts.only = { structures.S = {}, queues.Q = { cfstruct = "S" } }
            events = [
                { at = "2s", set = { "flows.a.rate" = 0, "flows.a.servers" = 1 }, for = "6s" },
                { at = "4s", set = { "flows.a.rate" = 4, "flows.a.servers" = 3 }, for = "1s" },
            ]"#;
        Scenario::from_text("test", text, &[]).unwrap().plans()[0].clone()
    }

    #[test]
    fn steady_arrivals_follow_nested_changes_of_rate() {
        let rates = Timetable::of_rate(&plan(), 0);
        let of = |producer| Due::new(rates.clone(), Arrivals::Steady, producer, 2, random_stream(1, [0; 3]));
        let millis = |producer| of(producer).map(|due| due.as_millis()).collect::<Vec<_>>();
        assert_eq!(millis(0), [0, 1000, 4000, 4500, 8000, 9000]);
        assert_eq!(millis(1), [500, 1500, 4250, 4750, 8500, 9500]);
        assert_eq!(rates.total(), 12.0);
    }

    #[test]
    fn a_server_works_the_shifts_in_which_it_is_needed() {
        let servers = Timetable::of_servers(&plan(), 0);
        let shifts =
            |server| servers.shifts_of(server).into_iter().map(|(from, until)| (from.as_secs(), until.as_secs()));
        assert!(shifts(0).eq([(0, 10)]) && shifts(1).eq([(0, 2), (4, 5), (8, 10)]) && shifts(2).eq([(4, 5)]));
    }
}
