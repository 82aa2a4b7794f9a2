//! Everything in a plan that changes by the clock.

use std::time::Duration;

use crate::scenario::{plan::Plan, timetable::Timetable};

/// Times are seconds into the run. After its end there is no load.
pub(super) struct Timetables {
    rates: Vec<Timetable<f64>>,
    servers: Vec<Timetable<u32>>,
    failures: Vec<Timetable<f64>>,
    other_log: Vec<Timetable<f64>>,
    /// When anything changes, in order, from 0 to the end.
    edges: Vec<Duration>,
}

impl Timetables {
    pub fn of(plan: &Plan) -> Self {
        let flows = || 0..plan.flows.len();
        let rates: Vec<_> = flows().map(|flow| Timetable::of_rate(plan, flow)).collect();
        let servers: Vec<_> = flows()
            .map(|flow| Timetable::of_servers(plan, flow))
            .collect();
        let failures: Vec<_> = flows()
            .map(|flow| Timetable::of_failures(plan, flow))
            .collect();
        let members = 0..plan.group.members.len();
        let other_log: Vec<_> = members
            .map(|member| Timetable::of_other_log(plan, member))
            .collect();
        let mut edges = vec![Duration::ZERO, plan.run.duration];
        for timetable in rates.iter().chain(&failures).chain(&other_log) {
            edges.extend(timetable.stretches().iter().map(|stretch| stretch.from));
        }
        for timetable in &servers {
            edges.extend(timetable.stretches().iter().map(|stretch| stretch.from));
        }
        edges.sort();
        edges.dedup();
        Self {
            rates,
            servers,
            failures,
            other_log,
            edges,
        }
    }

    pub fn next_edge(&self, now: f64) -> f64 {
        self.edges
            .get(self.edges_until(now))
            .map_or(f64::INFINITY, Duration::as_secs_f64)
    }

    pub fn rate(&self, flow: usize, now: f64) -> f64 {
        self.last_edge(now)
            .map_or(0.0, |edge| self.rates[flow].at(edge))
    }

    pub fn servers(&self, flow: usize, now: f64) -> u32 {
        self.last_edge(now)
            .map_or(0, |edge| self.servers[flow].at(edge))
    }

    pub fn failures(&self, flow: usize, now: f64) -> f64 {
        self.last_edge(now)
            .map_or(0.0, |edge| self.failures[flow].at(edge))
    }

    pub fn other_log(&self, member: usize, now: f64) -> f64 {
        self.last_edge(now)
            .map_or(0.0, |edge| self.other_log[member].at(edge))
    }

    /// When the message was due that has this many of the flow's due after it by `now`.
    pub fn due_of(&self, flow: usize, mut messages: f64, now: f64) -> f64 {
        let stretches = self.rates[flow].stretches();
        let begun = stretches.partition_point(|stretch| stretch.from.as_secs_f64() < now);
        for stretch in stretches[..begun]
            .iter()
            .rev()
            .filter(|stretch| stretch.value > 0.0)
        {
            let until = stretch.until.as_secs_f64().min(now);
            let due = stretch.value * (until - stretch.from.as_secs_f64());
            if messages <= due {
                return until - messages / stretch.value;
            }
            messages -= due;
        }
        0.0
    }

    fn edges_until(&self, now: f64) -> usize {
        self.edges.partition_point(|edge| edge.as_secs_f64() <= now)
    }

    /// `None` once the load has stopped.
    fn last_edge(&self, now: f64) -> Option<Duration> {
        let passed = self.edges_until(now);
        (passed < self.edges.len()).then(|| self.edges[passed - 1])
    }
}
