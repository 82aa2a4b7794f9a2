//! The way to one modelled run: a forecast finds the worst moment and what the run will take, and then the engine runs
//! all of it or windows of it. Every command that models a scenario comes through here.

use std::time::Duration;

pub(crate) use super::run::NoteKind;
use super::{
    error::RunError,
    exposure::{Exposed, time_of_failure},
    footprint::{self, Footprint},
    results::{self, Exposure, FlowResult},
    run::{self, Forecasted, Note, Outcome, Progress, Resolution},
    windows::{Windows, merged},
};
use crate::{
    model::{definition::Duplex, name::ADMIN_STRUCTURE, profile::Profile, text::abridged},
    scenario::plan::{Action, Detail, Plan},
};

/// The most work, in messages, that runs in full detail unless that is asked for: a few seconds, and a minute or so.
const FULL_BY_DEFAULT: f64 = 2.0e6;
const FULL_IF_THOROUGH: f64 = 25.0e6;

/// The share by which an outage may differ from its forecast, beside what chance adds.
pub(crate) const FORECAST_ERROR: f64 = 0.005;

/// A plan's run as amounts alone, with no window.
pub(crate) struct Foreseen {
    pub outcome: Outcome,
    pub forecasted: Forecasted,
}

/// A plan without its failure, and what that failure would do at each moment.
pub(crate) struct Survey {
    pub baseline: Foreseen,
    /// `None` if nothing fails.
    pub exposed: Option<Exposed>,
}

/// A run that is ready to be made.
pub(super) struct Prepared {
    plan: Plan,
    profile: Profile,
    /// `None` for full detail.
    windows: Option<Windows>,
    exposure: Option<Exposure>,
    /// By flow, if anything fails: its longest outage, whenever the failure comes.
    longest_outages: Vec<f64>,
    footprint: Footprint,
}

/// Events at "worst" are left out, unless the plan says when that is. `profile` is before the plan's own changes.
pub(crate) fn foresee(plan: &Plan, profile: &Profile) -> Result<Foreseen, RunError> {
    let mut plan = plan.clone();
    plan.run
        .samples
        .get_or_insert_with(|| vec![plan.run.duration]);
    let profile = plan.profile.apply(profile);
    let resolution = Resolution::Windows(Windows::default());
    let mut outcome = run::try_out(plan, &profile, resolution)?;
    let forecasted = outcome
        .forecasted
        .take()
        .expect("a run in windows has a forecast");
    Ok(Foreseen {
        outcome,
        forecasted,
    })
}

pub(crate) fn survey(plan: &Plan, profile: &Profile) -> Result<Survey, RunError> {
    let Some(when) = time_of_failure(plan) else {
        return Ok(Survey {
            baseline: foresee(plan, profile)?,
            exposed: None,
        });
    };
    let is_part = |action: &Action| action.changes_the_group();
    let at_that_time = plan.events.iter().filter(|event| event.at == when);
    let failure: Vec<_> = at_that_time
        .map(|event| event.action.clone())
        .filter(is_part)
        .collect();
    let mut without = Plan {
        worst: None,
        ..plan.clone()
    };
    if plan.time_of(when).is_some() {
        without
            .events
            .retain(|event| event.at != when || !is_part(&event.action));
    }
    let baseline = foresee(&without, profile)?;
    let exposed = Exposed::of(
        plan,
        when,
        &failure,
        &baseline.forecasted,
        &plan.profile.apply(profile),
    )?;
    Ok(Survey {
        baseline,
        exposed: Some(exposed),
    })
}

/// What the facilities have no room for when the group starts, as the engine places it.
pub(crate) fn misfits(plan: &Plan, profile: &Profile) -> Result<Vec<String>, RunError> {
    let structures = run::try_out(plan.without_load(), profile, Resolution::Full)?.structures;
    let mut misfits = Vec::new();
    if structures
        .iter()
        .any(|status| !status.available && !status.facilities.is_empty())
    {
        misfits.push(ADMIN_STRUCTURE.to_owned());
    }
    misfits.extend(
        structures
            .iter()
            .filter(|status| status.facilities.is_empty())
            .map(|status| status.name.to_string()),
    );
    for (status, definition) in structures.iter().zip(plan.layout.structures.values()) {
        if status.facilities.len() == 1 && definition.duplex == Duplex::Enabled {
            misfits.push(format!("the second copy of {}", status.name));
        }
    }
    Ok(misfits)
}

