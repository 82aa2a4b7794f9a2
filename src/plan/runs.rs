//! What the planning commands share: forecasts to search with, and the runs that `compare` would make.

use std::time::Duration;

use super::PlanError;
use crate::{
    client::EventKind,
    experiment::{
        Compare, Monitor, RunError, Scenario,
        modelling::{self, FORECAST_ERROR, Foreseen, NoteKind, Survey},
        results::{Comparison, RunResult},
    },
    model::{cost::LogVolume, profile::Profile, target::Target, text::abridged},
    platform::live,
    scenario::plan::{Action, Event, LONGEST_RUN, Plan, When, Worst},
};

/// A run goes on this long after the backup that a worst failure may wait for.
const AFTER_THE_BACKUP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(super) struct Runs<'a> {
    pub scenario: &'a Scenario,
    pub profile: &'a Profile,
    pub monitor: &'a Monitor,
}

/// A plan's outages by the forecast: for a failure at "worst", the longest at any moment.
pub(super) struct Outages {
    /// By structure, in seconds. Infinite for one that never ends.
    pub by_structure: Vec<f64>,
    /// What chance may add to a recovery.
    chance: f64,
    pub foreseen: Foreseen,
}

impl Runs<'_> {
    /// The layouts of the result are the plans, in order.
    pub fn compare(&self, plans: Vec<Plan>) -> Result<Comparison, PlanError> {
        Ok(Compare::new(&self.scenario.with_plans(plans))
            .monitor(self.monitor.clone())
            .model(self.profile)?)
    }

    /// Each plan's run, in order.
    pub fn of_each(&self, plans: Vec<Plan>) -> Result<Vec<RunResult>, PlanError> {
        Ok(self
            .compare(plans)?
            .layouts
            .into_iter()
            .flat_map(|layout| layout.runs)
            .collect())
    }

    pub fn foresee(&self, plan: &Plan) -> Result<Foreseen, RunError> {
        modelling::foresee(plan, self.profile)
    }

    /// A forecast with no structure lost, and its notes. An outage at the end of a run would hide an overload.
    pub fn foresee_calm(&self, plan: &Plan) -> Result<(Foreseen, Vec<String>), RunError> {
        let mut calm = plan.clone();
        calm.events.retain(|event| !loses_structures(event));
        calm.run.samples = Some(plan.sample_times());
        let foreseen = self.foresee(&calm)?;
        let overloads = foreseen
            .outcome
            .notes
            .iter()
            .filter(|note| note.kind == NoteKind::Overload);
        let notes = overloads
            .map(|note| format!("In {}, {}", plan.name, note.text))
            .collect();
        Ok((foreseen, notes))
    }

    pub fn with_worst_found(&self, plan: &Plan) -> Result<Plan, RunError> {
        let exposed = if plan.asks_for_worst() {
            modelling::survey(plan, self.profile)?.exposed
        } else {
            None
        };
        Ok(Plan {
            worst: exposed.map(|exposed| exposed.worst(plan)),
            ..plan.clone()
        })
    }

    /// The structures that the plan's failures leave to be recovered.
    pub fn recovered_in(&self, plan: &Plan) -> Result<Vec<String>, RunError> {
        let at_once = Some(Worst {
            at: Duration::ZERO,
            backup: None,
        });
        let mut empty = Plan {
            events: plan.events.clone(),
            worst: at_once,
            ..plan.without_load()
        };
        empty.run.duration = plan.run.duration;
        empty
            .events
            .retain(|event| event.action.changes_the_group());
        let failed = self
            .foresee(&empty)?
            .outcome
            .events
            .into_iter()
            .filter(|event| event.kind == EventKind::StructureFailed);
        let is_recoverable = |name: &String| {
            plan.layout
                .structures
                .get(name.as_str())
                .is_some_and(|one| one.recover)
        };
        Ok(failed
            .map(|event| event.subject)
            .filter(is_recoverable)
            .collect())
    }

    pub fn outages(&self, plan: &Plan) -> Result<Outages, RunError> {
        let Survey { baseline, exposed } = match plan.asks_for_worst() {
            true => modelling::survey(plan, self.profile)?,
            false => Survey {
                baseline: self.foresee(plan)?,
                exposed: None,
            },
        };
        let outages = baseline
            .outcome
            .structures
            .iter()
            .enumerate()
            .map(|(structure, status)| {
                let at_worst = exposed
                    .as_ref()
                    .map_or(0.0, |exposed| exposed.longest(structure));
                if status.available {
                    status.outage.as_secs_f64() + at_worst
                } else {
                    f64::INFINITY
                }
            });
        Ok(Outages {
            by_structure: outages.collect(),
            chance: self.chance(plan, &baseline),
            foreseen: baseline,
        })
    }

    /// The time to read three standard deviations of the log in the longest stretch between backups.
    fn chance(&self, plan: &Plan, foreseen: &Foreseen) -> f64 {
        let mut variance = 0.0;
        for (index, flow) in plan.flows.iter().enumerate() {
            let steps = plan
                .steps(index)
                .map(|step| &plan.flows[step])
                .filter(|step| step.persistent);
            let square = |&(length, share): &(u32, f64)| {
                share * LogVolume::of_a_message(length.into(), 1).powi(2)
            };
            let bytes: f64 = steps
                .map(|step| step.size.0.iter().map(square).sum::<f64>().sqrt())
                .sum();
            let mean_rate = foreseen.forecasted.outlook.tallies[index].calls[0]
                / plan.run.duration.as_secs_f64();
            variance += flow.rate.highest().max(mean_rate) * bytes * bytes;
        }
        let run = &plan.run;
        let stretch = run
            .backup_every
            .map_or(run.duration, |every| run.duration.min(every + run.exclint));
        let seconds_a_byte = plan
            .profile
            .apply(self.profile)
            .costs()
            .log_read
            .nanos_per_byte
            / 1e9;
        3.0 * (variance * stretch.as_secs_f64()).sqrt() * seconds_a_byte
    }
}

