//! What a scenario's structures need to ride out a time in which every server is stopped, and the drain after it.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{SPACE_ASSUMPTION, Sizing, sizer::Sizer};
use crate::{
    experiment::{
        Compare, Scenario,
        results::{Inputs, SCHEMA},
    },
    formats::cfrm::{Statements, write::Policy},
    model::{
        profile::{Profile, Work},
        space::{ControlStorage, STARTING_RATIO},
        text::abridged,
    },
    plan::{
        PlanError,
        estimate::{Placement, Steady, Throughput},
    },
    scenario::plan::{Action, Change, Event, Plan, When, WhenRejected},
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
    /// Whether to simulate the whole outage and the drain at the advised sizes too.
    pub simulate: bool,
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
    /// If simulated: the puts refused at the advised sizes and depths.
    pub simulated_refusals: Option<u64>,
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
        Self { outage, growth: 1.0, cfcc: None, simulate: false }
    }
}

/// Sizes each layout's structures for an outage of every server.
///
/// # Errors
/// If the outage or the growth is out of range, or a simulation fails.
pub fn size_for_outage(scenario: &Scenario, profile: &Profile, question: &OutageQuestion) -> Result<Sizing, PlanError> {
    let (outage, growth) = (question.outage.as_secs_f64(), question.growth);
    PlanError::unless(outage > 0.0 && outage <= 30.0 * 86_400.0, "the outage must be above zero and at most 30 days")?;
    PlanError::unless((0.001..=1000.0).contains(&growth), "the growth must be from 0.001 to 1000")?;
    let (costs, mut layouts, mut notes) = (profile.costs(), Vec::new(), scenario.caveats());
    let control = question.cfcc.map_or(costs.control_storage, ControlStorage::at_level);
    for (place, plan) in scenario.plans().iter().enumerate() {
        let (mut plan, unread) = (plan.clone(), Statements::new());
        plan.flows.iter_mut().for_each(|flow| flow.rate = flow.rate.map(|rate| rate * growth));
        let steady = Steady::of(&plan);
        notes.extend(Throughput::of(&steady, &costs).overloads());
        let sizer = Sizer::new(&steady, &costs, control, outage);
        let (mut layout, mut advised) = sizer.size();
        let stated = scenario.provenance().get(place).map_or(&unread, |source| &source.definitions.statements);
        let policy =
            Policy { group: &plan.group.name, members: plan.group.members.len(), layout: &advised.layout, stated };
        (layout.cfrm, layout.misfit) = (statements(policy, &layout), beyond_the_facilities(&advised));
        if question.simulate && layout.structures.iter().all(|structure| structure.structure_bytes.is_some()) {
            advised.layout.facilities.values_mut().for_each(|facility| facility.memory = None);
            let mut profile = profile.clone();
            profile.set_control_storage(control);
            let proof = stopped(advised, question.outage, Duration::from_secs_f64(sizer.drain.seconds()));
            let result = Compare::new(&scenario.with_plans(vec![proof])).model(&profile)?;
            layout.simulated_refusals =
                Some(result.layouts[0].runs[0].flows.iter().map(|flow| flow.rejected_total()).sum());
        }
        layouts.push(layout);
    }
    let sizes = || layouts[0].structures.iter().filter_map(|structure| structure.structure_bytes);
    let own = [
        "Every server is stopped, producers carry on, and expired messages keep their space",
        "Advised sizes last until every queue that can drain has, through the surge that `next` passes on",
        "Advised sizes allow for the load being 1% and three standard deviations above its mean",
        SPACE_ASSUMPTION,
    ];
    Ok(Sizing {
        schema: SCHEMA,
        question: format!(
            "scenario {} with its servers stopped for {}{}",
            scenario.name(),
            humantime::format_duration(question.outage),
            if growth == 1.0 { String::new() } else { format!(", at {growth} times its load") }
        ),
        structure_bytes: sizes().sum(),
        messages: layouts[0].structures.iter().map(|structure| structure.messages).sum(),
        entries: sizes().map(|bytes| control.room(bytes, STARTING_RATIO).entries).sum(),
        elements: sizes().map(|bytes| control.room(bytes, STARTING_RATIO).elements).sum(),
        data_set_bytes: layouts[0]
            .structures
            .iter()
            .map(|structure| structure.data_set_bytes)
            .sum::<u64>()
            .saturating_mul(layouts[0].inputs.members.len() as u64),
        profile: Some(profile.name().to_owned()),
        assumptions: own
            .map(str::to_owned)
            .into_iter()
            .chain(profile.assumptions(|work| matches!(work, Work::Space | Work::Request | Work::Logging)))
            .collect(),
        layouts,
        notes,
    })
}

fn statements(policy: Policy, sizing: &LayoutSizing) -> String {
    let is_sized = |name: &str| sizing.structures.iter().any(|one| one.name == name && one.structure_bytes.is_some());
    let sized = policy.statements().into_iter().filter(|(name, _)| is_sized(name));
    let text: String = sized.map(|(_, statement)| statement).collect();
    if text.is_empty() { text } else { format!("{}{text}", policy.caution()) }
}

fn beyond_the_facilities(plan: &Plan) -> Option<String> {
    let misfits = Some(Placement::of(plan).misfits()).filter(|misfits| !misfits.is_empty())?;
    let memories = plan.layout.facilities.iter().map(|(name, facility)| match facility.memory {
        Some(bytes) => format!("{name} has {}", ByteSize(bytes)),
        None => format!("{name} has no limit"),
    });
    Some(format!("there is no room for {} ({})", abridged(misfits, 5, ", "), abridged(memories.collect(), 4, ", ")))
}

/// The plan with no backups, and no event but its servers' absence.
pub(in crate::plan) fn stopped(mut plan: Plan, outage: Duration, drain: Duration) -> Plan {
    let duration = outage + drain;
    (plan.run.duration, plan.run.sample_every, plan.run.backup_every, plan.run.since_backup) =
        (duration, duration / 10, None, Duration::ZERO);
    plan.flows.iter_mut().for_each(|flow| (flow.history, flow.when_rejected) = (0, WhenRejected::Drop));
    let changes = (0..plan.flows.len()).map(|flow| Change::Servers { flow, servers: 0 }).collect();
    plan.events =
        vec![Event { at: When::After(Duration::ZERO), action: Action::Set { changes, lasting: Some(outage) } }];
    plan
}