/// The plan with its worst moment found, and a forecast of it.
pub(super) fn resolve(
    plan: &Plan,
    profile: &Profile,
) -> Result<(Plan, Foreseen, Option<Exposed>), RunError> {
    let Survey { baseline, exposed } = survey(plan, profile)?;
    let Some(exposed) = exposed else {
        return Ok((plan.clone(), baseline, None));
    };
    let plan = Plan {
        worst: plan.asks_for_worst().then(|| exposed.worst(plan)),
        ..plan.clone()
    };
    let foreseen = foresee(&plan, profile)?;
    Ok((plan, foreseen, Some(exposed)))
}

impl Prepared {
    pub fn new(plan: &Plan, profile: &Profile) -> Result<Self, RunError> {
        let (plan, Foreseen { forecasted, .. }, exposed) = resolve(plan, profile)?;
        let is_full = match plan.run.detail {
            Detail::Auto => footprint::work_in_full(&plan) <= FULL_BY_DEFAULT,
            Detail::Thorough => footprint::work_in_full(&plan) <= FULL_IF_THOROUGH,
            Detail::Full => true,
            Detail::Windows => false,
        };
        let windows = (!is_full).then(|| Windows::of(&plan, &forecasted.outlook));
        Ok(Self {
            footprint: match &windows {
                Some(windows) => Footprint::of_windows(&plan, &forecasted.outlook, windows),
                None => Footprint::in_full(&plan, &forecasted.outlook, false),
            },
            longest_outages: exposed
                .as_ref()
                .map_or(Vec::new(), Exposed::longest_by_flow),
            exposure: exposed.map(|exposed| exposed.by_application(&plan)),
            profile: plan.profile.apply(profile),
            windows,
            plan,
        })
    }

    pub fn footprint(&self) -> Footprint {
        self.footprint
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn run(&self, seed: u64, progress: Progress) -> Result<Outcome, RunError> {
        let resolution = self
            .windows
            .clone()
            .map_or(Resolution::Full, Resolution::Windows);
        let mut outcome =
            run::simulate(self.plan.clone(), &self.profile, seed, resolution, progress)?;
        outcome.result.exposure.clone_from(&self.exposure);
        outcome.notes.extend(
            self.windows
                .as_ref()
                .and_then(Windows::note)
                .map(Note::other),
        );
        outcome
            .notes
            .extend(self.note_other_times(&outcome.result.flows));
        if self.plan.asks_for_worst() {
            for (flow, &longest) in outcome.result.flows.iter_mut().zip(&self.longest_outages) {
                let is_missed = misses_only_at_another_time(flow, longest);
                flow.missed_at_another_time_s =
                    (is_missed && longest.is_finite()).then_some(longest);
            }
        }
        if let Some(Forecasted { opened, .. }) = outcome.forecasted.take() {
            let opened = opened
                .iter()
                .map(|window| window.each_ref().map(Duration::as_secs_f64));
            outcome.result.detail = results::Detail::Windows;
            outcome.result.windows_s = merged(opened.collect());
        }
        Ok(outcome)
    }

    fn note_other_times(&self, flows: &[FlowResult]) -> Option<Note> {
        let mut missed = Vec::new();
        for (flow, &longest) in flows.iter().zip(&self.longest_outages) {
            if misses_only_at_another_time(flow, longest) {
                missed.push(format!("{} ({longest:.1} s)", flow.name));
            }
        }
        if missed.is_empty() {
            return None;
        }
        let mut text = format!(
            "a failure at another time would MISS the outage target of {}.",
            abridged(missed, 5, ", ")
        );
        if !self.plan.asks_for_worst() {
            text += " Give the event at = \"worst\" to plan for that.";
        }
        Some(Note::other(text))
    }
}

/// A run has one moment of failure, and a flow that meets its target then may miss it at another.
fn misses_only_at_another_time(flow: &FlowResult, longest: f64) -> bool {
    let Some(target) = flow.outage_target_s else {
        return false;
    };
    flow.outage_or_infinity() <= target && longest > target * (1.0 + FORECAST_ERROR)
}
