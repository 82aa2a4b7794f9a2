//! A better layout: found with the forecast, then run beside today's.

mod commands;
mod cuts;
mod demand;
mod draft;
mod files;
mod moves;
mod names;
mod queues;
mod runbook;
mod search;
mod structures;
mod worse;

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use self::{draft::Draft, runbook::Runbook, search::Search};
pub use self::{
    moves::{Move, MoveError},
    runbook::Step,
};
use super::{
    PlanError,
    runs::{
        Runs, add_notes, backup_log_an_hour, duration_for_worst, every_structure_fails,
        failures_of, growth_notes, loses_structures,
    },
};
use crate::{
    experiment::{
        Monitor, RunError, Scenario,
        exposure::time_of_failure,
        results::{Detail, Exposure, Inputs, RunResult, SCHEMA},
    },
    formats::cfrm::PolicyChange,
    model::{profile::Profile, text::abridged},
    scenario::{plan::Plan, timetable::Timetable},
};

/// What to advise on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AdviceQuestion {
    /// Today's layout, if it is not the scenario's first.
    pub layout: Option<String>,
    /// For the flows that have no `outage_target`.
    pub target: Option<Duration>,
    /// The kinds of change that it may not make.
    pub forbid: Vec<Move>,
    /// Told how the runs are going.
    pub monitor: Monitor,
}

/// Today's layout beside a proposal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "advice")]
#[non_exhaustive]
pub struct Advice {
    /// The version of the JSON.
    pub schema: u32,
    /// The scenario's name.
    pub scenario: String,
    /// The hardware profile.
    pub profile: String,
    /// The seed of the simulations.
    pub seed: u64,
    /// The failure that the outages are for, as a phrase.
    pub failure: String,
    /// As it is.
    pub today: Assessment,
    /// `None` if no change would help.
    pub proposal: Option<Assessment>,
    /// What the proposal changes, and why.
    pub changes: Vec<String>,
    /// What it makes worse.
    #[serde(default)]
    pub worse: Vec<String>,
    /// The applications that must name another queue.
    #[serde(default)]
    pub applications_to_change: Vec<String>,
    /// What stands in the way of a better layout, and what the proposal takes for granted.
    #[serde(default)]
    pub obstacles: Vec<String>,
    /// How to get there, in order.
    pub steps: Vec<Step>,
    /// How to return from there to today, in order.
    #[serde(default)]
    pub way_back: Vec<Step>,
    /// The whole of the proposal, or of today if there is none, as MQSC.
    pub mqsc: String,
    /// The site's CFRM policy with only the proposal's changes or, if the scenario has none, statements for every structure.
    pub cfrm: String,
    /// From today's policy to that one, as a unified diff.
    #[serde(default)]
    pub policy_diff: String,
    /// The same, keyword by keyword.
    #[serde(default)]
    pub policy_changes: Vec<PolicyChange>,
    /// Only the statements that are new or changed.
    #[serde(default)]
    pub cfrm_changes: String,
    /// The proposal as a layout to add to the scenario.
    pub layout_toml: String,
    /// What the figures rest on that no source confirms.
    pub assumptions: Vec<String>,
    /// What a reader must know.
    pub notes: Vec<String>,
    /// If its flows have been cut down to some applications, flows, queues or structures: their names as given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

/// One layout, from the run that `compare` makes of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The layout's name.
    pub name: String,
    /// In the scenario's order.
    pub flows: Vec<FlowAssessment>,
    /// What the application structures take in the facilities, second copies included.
    pub facility_bytes: u64,
    /// What backups add to the log in an hour.
    pub backup_log_bytes_an_hour: u64,
    /// When the events at "worst" happened.
    pub worst_at_s: Option<f64>,
    /// How long an operator takes to start a recovery, if any flow's structure needs one.
    #[serde(default)]
    pub operator_delay_s: Option<f64>,
    /// What the failure would do at other times.
    pub exposure: Option<Exposure>,
    /// How much of the run went message by message.
    #[serde(default)]
    pub detail: Detail,
    /// What it was given.
    pub inputs: Inputs,
}

/// One flow in one layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowAssessment {
    /// The flow's name.
    pub name: String,
    /// The application that it belongs to.
    #[serde(default)]
    pub application: String,
    /// Its queue in this layout.
    #[serde(default)]
    pub queue: String,
    /// The structure that holds the queue.
    #[serde(default)]
    pub structure: String,
    /// Whether its messages are persistent.
    #[serde(default)]
    pub persistent: bool,
    /// Its committed puts.
    #[serde(default)]
    pub put: u64,
    /// Its messages whose puts were refused and never tried again.
    #[serde(default)]
    pub dropped: u64,
    /// Simulated, with the logs read one after another; `None` if it never ends.
    pub outage_s: Option<f64>,
    /// With the logs read in parallel, and one after another.
    pub outage_range_s: Option<[f64; 2]>,
    /// The longest that is acceptable.
    pub outage_target_s: Option<f64>,
    /// The forecast outage at the flow's own worst moment, if only that misses the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_at_another_time_s: Option<f64>,
    /// Messages that the failure loses.
    pub lost: u64,
    /// Its messages that are due during its outage: the puts that must wait or fail.
    pub puts_held_up: Option<u64>,
    /// What a simulated put takes, which duplexing lengthens. It is the median, since a few wait out the failure.
    pub put_s: f64,
}

