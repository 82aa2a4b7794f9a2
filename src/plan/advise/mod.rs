//! A better layout: found with the closed forms, then simulated beside today's.

mod draft;
mod search;
mod steps;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::search::{Failure, Search};
use super::{PlanError, estimate::Steady};
use crate::{
    experiment::{
        Compare, Scenario,
        results::{FlowResult, Inputs, SCHEMA},
        scenario::plan::{Action, Plan},
    },
    formats::cfrm,
    model::{name::abridged, profile::Profile, target::Target},
};

/// What to advise on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AdviceQuestion {
    /// Today's layout, if it is not the scenario's first.
    pub layout: Option<String>,
    /// For the flows that have no `outage_target`.
    pub target: Option<Duration>,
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
    /// How to get there, in order.
    pub steps: Vec<Step>,
    /// The whole of the proposal, or of today if there is none, as MQSC.
    pub mqsc: String,
    /// Its structures, as statements of a CFRM policy.
    pub cfrm: String,
    /// The proposal as a layout to add to the scenario.
    pub layout_toml: String,
    /// What the figures rest on that no source confirms.
    pub assumptions: Vec<String>,
    /// What a reader must know.
    pub notes: Vec<String>,
}

/// One layout, simulated at its worst moment.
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
    /// What it was given.
    pub inputs: Inputs,
}

/// One flow in one layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowAssessment {
    /// The flow's name.
    pub name: String,
    /// Simulated, with the logs read one after another.
    pub outage_s: f64,
    /// With the logs read in parallel, and one after another.
    pub outage_range_s: [f64; 2],
    /// The longest that is acceptable.
    pub outage_target_s: Option<f64>,
    /// Messages that the simulated failure lost.
    pub lost: u64,
    /// Its rate times its outage: the puts that must wait or fail.
    pub puts_held_up: u64,
    /// The mean of a simulated put, which duplexing lengthens.
    pub put_s: f64,
}

/// One step of a migration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// What to do.
    pub text: String,
    /// The commands for it, if it has any.
    pub mqsc: String,
}

impl Advice {
    /// The steps as one MQSC script, with what to do by hand in comments.
    pub fn migration(&self) -> String {
        let comment = textwrap::Options::new(72).initial_indent("* ").subsequent_indent("*    ");
        let step = |(number, step): (u32, &Step)| {
            let text = format!("{number}. {}", step.text.replace(char::is_control, " "));
            format!("{}\n{}", textwrap::fill(&text, &comment), step.mqsc)
        };
        (1..).zip(&self.steps).map(step).collect::<Vec<_>>().join("\n")
    }

    /// Whether the proposal, or today's layout if there is none, meets every target.
    pub fn is_within_reach(&self) -> bool {
        self.proposal.as_ref().unwrap_or(&self.today).misses().next().is_none()
    }
}

impl Assessment {
    /// The flows whose outage is over their target.
    pub fn misses(&self) -> impl Iterator<Item = &FlowAssessment> {
        self.flows.iter().filter(|flow| flow.outage_target_s.is_some_and(|target| flow.outage_s > target))
    }
}

/// Looks for the least change that meets every flow's outage target within the facilities' memory. With no targets,
/// it frees the non-persistent flows from waiting for recoveries.
///
/// # Errors
/// If there is no such layout or no flow, or a simulation fails.
pub fn advise(scenario: &Scenario, profile: &Profile, question: &AdviceQuestion) -> Result<Advice, PlanError> {
    let named = scenario.plans().iter().find(|plan| question.layout.as_ref().is_none_or(|name| *name == plan.name));
    let choice = || {
        PlanError::Question(format!(
            "the scenario has no such layout; it has {}",
            abridged(scenario.layout_names().map(str::to_owned).collect(), 20, ", ")
        ))
    };
    let mut today = named.ok_or_else(choice)?.clone();
    PlanError::unless(
        !today.flows.is_empty(),
        "the scenario has no flows to advise on; import SMF data with it, or add some",
    )?;
    PlanError::unless(
        today.run.backup_every.is_some(),
        "with backup_every = \"never\" a recovery has no worst case; set an interval",
    )?;
    today.flows.iter_mut().for_each(|flow| flow.outage_target = flow.outage_target.or(question.target));

    let costs = profile.costs();
    let search = Search { today: &today, costs: &costs, failure: Failure::feared_in(&today) };
    let (proposal, mut notes) = search.best();
    let plans: Vec<_> = [&today].into_iter().chain(proposal.as_ref().map(|draft| &draft.plan)).collect();
    let simulated = Compare::new(&scenario.with_plans(plans.iter().map(|plan| search.worst_case(plan)).collect()))
        .model(profile)?;
    let mut assessments =
        plans.iter().zip(&simulated.layouts).map(|(plan, layout)| assess(&search, plan, &layout.runs[0].flows));
    notes.extend(Steady::of(&today).overloads(&costs).into_iter().chain(scenario.caveats()));
    if today.events.iter().any(|event| matches!(event.action, Action::Fail(Target::Facility(_) | Target::Power))) {
        notes.push(
            "Only the application structures fail here. Losing a facility or power can add the admin structure's rebuild \
             and the members' restart: add the proposal to the scenario, and run compare."
                .to_owned(),
        );
    }
    let advised = steps::with_data_set_names(plans[plans.len() - 1]);
    let own = "Each queue holds its backlog, every working member's log is read, and the log since the backup is a count of bytes";
    Ok(Advice {
        schema: SCHEMA,
        scenario: scenario.name().to_owned(),
        profile: profile.name().to_owned(),
        seed: today.run.seed,
        failure: search.failure.described().to_owned(),
        today: assessments.next().unwrap_or_default(),
        proposal: assessments.next(),
        changes: proposal.as_ref().map(|draft| draft.changes.clone()).unwrap_or_default(),
        steps: if proposal.is_some() { steps::migration(&today, &advised) } else { Vec::new() },
        mqsc: advised.layout.to_mqsc(),
        cfrm: cfrm::write::policy(&advised.group.name, advised.group.members.len(), &advised.layout),
        layout_toml: proposal.as_ref().map(|draft| steps::as_layout(&draft.plan)).unwrap_or_default(),
        assumptions: simulated.assumptions.iter().cloned().chain([own.to_owned()]).collect(),
        notes,
    })
}

fn assess(search: &Search, plan: &Plan, results: &[FlowResult]) -> Assessment {
    let steady = Steady::of(plan);
    let flows = results.iter().zip(&steady.rates).map(|(result, rate)| {
        let outage_s = result.outage_s.unwrap_or(f64::MAX);
        FlowAssessment {
            name: result.name.clone(),
            outage_s,
            outage_range_s: result.outage_range_s.unwrap_or([outage_s; 2]),
            outage_target_s: result.outage_target_s,
            lost: result.lost,
            puts_held_up: (rate * outage_s).round() as u64,
            put_s: result.put_s.mean,
        }
    });
    let (facility_bytes, backup_log_bytes_an_hour) =
        (plan.layout.facility_bytes(), search.backup_log_an_hour(plan) as u64);
    Assessment {
        name: plan.name.clone(),
        flows: flows.collect(),
        facility_bytes,
        backup_log_bytes_an_hour,
        inputs: plan.into(),
    }
}
