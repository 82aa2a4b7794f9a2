//! What a failure does, found by making it happen to an empty group that stands as the run's did. The forecast's
//! history of the logs and backups then gives the time of each recovery that follows.

use std::time::Duration;

use super::{
    error::RunError,
    run::{self, Outcome, Resolution},
};
use crate::{
    client::{EventKind, Topology},
    forecast::History,
    model::{cost::Costs, profile::Profile},
    scenario::plan::{Action, Event, Plan, When},
};

/// Times that differ by less are the same.
const SAME_S: f64 = 1e-3;

/// One failure's effects, whenever it comes.
pub(super) struct Effects<'a> {
    plan: &'a Plan,
    failure: &'a [Action],
    profile: &'a Profile,
    /// The plan's other failures and restarts, in order of time.
    others: Vec<(f64, &'a Action)>,
    known: Option<Known>,
}

/// The effect on a group that stands in one way, with the same events still to come.
struct Known {
    topology: Topology,
    sizes: Vec<u64>,
    next_event: usize,
    alone: Effect,
    /// Those events change it, even if it is over before they come.
    depends_on_events: bool,
}

/// What a failure does to a group with no messages and empty logs.
#[derive(Clone)]
struct Effect {
    outages: Vec<f64>,
    /// The structures of each recovery, and the seconds until it starts to read.
    passes: Vec<(Vec<usize>, f64)>,
    /// By recovery: whether it starts only because the one before it has ended.
    follows: Vec<bool>,
    /// The structures that are copied to another facility.
    copied: Vec<usize>,
    /// No member logs anything until it has restarted.
    stops_members: bool,
}

impl<'a> Effects<'a> {
    /// `plan` has the failure's own events at `when`.
    pub fn new(plan: &'a Plan, when: When, failure: &'a [Action], profile: &'a Profile) -> Self {
        let is_other = |event: &&Event| event.at != when && event.action.changes_the_group();
        let timed = |event: &'a Event| Some((plan.time_of(event.at)?.as_secs_f64(), &event.action));
        let mut others: Vec<_> = plan
            .events
            .iter()
            .filter(is_other)
            .filter_map(timed)
            .collect();
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            plan,
            failure,
            profile,
            others,
            known: None,
        }
    }

    pub fn last_event(&self) -> f64 {
        self.others.last().map_or(0.0, |&(at, _)| at)
    }

    /// By structure, the outage that the failure adds if it comes at `at`; and the bytes that its recoveries read.
    pub fn at(
        &mut self,
        at: f64,
        topology: &Topology,
        sizes: &[u64],
        history: &History,
        costs: &Costs,
    ) -> Result<(Vec<f64>, f64), RunError> {
        let next_event = self.others.partition_point(|&(time, _)| time < at);
        let is_it = |known: &Known| {
            known.next_event == next_event && known.topology == *topology && known.sizes == sizes
        };
        let known = match self.known.take().filter(is_it) {
            Some(known) => known,
            None => self.find_out(at, next_event, topology, sizes)?,
        };
        let known = self.known.insert(known);
        let waits = known.alone.outages.iter().copied().fold(0.0, f64::max);
        if self
            .others
            .get(next_event)
            .is_some_and(|&(next, _)| known.depends_on_events || at + waits > next)
        {
            return Ok(self
                .before_events(at, next_event, topology, sizes)?
                .strike(at, history, costs));
        }
        Ok(known.alone.strike(at, history, costs))
    }

    fn find_out(
        &self,
        at: f64,
        next_event: usize,
        topology: &Topology,
        sizes: &[u64],
    ) -> Result<Known, RunError> {
        let alone = self.run(self.failure, &[], at, topology, sizes)?;
        let depends_on_events = next_event < self.others.len()
            && !self
                .before_events(at, next_event, topology, sizes)?
                .is_like(&alone);
        Ok(Known {
            topology: topology.clone(),
            sizes: sizes.to_vec(),
            next_event,
            alone,
            depends_on_events,
        })
    }

    /// What the failure adds to the effect of the events that are still to come.
    fn before_events(
        &self,
        at: f64,
        next: usize,
        topology: &Topology,
        sizes: &[u64],
    ) -> Result<Effect, RunError> {
        let later = &self.others[next..];
        let mut effect = self.run(self.failure, later, at, topology, sizes)?;
        let without = self.run(&[], later, at, topology, sizes)?;
        for (outage, anyway) in effect
            .outages
            .iter_mut()
            .zip(without.outages)
            .filter(|(_, anyway)| anyway.is_finite())
        {
            *outage = (*outage - anyway).max(0.0);
        }
        let is_anyway = |own: &(Vec<usize>, f64)| {
            without
                .passes
                .iter()
                .any(|other| other.0 == own.0 && (other.1 - own.1).abs() < SAME_S)
        };
        let mut passes = effect.passes.iter();
        effect
            .follows
            .retain(|_| passes.next().is_some_and(|pass| !is_anyway(pass)));
        effect.passes.retain(|pass| !is_anyway(pass));
        effect
            .copied
            .retain(|structure| !without.copied.contains(structure));
        Ok(effect)
    }

    fn run(
        &self,
        failure: &[Action],
        later: &[(f64, &Action)],
        at: f64,
        topology: &Topology,
        sizes: &[u64],
    ) -> Result<Effect, RunError> {
        let mut empty = self.plan.without_load();
        for (time, action) in failure
            .iter()
            .map(|action| (at, action))
            .chain(later.iter().copied())
        {
            let delay = Duration::from_secs_f64(time - at);
            empty.run.duration = empty.run.duration.max(delay);
            empty.events.push(Event {
                at: When::After(delay),
                action: action.clone(),
                written: None,
            });
        }
        let resolution = Resolution::Standing(topology.clone(), sizes.to_vec());
        Ok(Effect::of(run::try_out(empty, self.profile, resolution)?))
    }
}