impl Advice {
    /// The steps as an MQSC script for each [part](Step::part), with what to do by hand in comments.
    pub fn migration(&self) -> Vec<String> {
        runbook::scripts(&self.steps)
    }

    /// The same for [the way back](Self::way_back).
    pub fn reversal(&self) -> Vec<String> {
        runbook::scripts(&self.way_back)
    }

    /// Whether the proposal, or today's layout if there is none, meets every target.
    pub fn is_within_reach(&self) -> bool {
        self.proposal
            .as_ref()
            .unwrap_or(&self.today)
            .misses()
            .next()
            .is_none()
    }
}

impl Assessment {
    /// Whether its counts of lost and dropped messages can be compared with the other's.
    pub fn meets_same_load_as(&self, other: &Self) -> bool {
        self.inputs
            .has_same_load_at(self.worst_at_s, other.worst_at_s)
    }

    /// The flows whose outage is over their target, or endless.
    pub fn misses(&self) -> impl Iterator<Item = &FlowAssessment> {
        self.flows.iter().filter(|flow| flow.misses())
    }
}

impl FlowAssessment {
    /// Whether its outage is over its target, or endless.
    pub fn misses(&self) -> bool {
        let longest = self.missed_at_another_time_s.or(self.outage_s);
        longest.is_none_or(|outage| self.outage_target_s.is_some_and(|target| outage > target))
    }
}

/// Looks for the least change that meets every flow's outage target within the facilities' memory. With no targets,
/// it frees the non-persistent flows from waiting for recoveries.
///
/// # Errors
/// If there is no such layout or no flow, or a simulation fails.
pub fn advise(
    scenario: &Scenario,
    profile: &Profile,
    question: &AdviceQuestion,
) -> Result<Advice, PlanError> {
    let named = scenario.plans().iter().position(|plan| {
        question
            .layout
            .as_ref()
            .is_none_or(|name| *name == plan.name)
    });
    let choice = || {
        PlanError::Question(format!(
            "the scenario has no such layout; it has {}",
            abridged(
                scenario.layout_names().map(str::to_owned).collect(),
                20,
                ", "
            )
        ))
    };
    let place = named.ok_or_else(choice)?;
    let runs = Runs {
        scenario,
        profile,
        monitor: &question.monitor,
    };
    let mut today = scenario.plans()[place].clone();
    PlanError::unless(
        !today.flows.is_empty(),
        "the scenario has no flows to advise on; import SMF data with it, or add some",
    )?;
    for flow in &mut today.flows {
        flow.outage_target = flow.outage_target.or(question.target);
    }
    let mut notes = scenario.caveats();
    let adds_failure = !today.events.iter().any(loses_structures);
    if adds_failure {
        notes.push(add_failure(&mut today));
    }

    let (proposal, mut obstacles) = Search::new(runs, &today, &question.forbid)?.best()?;
    obstacles.extend(proposal.iter().flat_map(|draft| draft.guesses.clone()));
    let plans: Vec<_> = [&today]
        .into_iter()
        .chain(proposal.as_ref().map(|draft| &draft.plan))
        .collect();
    let simulated = runs.compare(plans.iter().copied().cloned().collect())?;
    let mut assessments = Vec::new();
    for (plan, result) in plans.iter().zip(&simulated.layouts) {
        assessments.push(assess(runs, plan, &result.runs[0], &mut notes)?);
    }
    add_notes(&mut notes, simulated.notes.iter().cloned());
    let mut assessments = assessments.into_iter();

    let before = files::with_data_set_names(&today);
    let advised = files::with_data_set_names(plans[plans.len() - 1]);
    let policy = scenario.policy(place);
    let edited = policy.edited(
        (&before.layout, before.group.members.len()),
        (&advised.layout, advised.group.members.len()),
        &proposal
            .as_ref()
            .map(|draft| draft.origins.clone())
            .unwrap_or_default(),
    );
    let is_changed = |name: &str| edited.changes.iter().any(|change| change.structure == name);
    let runbook = Runbook::new(&before, &advised, policy.name(), &edited.changes);
    let failure = if adds_failure {
        "\n[[events]]\nat = \"worst\"\nfail = \"structures\"\n"
    } else {
        ""
    };
    let own_policy = scenario.written_policy(place).map(|_| edited.text.as_str());
    let as_toml = |draft: &Draft| files::as_layout(&today, &draft.plan, own_policy) + failure;
    let assessed_today = assessments.next().unwrap_or_default();
    let assessed_proposal = assessments.next();
    let mut worse = assessed_proposal
        .as_ref()
        .map(|after| worse::list(&assessed_today, after))
        .unwrap_or_default();
    worse.extend(proposal.iter().flat_map(|draft| draft.costs.clone()));
    worse.extend(worse::unchecked(&today.layout, &advised.layout, &worse));
    let changed: BTreeSet<_> = queues::rerouted(&today, &advised)
        .map(|(flow, _)| flow.application.clone())
        .collect();
    Ok(Advice {
        schema: SCHEMA,
        scenario: scenario.name().to_owned(),
        profile: profile.name().to_owned(),
        seed: today.run.seed,
        failure: failures_of(&today),
        today: assessed_today,
        proposal: assessed_proposal,
        changes: proposal
            .as_ref()
            .map(|draft| draft.changes.clone())
            .unwrap_or_default(),
        worse,
        applications_to_change: changed.into_iter().collect(),
        obstacles,
        steps: proposal
            .as_ref()
            .map(|_| runbook.forward())
            .unwrap_or_default(),
        way_back: proposal
            .as_ref()
            .map(|_| runbook.back())
            .unwrap_or_default(),
        mqsc: files::whole_mqsc(&advised.layout),
        cfrm_changes: policy.statements_in(&edited.text, is_changed),
        layout_toml: proposal.as_ref().map(as_toml).unwrap_or_default(),
        cfrm: edited.text,
        policy_diff: edited.diff,
        policy_changes: edited.changes,
        only: Vec::new(),
        assumptions: simulated.assumptions,
        notes,
    })
}

