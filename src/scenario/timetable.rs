//! A setting over the whole run, worked out from its curve and the `set` events.

use std::{sync::Arc, time::Duration};

use super::{
    curve::Curve,
    plan::{Action, Change, Plan},
};

/// A value that changes in steps. The stretches are in order, and cover the run from 0 to its duration.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timetable<T>(Arc<[Stretch<T>]>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stretch<T> {
    pub from: Duration,
    pub until: Duration,
    pub value: T,
}

impl Timetable<f64> {
    pub fn of_rate(plan: &Plan, of: usize) -> Self {
        Self::new(plan, &plan.flows[of].rate, |change| match change {
            Change::Rate { flow, rate } if flow == of => Some(rate),
            _ => None,
        })
    }

    pub fn of_failures(plan: &Plan, of: usize) -> Self {
        Self::new(
            plan,
            &Curve::constant(plan.flows[of].fails),
            |change| match change {
                Change::Fails { flow, share } if flow == of => Some(share),
                _ => None,
            },
        )
    }

    pub fn of_other_log(plan: &Plan, member: usize) -> Self {
        Self::new(plan, &plan.group.other_log[member], |_| None)
    }

    /// What a rate comes to over the whole run.
    pub fn total(&self) -> f64 {
        self.between(Duration::ZERO, Duration::MAX)
    }

    /// What a rate comes to between two times.
    pub fn between(&self, from: Duration, until: Duration) -> f64 {
        let overlapping = self
            .onwards_from(from)
            .iter()
            .take_while(|stretch| stretch.from < until);
        let amount = |stretch: &Stretch<f64>| {
            let overlap = stretch
                .until
                .min(until)
                .saturating_sub(stretch.from.max(from));
            stretch.value * overlap.as_secs_f64()
        };
        overlapping.map(amount).sum()
    }
}

impl Timetable<u32> {
    pub fn of_servers(plan: &Plan, of: usize) -> Self {
        Self::new(plan, &plan.flows[of].servers, |change| match change {
            Change::Servers { flow, servers } if flow == of => Some(servers),
            _ => None,
        })
    }

    /// When the server with this number, counting from 0, is running between two times.
    pub fn shifts_of(
        &self,
        server: u32,
        from: Duration,
        until: Duration,
    ) -> Vec<(Duration, Duration)> {
        let mut shifts: Vec<(Duration, Duration)> = Vec::new();
        let overlapping = self
            .onwards_from(from)
            .iter()
            .take_while(|stretch| stretch.from < until);
        for stretch in overlapping.filter(|stretch| stretch.value > server) {
            let end = stretch.until.min(until);
            match shifts.last_mut() {
                Some(last) if last.1 == stretch.from => last.1 = end,
                _ => shifts.push((stretch.from.max(from), end)),
            }
        }
        shifts
    }
}

impl<T: Copy + Default + PartialOrd> Timetable<T> {
    /// At any time, the latest change that has begun and not yet lapsed is in force, or else the curve.
    fn new(plan: &Plan, curve: &Curve<T>, pick: impl Fn(Change) -> Option<T>) -> Self {
        let end = plan.run.duration;
        let mut changes = Vec::new();
        for event in &plan.events {
            let Action::Set {
                changes: asked,
                lasting,
            } = &event.action
            else {
                continue;
            };
            let Some(from) = plan.time_of(event.at).filter(|&from| from < end) else {
                continue;
            };
            let until = lasting.map_or(end, |lasting| from.saturating_add(lasting).min(end));
            let values = asked.iter().filter_map(|&change| pick(change));
            changes.extend(values.map(|value| Stretch { from, until, value }));
        }
        changes.sort_by_key(|change| change.from);
        let mut edges: Vec<_> = curve.steps(end).chain([end]).collect();
        edges.extend(
            changes
                .iter()
                .flat_map(|change| [change.from, change.until]),
        );
        edges.sort();
        edges.dedup();

        let mut to_begin = changes.into_iter().peekable();
        let mut begun = Vec::new();
        let mut stretches: Vec<Stretch<T>> = Vec::new();
        for (&from, &until) in edges.iter().zip(&edges[1..]) {
            begun.extend(std::iter::from_fn(|| {
                to_begin.next_if(|change| change.from <= from)
            }));
            while begun.pop_if(|change| change.until <= from).is_some() {}
            let value = begun
                .last()
                .map_or_else(|| curve.at(from), |change| change.value);
            match stretches.last_mut() {
                Some(last) if last.value == value => last.until = until,
                _ => stretches.push(Stretch { from, until, value }),
            }
        }
        Self(stretches.into())
    }

    pub fn stretches(&self) -> &[Stretch<T>] {
        &self.0
    }

    /// The stretch that `time` lies in, and those after it.
    pub fn onwards_from(&self, time: Duration) -> &[Stretch<T>] {
        &self.0[self.0.partition_point(|stretch| stretch.until <= time)..]
    }

    /// After the run's end, the last value holds.
    pub fn at(&self, time: Duration) -> T {
        let stretch = self.onwards_from(time).first().or(self.0.last());
        stretch.map_or_else(T::default, |stretch| stretch.value)
    }

    pub fn most(&self) -> T {
        self.0.iter().fold(T::default(), |most, stretch| {
            if stretch.value > most {
                stretch.value
            } else {
                most
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;

    fn plan() -> Plan {
        let text = r#"
            run.duration = "10s"
            flows.a = { queue = "Q", rate = { every = "3s", values = [1, 10] }, servers = 2 }
            layouts.only = { structures.S = {}, queues.Q = { cfstruct = "S" } }
            events = [
                { at = "2s", set = { "flows.a.servers" = 1 }, for = "6s" },
                { at = "4s", set = { "flows.a.rate" = 4, "flows.a.servers" = 3 }, for = "1s" },
            ]"#;
        Scenario::from_text("test", text, &[]).unwrap().plans()[0].clone()
    }

    #[test]
    fn a_curve_repeats_and_gives_way_to_an_event() {
        let rates = Timetable::of_rate(&plan(), 0);
        let by_second: Vec<_> = (0..10)
            .map(|second| rates.at(Duration::from_secs(second)))
            .collect();
        assert_eq!(
            by_second,
            [1.0, 1.0, 1.0, 10.0, 4.0, 10.0, 1.0, 1.0, 1.0, 10.0]
        );
        assert_eq!(rates.total(), 40.0);
        assert_eq!(
            rates.between(Duration::from_millis(2500), Duration::from_millis(4500)),
            12.5
        );
    }

    #[test]
    fn a_server_works_the_shifts_in_which_it_is_needed() {
        let servers = Timetable::of_servers(&plan(), 0);
        let shifts = |server, from| {
            let shifts =
                servers.shifts_of(server, Duration::from_secs(from), Duration::from_secs(9));
            shifts
                .into_iter()
                .map(|(from, until)| (from.as_secs(), until.as_secs()))
                .collect::<Vec<_>>()
        };
        assert_eq!(shifts(0, 0), [(0, 9)]);
        assert_eq!(shifts(1, 1), [(1, 2), (4, 5), (8, 9)]);
        assert_eq!(shifts(2, 0), [(4, 5)]);
    }
}
