//! A better layout: found with the closed forms, then simulated beside today's.

mod draft;
mod failure;
mod search;
mod steps;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::{failure::Failure, search::Search};
use super::{
    PlanError,
    estimate::{Recoveries, Steady, Throughput, grown},
};
use crate::{
    experiment::{
        Compare, Scenario,
        results::{Inputs, LayoutResult, SCHEMA},
    },
    formats::cfrm::{Statements, write::Policy},
    model::{
        profile::Profile,
        text::{abridged, printable},
    },
    scenario::plan::Plan,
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
    /// What stands in the way of a better layout.
    #[serde(default)]
    pub obstacles: Vec<String>,
    /// How to get there, in order.
    pub steps: Vec<Step>,
    /// The whole of the proposal, or of today if there is none, as MQSC.
    pub mqsc: String,
    /// Its structures, as statements of a CFRM policy.
    pub cfrm: String,
    /// Only the statements that are new or changed.
    #[serde(default)]
    pub cfrm_changes: String,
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
    /// Simulated, with the logs read one after another; `None` if it never ends.
    pub outage_s: Option<f64>,
    /// With the logs read in parallel, and one after another.
    pub outage_range_s: Option<[f64; 2]>,
    /// The longest that is acceptable.
    pub outage_target_s: Option<f64>,
    /// Messages that the failure loses, a non-persistent backlog included.
    pub lost: u64,
    /// Its rate times its outage: the puts that must wait or fail.
    pub puts_held_up: Option<u64>,
    /// What a simulated put takes, which duplexing lengthens. It is the median, since a few wait out the failure.
    pub put_s: f64,
}

/// One step of a migration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// 1 prepares and deletes nothing, 2 changes over, and 3 tidies up. Each must have worked before the next is run.
    #[serde(default)]
    pub part: u8,
    /// What to do.
    pub text: String,
    /// The commands for it, if it has any.
    pub mqsc: String,
}

impl Advice {
    /// The steps as an MQSC script for each [part](Step::part), with what to do by hand in comments.
    pub fn migration(&self) -> Vec<String> {
        let comment = textwrap::Options::new(72).initial_indent("* ").subsequent_indent("*    ");
        let step = |(number, step): (u32, &Step)| {
            let text = format!("{number}. {}", printable(&step.text));
            format!("{}\n{}", textwrap::fill(&text, &comment), step.mqsc)
        };
        let script = |part| {
            let order = if part > 1 {
                format!(" Run it only if every command of part {} worked.", part - 1)
            } else {
                String::new()
            };
            let steps = (1..).zip(&self.steps).filter(|(_, one)| one.part == part).map(step);
            [format!("* Part {part} of 3.{order}\n")].into_iter().chain(steps).collect::<Vec<_>>().join("\n")
        };
        (1..=3).map(script).collect()
    }

    /// Whether the proposal, or today's layout if there is none, meets every target.
    pub fn is_within_reach(&self) -> bool {
        self.proposal.as_ref().unwrap_or(&self.today).misses().next().is_none()
    }
}

impl Assessment {
    /// The flows whose outage is over their target, or endless.
    pub fn misses(&self) -> impl Iterator<Item = &FlowAssessment> {
        self.flows.iter().filter(|flow| flow.misses())
    }
}

impl FlowAssessment {
    /// Whether its outage is over its target, or endless.
    pub fn misses(&self) -> bool {
        self.outage_s.is_none_or(|outage| self.outage_target_s.is_some_and(|target| outage > target))
    }
}

