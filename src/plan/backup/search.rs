//! Searching a layout's backup intervals with the forecast.

use std::time::Duration;

use crate::{
    experiment::RunError,
    model::{definition::Duplex, id::MAX_MEMBERS, name::MemberName},
    plan::runs::{Outages, Runs, duration_for_worst, every_structure_fails, loses_structures},
    scenario::{
        curve::Curve,
        plan::{Plan, When},
    },
};

/// MQ itself warns of a backup that is a day old.
pub(super) const LONGEST_INTERVAL_S: u32 = 24 * 3600;
/// A run has at most this many backups of each structure, so the search goes no shorter.
const MOST_ROUNDS: u32 = 3000;
/// Halving a short interval is not worth it once it takes less than this share off the outage.
const LEAST_GAIN: f64 = 0.03;
const SHORT_INTERVAL_S: u32 = 900;
/// The search ends with the interval known to within this share.
const PRECISION: f64 = 0.005;

/// One layout's failures, each at its worst moment.
#[derive(Clone)]
pub(super) struct Search<'a> {
    runs: Runs<'a>,
    /// A plan for each.
    cases: Vec<Plan>,
    /// Intervals in seconds, each with its worst recovery.
    tried: Vec<(u32, f64)>,
}

/// The worst of the cases at one interval.
pub(super) struct Worst {
    pub plan: Plan,
    pub outages: Outages,
    /// The longest outage of a recoverable structure that has flows.
    pub seconds: f64,
}

impl<'a> Search<'a> {
    /// Also says whether the scenario's own failures are planned for. They are unless they leave nothing to recover.
    pub fn of(runs: Runs<'a>, given: &Plan) -> Result<(Self, bool), RunError> {
        let mut cases = Vec::new();
        for case in own_cases(given) {
            if !runs.recovered_in(&case)?.is_empty() {
                cases.push(case);
            }
        }
        let are_own = !cases.is_empty();
        if !are_own {
            // A backup is for the day that both copies are lost.
            let mut plan = given.clone();
            plan.events.retain(|event| !loses_structures(event));
            plan.events.push(every_structure_fails());
            for structure in plan.layout.structures.values_mut() {
                structure.duplex = Duplex::Disabled;
            }
            cases.push(plan);
        }
        Ok((
            Self {
                runs,
                cases,
                tried: Vec::new(),
            },
            are_own,
        ))
    }

    pub fn keeps_a_member(&self) -> bool {
        let plan = &self.cases[0];
        plan.run
            .backup_member
            .is_some_and(|member| !plan.works(member))
    }

    /// The same with the backups on a working member if one is kept for them, and otherwise on one more member.
    pub fn with_backups_elsewhere(&self) -> Option<Self> {
        let mut other = Self {
            tried: Vec::new(),
            ..self.clone()
        };
        for plan in &mut other.cases {
            if self.keeps_a_member() {
                plan.run.backup_member = None;
                continue;
            }
            let members = &mut plan.group.members;
            let spare = MemberName::numbered(MAX_MEMBERS + 1)
                .into_iter()
                .find(|name| !members.contains(name));
            plan.run.backup_member = Some(members.len());
            members.push(spare.filter(|_| members.len() < MAX_MEMBERS)?);
            plan.group.other_log.push(Curve::constant(0.0));
        }
        Some(other)
    }

    pub fn at(&mut self, interval: u32) -> Result<Worst, RunError> {
        let mut worst: Option<Worst> = None;
        for case in &self.cases {
            let mut plan = case.clone();
            plan.set_backup_interval(Duration::from_secs(interval.into()));
            plan.set_duration(duration_for_worst(&plan));
            let outages = self.runs.outages(&plan)?;
            let classes = &outages.foreseen.forecasted.outlook.classes;
            let is_used = |structure: usize| {
                classes
                    .queues()
                    .iter()
                    .any(|queue| queue.structure == structure)
            };
            let structures = plan.layout.structures.values().enumerate();
            let recoverable = structures.filter(|&(place, one)| one.recover && is_used(place));
            let seconds = recoverable
                .map(|(place, _)| outages.by_structure[place])
                .fold(0.0, f64::max);
            if worst.as_ref().is_none_or(|worst| seconds > worst.seconds) {
                worst = Some(Worst {
                    plan,
                    outages,
                    seconds,
                });
            }
        }
        let worst = worst.expect("there is at least one case");
        self.tried.push((interval, worst.seconds));
        Ok(worst)
    }