/// For a scenario that loses no structure. Gives a note that says what was added.
fn add_failure(plan: &mut Plan) -> String {
    plan.events.push(every_structure_fails());
    let duration = duration_for_worst(plan);
    let mut note =
        "The scenario loses no structure, so every structure fails at the worst moment".to_owned();
    if duration > plan.run.duration {
        let written = humantime::format_duration(duration).to_string();
        note += &format!(" of a run of {written}");
        plan.set_duration(duration);
        plan.set.insert("run.duration".to_owned(), written);
    }
    note + ". Add events of your own to plan for something else."
}

fn assess(
    runs: Runs,
    plan: &Plan,
    run: &RunResult,
    notes: &mut Vec<String>,
) -> Result<Assessment, RunError> {
    let failed_at = time_of_failure(plan).and_then(|when| plan.time_of(when));
    let failed_at = failed_at
        .or(run.worst_at_s.map(Duration::from_secs_f64))
        .unwrap_or_default();
    // Applications would go on putting after the run has ended.
    let mut longer = plan.clone();
    longer.set_duration(
        failed_at
            + Duration::from_secs_f64(
                run.flows
                    .iter()
                    .filter_map(|flow| flow.outage_s)
                    .fold(1.0, f64::max),
            ),
    );
    let mut held_up = vec![0.0; plan.flows.len()];
    for head in 0..plan.flows.len() {
        let rates = Timetable::of_rate(&longer, head);
        for flow in plan.steps(head) {
            held_up[flow] += rates.between(
                failed_at,
                failed_at + Duration::from_secs_f64(run.flows[flow].outage_s.unwrap_or(0.0)),
            );
        }
    }
    let flows = run
        .flows
        .iter()
        .zip(held_up)
        .map(|(flow, held_up)| FlowAssessment {
            name: flow.name.clone(),
            application: flow.application.clone(),
            outage_s: flow.outage_s,
            outage_range_s: flow.outage_range_s,
            outage_target_s: flow.outage_target_s,
            missed_at_another_time_s: flow.missed_at_another_time_s,
            queue: flow.queue.clone(),
            structure: flow.structure.clone(),
            persistent: flow.persistent,
            put: flow.put,
            dropped: flow.dropped,
            lost: flow.lost,
            puts_held_up: flow.outage_s.map(|_| held_up.round() as u64),
            put_s: flow.put_s.p50,
        });
    let (calm, overloads) = runs.foresee_calm(plan)?;
    add_notes(notes, overloads);
    add_notes(notes, growth_notes(plan, &calm));
    let mut homes = plan
        .flows
        .iter()
        .filter_map(|flow| plan.layout.structure_of(&flow.queue));
    let needs_operator = homes.any(|(_, home)| home.recover && !home.recovers_automatically());
    Ok(Assessment {
        operator_delay_s: needs_operator.then_some(plan.run.operator_delay.as_secs_f64()),
        name: plan.name.clone(),
        flows: flows.collect(),
        facility_bytes: plan.layout.facility_bytes(),
        backup_log_bytes_an_hour: backup_log_an_hour(plan, &calm) as u64,
        worst_at_s: run.worst_at_s,
        exposure: run.exposure.clone(),
        detail: run.detail,
        inputs: plan.into(),
    })
}