impl Outages {
    /// An outage that ends with a recovery, with room for the forecast's error and for chance.
    pub fn at_most(&self, outage: f64) -> f64 {
        outage * (1.0 + FORECAST_ERROR) + self.chance
    }
}

/// The work for each item, on all cores.
pub(super) fn on_all_cores<I: Send, T: Send, E: Send>(
    items: Vec<I>,
    work: impl Fn(I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    live::map_on_threads(live::cores(), items, work)
        .into_iter()
        .collect()
}

/// Whether it can cost an application structure its messages.
pub(super) fn loses_structures(event: &Event) -> bool {
    matches!(
        event.action,
        Action::Fail(
            Target::Structures
                | Target::Structure(_)
                | Target::Facility(_)
                | Target::DataSet(..)
                | Target::Power
        )
    )
}

pub(super) fn every_structure_fails() -> Event {
    Event {
        at: When::Worst,
        action: Action::Fail(Target::Structures),
        written: None,
    }
}

/// How long a run must be for a recovery to read a whole backup interval and EXCLINT of log.
pub(super) fn duration_for_worst(plan: &Plan) -> Duration {
    let run = &plan.run;
    let Some(every) = run.backup_every else {
        return run.duration;
    };
    let rounds = 1 + run.exclint.as_nanos().div_ceil(every.as_nanos()) as u32;
    run.duration
        .max(every * rounds + run.operator_delay + AFTER_THE_BACKUP)
        .min(LONGEST_RUN)
}

/// The plan's failures, as a phrase.
pub(super) fn failures_of(plan: &Plan) -> String {
    let phrases = plan.events.iter().filter_map(|event| {
        let what = match &event.action {
            Action::Fail(Target::Structures) => {
                "every structure fails at once (of a duplexed one, one copy)".to_owned()
            }
            Action::Fail(Target::Structure(name)) => format!("structure {name} fails"),
            Action::Fail(Target::Facility(name)) => format!("facility {name} fails"),
            Action::Fail(Target::Member(name)) => format!("member {name} fails"),
            Action::Fail(Target::Admin) => "the admin structure fails".to_owned(),
            Action::Fail(Target::Power) => "the power fails".to_owned(),
            Action::Fail(other) => format!("{other} fails"),
            _ => return None,
        };
        Some(match event.at {
            When::After(delay) => format!("{what} after {}", humantime::format_duration(delay)),
            When::Worst => format!("{what} at the worst moment"),
        })
    });
    abridged(phrases.collect(), 4, ", and ")
}

/// What a reader must know of persistent queues that only grow, since recoveries grow with them.
pub(super) fn growth_notes(plan: &Plan, foreseen: &Foreseen) -> Vec<String> {
    let outlook = &foreseen.forecasted.outlook;
    let mut notes = Vec::new();
    for (queue, record) in outlook.classes.queues().iter().zip(&outlook.records.queues) {
        let tallies = || {
            queue
                .flows
                .iter()
                .map(|&flow| (&plan.flows[flow], &outlook.tallies[flow]))
        };
        let grows = tallies()
            .any(|(flow, tally)| flow.persistent && flow.expiry.is_none() && tally.calls[0] > 0.0);
        if grows
            && tallies().all(|(_, tally)| tally.calls[1] == 0.0)
            && record.first_at_maxdepth.is_none()
        {
            notes.push(format!(
                "{} has no servers, so its depth grows without limit, and recoveries with it. These figures are for \
                 up to the {:.0} messages that it holds after {}; give it the servers that drain it.",
                queue.name,
                record.peak_depth,
                humantime::format_duration(plan.run.duration)
            ));
        }
    }
    notes
}

/// Adds those that are new.
pub(super) fn add_notes(notes: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for note in more {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}

/// What the scheduled backups log in an hour, on average. A run too short for one goes by the backup taken in setting up.
pub(super) fn backup_log_an_hour(plan: &Plan, foreseen: &Foreseen) -> f64 {
    let history = &foreseen.forecasted.outlook.history;
    let rounds = history.rounds();
    let first = || {
        (0..plan.layout.structures.len())
            .filter_map(|one| history.backups(one).first())
            .map(|one| one.bytes)
            .sum()
    };
    let mean = if rounds.is_empty() {
        first()
    } else {
        rounds.iter().sum::<f64>() / rounds.len() as f64
    };
    plan.run
        .backup_every
        .map_or(0.0, |every| mean * 3600.0 / every.as_secs_f64())
}