impl Effect {
    fn of(
        Outcome {
            result,
            structures,
            events,
            ..
        }: Outcome,
    ) -> Self {
        let place = |name: &str| structures.iter().position(|status| *status.name == *name);
        let passes = result.recoveries.iter().map(|recovery| {
            let structures = recovery.structures.iter().filter_map(|name| place(name));
            (structures.collect(), recovery.at_s + recovery.phases.wait_s)
        });
        let mut follows = Vec::new();
        let mut last_ended = f64::NEG_INFINITY;
        for recovery in &result.recoveries {
            follows
                .push(recovery.at_s > 0.0 && (recovery.at_s - last_ended).abs() < SAME_S * SAME_S);
            last_ended = recovery.at_s + recovery.seconds;
        }
        let copies = events
            .iter()
            .filter(|event| event.kind == EventKind::StructureRebuildStarted);
        let outages = structures.iter().map(|one| {
            if one.available {
                one.outage.as_secs_f64()
            } else {
                f64::INFINITY
            }
        });
        Self {
            outages: outages.collect(),
            passes: passes.collect(),
            follows,
            copied: copies.filter_map(|event| place(&event.subject)).collect(),
            stops_members: events
                .iter()
                .any(|event| event.kind == EventKind::PowerLost),
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&f64, &f64)| own == other || (own - other).abs() < SAME_S;
        self.passes.len() == other.passes.len()
            && self.outages.iter().zip(&other.outages).all(is_same)
    }

    fn strike(&self, at: f64, history: &History, costs: &Costs) -> (Vec<f64>, f64) {
        let mut outages = self.outages.clone();
        let mut bytes_read = 0.0;
        for &structure in &self.copied {
            outages[structure] +=
                history.bytes_in_use(structure, at) * costs.rebuild.nanos_per_byte / 1e9;
        }
        // Until it is recovered, a structure logs nothing for a later pass to read.
        let mut silent: Vec<_> = self
            .passes
            .iter()
            .flat_map(|(own, _)| own)
            .map(|&one| (one, f64::INFINITY))
            .collect();
        let stopped = if self.stops_members {
            costs.member_restart.as_secs_f64()
        } else {
            0.0
        };
        let mut held_back = 0.0;
        for ((structures, wait), &follows) in self.passes.iter().zip(&self.follows) {
            if !follows {
                held_back = 0.0;
            }
            let wait = (wait + held_back - stopped).max(0.0);
            let replay = history.replay_after(structures, at, wait, &silent);
            let seconds = (costs.read_in_turn(&replay) + costs.restoring(&replay)).as_secs_f64();
            bytes_read += (replay.log_bytes.iter().sum::<u64>() + replay.backup_bytes) as f64;
            for &structure in structures {
                outages[structure] += held_back + seconds;
            }
            held_back += seconds;
            for (_, silence) in silent
                .iter_mut()
                .filter(|(structure, _)| structures.contains(structure))
            {
                *silence = wait + seconds;
            }
        }
        (outages, bytes_read)
    }
}