/// Looks for the least change that meets every flow's outage target within the facilities' memory. With no targets,
/// it frees the non-persistent flows from waiting for recoveries.
///
/// # Errors
/// If there is no such layout or no flow, or a simulation fails.
pub fn advise(scenario: &Scenario, profile: &Profile, question: &AdviceQuestion) -> Result<Advice, PlanError> {
    let named = scenario.plans().iter().position(|plan| question.layout.as_ref().is_none_or(|name| *name == plan.name));
    let choice = || {
        PlanError::Question(format!(
            "the scenario has no such layout; it has {}",
            abridged(scenario.layout_names().map(str::to_owned).collect(), 20, ", ")
        ))
    };
    let (place, costs) = (named.ok_or_else(choice)?, profile.costs());
    let given = &scenario.plans()[place];
    let (mut today, mut notes) = grown(given, &costs);
    PlanError::unless(
        !today.flows.is_empty(),
        "the scenario has no flows to advise on; import SMF data with it, or add some",
    )?;
    PlanError::unless(
        today.run.backup_every.is_some(),
        "with backup_every = \"never\" a recovery has no worst case; set an interval",
    )?;
    today.flows.iter_mut().for_each(|flow| flow.outage_target = flow.outage_target.or(question.target));

    let search = Search { today: &today, costs: &costs, failures: Failure::feared_in(&today) };
    let (proposal, obstacles) = search.best();
    let plans: Vec<_> = [&today].into_iter().chain(proposal.as_ref().map(|draft| &draft.plan)).collect();
    let cases = plans.iter().flat_map(|plan| search.worst_cases(plan));
    let simulated = Compare::new(&scenario.with_plans(cases.collect())).model(profile)?;
    let results = simulated.layouts.chunks(search.failures.len());
    let mut assessments = plans.iter().zip(results).map(|(plan, results)| assess(&search, given, plan, results));
    notes.extend(remarks(&search).into_iter().chain(scenario.caveats()));

    let (advised, unread) = (steps::with_data_set_names(plans[plans.len() - 1]), Statements::new());
    let stated = scenario.provenance().get(place).map_or(&unread, |source| &source.definitions.statements);
    let policy = Policy { group: &today.group.name, members: today.group.members.len(), layout: &today.layout, stated };
    let (before, after) = (policy.statements(), Policy { layout: &advised.layout, ..policy }.statements());
    let (in_policy, changed): (Vec<_>, String) = after.iter().filter(|one| !before.contains(one)).cloned().unzip();
    let marked = after
        .iter()
        .map(|one| format!("  /* {} */\n{}", if before.contains(one) { "Unchanged" } else { "NEW OR CHANGED" }, one.1));
    let failures: Vec<_> = search.failures.iter().map(Failure::described).collect();
    let own = "Each queue holds its backlog, every working member's log is read, and the log since the backup is a count of bytes";
    Ok(Advice {
        schema: SCHEMA,
        scenario: scenario.name().to_owned(),
        profile: profile.name().to_owned(),
        seed: today.run.seed,
        failure: format!("{}, just before a backup would count", failures.join(", or ")),
        today: assessments.next().unwrap_or_default(),
        proposal: assessments.next(),
        changes: proposal.as_ref().map(|draft| draft.changes.clone()).unwrap_or_default(),
        obstacles,
        steps: if proposal.is_some() { steps::migration(&today, &advised, in_policy) } else { Vec::new() },
        mqsc: steps::whole_mqsc(&advised.layout),
        cfrm: format!("{}{}", policy.caution(), marked.collect::<String>()),
        cfrm_changes: if changed.is_empty() { changed } else { format!("{}{changed}", policy.caution()) },
        layout_toml: proposal.as_ref().map(|draft| steps::as_layout(&draft.plan)).unwrap_or_default(),
        assumptions: simulated.assumptions.iter().cloned().chain([own.to_owned()]).collect(),
        notes,
    })
}

fn remarks(search: &Search) -> Vec<String> {
    let (steady, left_out) = (Steady::of(search.today), Failure::left_out_of(search.today));
    let left_out = (!left_out.is_empty()).then(|| {
        let names = abridged(left_out, 5, ", ");
        format!("This leaves out the failure of {names}. Add any proposal to the scenario, and run compare for that.")
    });
    let overloads = Throughput::of(&steady, search.costs).overloads();
    overloads.into_iter().chain(Recoveries::batch_note(&steady)).chain(left_out).collect()
}

/// `results` has one for each failure, and each flow is judged by its worst.
fn assess(search: &Search, given: &Plan, plan: &Plan, results: &[LayoutResult]) -> Assessment {
    let (steady, blows) = (Steady::of(plan), search.blows(plan));
    let flows = plan.flows.iter().enumerate().filter_map(|(place, flow)| {
        let own = || results.iter().map(|layout| &layout.runs[0].flows[place]);
        let worst = own().max_by(|a, b| a.outage_or_infinity().total_cmp(&b.outage_or_infinity()))?;
        let home = plan.layout.structure_of(&flow.queue).filter(|_| !flow.persistent);
        // The simulated servers have made a start on the backlog, which real ones would not have.
        let loses_backlog = home.is_some_and(|(home, _)| blows.iter().any(|blow| blow.lost.contains_key(home)));
        Some(FlowAssessment {
            name: flow.name.clone(),
            outage_s: worst.outage_s,
            outage_range_s: worst.outage_s.map(|outage| worst.outage_range_s.unwrap_or([outage; 2])),
            outage_target_s: worst.outage_target_s,
            lost: own().map(|result| result.lost).fold(if loses_backlog { flow.backlog } else { 0 }, u64::max),
            puts_held_up: worst.outage_s.map(|outage| (steady.rates[place] * outage).round() as u64),
            put_s: worst.put_s.p50,
        })
    });
    let mut as_given = plan.clone();
    as_given.flows.iter_mut().zip(&given.flows).for_each(|(flow, given)| flow.backlog = given.backlog);
    let (facility_bytes, backup_log_bytes_an_hour) =
        (plan.layout.facility_bytes(), search.backup_log_an_hour(plan) as u64);
    Assessment {
        name: plan.name.clone(),
        flows: flows.collect(),
        facility_bytes,
        backup_log_bytes_an_hour,
        inputs: (&as_given).into(),
    }
}
