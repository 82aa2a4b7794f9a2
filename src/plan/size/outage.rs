//! What a scenario's structures need to ride out a time in which servers are stopped, and the drain after it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{
    SPACE_ASSUMPTION, Sizing,
    sizer::{Sized, Sizer},
    stoppage::Stoppage,
};
use crate::{
    experiment::{
        Monitor, Scenario, modelling,
        results::{Detail, Inputs, SCHEMA},
    },
    formats::mqsc::write::{self, Shown},
    formats::{cfrm::PolicyChange, diagnostic::suggest},
    model::layout::Layout,
    model::{
        name::matches_generic,
        profile::{Profile, WorkKind},
        space::{ControlStorage, STARTING_RATIO},
        text::abridged,
    },
    plan::{
        PlanError,
        runs::{Runs, add_notes},
    },
    scenario::plan::{Flow, Plan},
};

/// How long the servers stop, and under what load.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutageQuestion {
    /// How long.
    pub outage: Duration,
    /// What every rate is multiplied by.
    pub growth: f64,
    /// In place of the profile's control storage.
    pub cfcc: Option<u8>,
    /// The applications, flows or queues whose servers stop, with a trailing `*` for many. With none, all do.
    pub stop: Vec<String>,
    /// Whether to run every message where that takes up to a minute or so, and not only a few seconds.
    pub simulate: bool,
    /// Told how the runs are going.
    pub monitor: Monitor,
}

/// One layout through the outage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayoutSizing {
    /// The layout's name.
    pub name: String,
    /// Whether it rides out the outage as it is.
    pub survives: bool,
    /// Those that have flows.
    pub structures: Vec<StructureSizing>,
    /// Those that have flows.
    pub queues: Vec<QueueSizing>,
    /// What all its structures take today, second copies included.
    #[serde(default)]
    pub current_facility_bytes: u64,
    /// The same at the advised sizes.
    #[serde(default)]
    pub facility_bytes: u64,
    /// Why the facilities cannot hold the advised sizes, if they cannot.
    pub misfit: Option<String>,
    /// STRUCTURE statements with the advised sizes.
    pub cfrm: String,
    /// The commands that raise each MAXDEPTH that is too low.
    #[serde(default)]
    pub mqsc: String,
    /// The whole policy with those sizes. All else is as the site wrote it.
    #[serde(default)]
    pub policy: String,
    /// From the site's policy to that one, as a unified diff.
    #[serde(default)]
    pub policy_diff: String,
    /// The same, keyword by keyword.
    #[serde(default)]
    pub policy_changes: Vec<PolicyChange>,
    /// The puts that the runs at the advised sizes and depths refused for lack of room; `None` if there are no such sizes.
    pub simulated_refusals: Option<u64>,
    /// How much of those runs went message by message.
    #[serde(default)]
    pub detail: Detail,
    /// What it was given.
    pub inputs: Inputs,
}

/// One structure through the outage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StructureSizing {
    /// Its name.
    pub name: String,
    /// Its greatest size today.
    pub current_bytes: u64,
    /// The size that rides out the outage and the drain; `None` if that is over 1 TiB.
    pub structure_bytes: Option<u64>,
    /// Whether that size is for a peak that was seen at the site, which needs more than the outage does.
    #[serde(default)]
    pub is_for_seen_peak: bool,
    /// When in the run the outage is worst for it.
    #[serde(default)]
    pub outage_starts_s: f64,
    /// On it at the end.
    pub messages: u64,
    /// What each member's data set must then hold.
    pub data_set_bytes: u64,
    /// Today, if the servers never came back: the first refused put, and the structure filling if that comes later.
    pub refusals: Vec<Refusal>,
    /// Today: the first put refused while the queues drain, if none is during the outage.
    pub drain_refusal: Option<Refusal>,
    /// Today: seconds into the outage, and the share in use.
    pub fullness: Vec<[f64; 2]>,
}

/// Puts start to be refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// From the start of the outage.
    pub after_s: f64,
    /// `entries`, `elements`, `MAXDEPTH` or `SMDS`.
    pub limit: String,
    /// The queue that reached it, or did most to.
    pub queue: String,
    /// The other queues whose puts are refused from then on.
    pub neighbours: Vec<String>,
}