    /// The longest interval that meets the target with room for chance.
    pub fn longest_within(&mut self, target: f64) -> Result<Option<u32>, RunError> {
        let run = &self.cases[0].run;
        let shortest = (run.duration.as_secs() as u32 / MOST_ROUNDS).max(1);
        let today = run
            .backup_every
            .map_or(LONGEST_INTERVAL_S, |every| every.as_secs() as u32);
        let mut interval = today.clamp(shortest, LONGEST_INTERVAL_S);
        // Each with how far its outage is over the target.
        let mut meets: Option<(u32, f64)> = None;
        let mut misses: Option<(u32, f64)> = None;
        for round in 0.. {
            let worst = self.at(interval)?;
            let excess = worst.outages.at_most(worst.seconds) - target;
            let gain = misses.map_or(f64::INFINITY, |(_, before)| before - excess);
            *(if excess <= 0.0 {
                &mut meets
            } else {
                &mut misses
            }) = Some((interval, excess));
            interval = match (meets, misses) {
                (Some((low, _)), None) if low < LONGEST_INTERVAL_S => {
                    LONGEST_INTERVAL_S.min(low * 3)
                }
                (None, Some((high, _))) => {
                    let is_spent = high <= SHORT_INTERVAL_S && gain < LEAST_GAIN * worst.seconds;
                    if high == shortest || is_spent || excess.is_infinite() {
                        break;
                    }
                    shortest.max(high / 2)
                }
                (Some((low, under)), Some((high, over)))
                    if f64::from(high - low) > (f64::from(low) * PRECISION).max(1.0) =>
                {
                    // The outage is nearly in proportion, but a guess from that alone can creep up from one side.
                    let share = (under / (under - over)).clamp(0.0, 1.0);
                    let nudge =
                        f64::from(low) * PRECISION / 3.0 * if excess <= 0.0 { 1.0 } else { -1.0 };
                    let guess = if round % 3 == 2 {
                        f64::from(high - low) / 2.0
                    } else {
                        f64::from(high - low) * share + nudge
                    };
                    (low + guess as u32).clamp(low + 1, high - 1)
                }
                _ => break,
            };
        }
        Ok(meets.map(|(interval, _)| interval))
    }

    /// Of those tried, the one with the shortest outage.
    pub fn best_tried(&self) -> u32 {
        self.tried
            .iter()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(LONGEST_INTERVAL_S, |&(interval, _)| interval)
    }

    /// Intervals up to `widest`, each with its worst recovery.
    pub fn curve(&mut self, widest: u32) -> Result<Vec<[f64; 2]>, RunError> {
        const POINTS: u32 = 6;
        for interval in
            (1..=POINTS).map(|point| (widest * point / POINTS).clamp(1, LONGEST_INTERVAL_S))
        {
            if self
                .tried
                .iter()
                .all(|&(tried, _)| tried.abs_diff(interval) > widest / POINTS / 2)
            {
                self.at(interval)?;
            }
        }
        self.tried.sort_by_key(|&(interval, _)| interval);
        self.tried.dedup_by_key(|(interval, _)| *interval);
        let shown = self
            .tried
            .iter()
            .filter(|&&(interval, seconds)| interval <= widest && seconds.is_finite());
        Ok(shown
            .map(|&(interval, seconds)| [interval.into(), seconds])
            .collect())
    }
}

/// The plan as it is, if it loses structures at the worst moment. Otherwise one for each time at which it loses any,
/// with that failure moved to the worst moment.
fn own_cases(given: &Plan) -> Vec<Plan> {
    let losing = || given.events.iter().filter(|event| loses_structures(event));
    if losing().any(|event| event.at == When::Worst) {
        return vec![given.clone()];
    }
    let mut cases: Vec<Plan> = Vec::new();
    for time in losing().map(|event| event.at) {
        let mut plan = given.clone();
        plan.events.retain(|event| !loses_structures(event));
        plan.events
            .extend(losing().filter(|event| event.at == time).cloned());
        for event in plan
            .events
            .iter_mut()
            .filter(|event| loses_structures(event))
        {
            event.at = When::Worst;
        }
        if cases.iter().all(|case| case.events != plan.events) {
            cases.push(plan);
        }
    }
    cases
}