/// One queue through the outage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueSizing {
    /// Its name.
    pub name: String,
    /// The application of its flows.
    #[serde(default)]
    pub application: String,
    /// The structure that holds it.
    #[serde(default)]
    pub structure: String,
    /// Its depth at the end.
    pub depth: u64,
    /// Its greatest, which a surge from the queue before it can bring later.
    #[serde(default)]
    pub peak_depth: u64,
    /// Today's.
    pub maxdepth: u64,
    /// With room for the load being random.
    pub maxdepth_needed: u64,
    /// From the servers' return until it is empty; `None` if it has none or they never catch up.
    pub drain_s: Option<f64>,
}

impl OutageQuestion {
    /// At today's load.
    pub fn new(outage: Duration) -> Self {
        Self {
            outage,
            growth: 1.0,
            cfcc: None,
            stop: Vec::new(),
            simulate: false,
            monitor: Monitor::default(),
        }
    }
}

/// Sizes each layout's structures for an outage of its servers, at the hour that is worst for each.
///
/// # Errors
/// If the outage or the growth is out of range, or a simulation fails.
pub fn size_for_outage(
    scenario: &Scenario,
    profile: &Profile,
    question: &OutageQuestion,
) -> Result<Sizing, PlanError> {
    let outage = question.outage.as_secs_f64();
    let growth = question.growth;
    PlanError::unless(
        outage > 0.0 && outage <= 30.0 * 86_400.0,
        "the outage must be above zero and at most 30 days",
    )?;
    PlanError::unless(
        (0.001..=1000.0).contains(&growth),
        "the growth must be from 0.001 to 1000",
    )?;
    let mut profile = profile.clone();
    if let Some(cfcc) = question.cfcc {
        profile.set_control_storage(ControlStorage::at_level(cfcc));
    }
    let runs = Runs {
        scenario,
        profile: &profile,
        monitor: &question.monitor,
    };
    let control = scenario.plans()[0]
        .profile
        .apply(&profile)
        .costs()
        .control_storage;
    let mut layouts = Vec::new();
    let mut notes = scenario.caveats();
    for (place, given) in scenario.plans().iter().enumerate() {
        let mut plan = if question.simulate {
            given.thorough()
        } else {
            given.clone()
        };
        plan.multiply_rates(growth);
        let stoppage = Stoppage::new(runs, question.outage, stopped_flows(&plan, &question.stop)?);
        let Sized {
            mut sizing,
            mut advised,
            notes: remarks,
        } = Sizer::new(runs, &plan, &stoppage, growth)?.size()?;
        advised
            .layout
            .facilities
            .clone_from(&plan.layout.facilities);
        if !question.stop.is_empty() {
            // What one application's outage needs says nothing of another's.
            for (name, structure) in &mut advised.layout.structures {
                let today = &plan.layout.structures[name];
                if structure.size < today.size {
                    structure.clone_from(today);
                }
            }
        }
        let policy = scenario.policy(place);
        let members = plan.group.members.len();
        let edited = policy.edited(
            (&plan.layout, members),
            (&advised.layout, members),
            &BTreeMap::new(),
        );
        let is_sized = |name: &str| {
            let mut sized = sizing
                .structures
                .iter()
                .filter(|one| one.structure_bytes.is_some());
            sized.any(|one| policy.full_name(&one.name) == name)
        };
        sizing.cfrm = policy.statements_in(&edited.text, is_sized);
        sizing.mqsc = deeper_queues(&plan.layout, &advised.layout);
        sizing.policy = edited.text;
        sizing.policy_diff = edited.diff;
        sizing.policy_changes = edited.changes;
        sizing.misfit = beyond_the_facilities(&advised, modelling::misfits(&advised, &profile)?);
        add_notes(
            &mut notes,
            remarks
                .iter()
                .map(|note| format!("In {}, {note}", plan.name)),
        );
        layouts.push(sizing);
    }
    let sizes = || {
        layouts[0]
            .structures
            .iter()
            .filter_map(|structure| structure.structure_bytes)
    };
    let mut facilities = scenario
        .plans()
        .iter()
        .flat_map(|plan| plan.layout.facilities.values());
    let unchecked = facilities
        .all(|one| one.memory.is_none())
        .then_some("The facilities have room for any size; give each its `memory` in the scenario to have that checked");
    let own = [
        "The servers stop at the time that is worst for each structure, producers carry on, and expired messages keep their space",
        "Advised sizes also last through the scenario as it is written, with its failures, and hold any peaks that it states",
        "Advised sizes last until every queue that can drain has, through the surge that `next` passes on",
        "Advised sizes allow for the load being 1% and three standard deviations above its mean",
        SPACE_ASSUMPTION,
    ];
    Ok(Sizing {
        schema: SCHEMA,
        question: format!(
            "scenario {} with {} stopped for {}{}",
            scenario.name(),
            if question.stop.is_empty() {
                "its servers".to_owned()
            } else {
                format!("the servers of {}", question.stop.join(", "))
            },
            humantime::format_duration(question.outage),
            if growth == 1.0 {
                String::new()
            } else {
                format!(", at {growth} times its load")
            }
        ),
        structure_bytes: sizes().sum(),
        messages: layouts[0]
            .structures
            .iter()
            .map(|structure| structure.messages)
            .sum(),
        entries: sizes()
            .map(|bytes| control.room(bytes, STARTING_RATIO).entries)
            .sum(),
        elements: sizes()
            .map(|bytes| control.room(bytes, STARTING_RATIO).elements)
            .sum(),
        data_set_bytes: layouts[0]
            .structures
            .iter()
            .map(|structure| structure.data_set_bytes)
            .sum::<u64>()
            .saturating_mul(layouts[0].inputs.members.len() as u64),
        profile: Some(profile.name().to_owned()),
        assumptions: unchecked
            .into_iter()
            .chain(own)
            .map(str::to_owned)
            .chain(profile.assumptions(|work| {
                matches!(
                    work,
                    WorkKind::Space | WorkKind::Request | WorkKind::Logging
                )
            }))
            .collect(),
        layouts,
        notes,
        only: Vec::new(),
    })
}

fn deeper_queues(today: &Layout, advised: &Layout) -> String {
    let mut commands = String::new();
    for (name, queue) in &advised.queues {
        if queue.maxdepth > today.queues[name].maxdepth {
            let attributes = vec![
                ("QSGDISP".to_owned(), Shown::Word("SHARED".to_owned())),
                ("MAXDEPTH".to_owned(), Shown::Number(queue.maxdepth.into())),
            ];
            commands += &write::command(&format!("ALTER QLOCAL('{name}')"), attributes);
        }
    }
    commands
}

fn beyond_the_facilities(plan: &Plan, misfits: Vec<String>) -> Option<String> {
    if misfits.is_empty() {
        return None;
    }
    let memories = plan
        .layout
        .facilities
        .iter()
        .map(|(name, facility)| match facility.memory {
            Some(bytes) => format!("{name} has {}", ByteSize(bytes)),
            None => format!("{name} has no limit"),
        });
    Some(format!(
        "there is no room for {} ({})",
        abridged(misfits, 5, ", "),
        abridged(memories.collect(), 4, ", ")
    ))
}

/// A queue's servers take any of its messages, so naming one of its flows stops them all.
fn stopped_flows(plan: &Plan, names: &[String]) -> Result<Vec<usize>, PlanError> {
    let mut queues = BTreeSet::new();
    for name in names {
        let is_named = |flow: &&Flow| {
            [&*flow.application, &flow.name, &flow.queue]
                .iter()
                .any(|own| matches_generic(name, own))
        };
        if !plan.flows.iter().any(|flow| is_named(&flow)) {
            let applications: BTreeSet<_> = plan
                .flows
                .iter()
                .map(|flow| flow.application.as_str())
                .collect();
            let remedy = suggest(name, applications);
            return Err(PlanError::Question(format!(
                "there is no application, flow or queue `{name}` to stop; {remedy}"
            )));
        }
        queues.extend(
            plan.flows
                .iter()
                .filter(is_named)
                .map(|flow| plan.queue_of(flow)),
        );
    }
    let is_stopped =
        |&flow: &usize| names.is_empty() || queues.contains(plan.queue_of(&plan.flows[flow]));
    Ok((0..plan.flows.len()).filter(is_stopped).collect())
}
