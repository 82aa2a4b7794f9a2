//! What a layout was given, so that a result can be read without its scenario.

use serde::{Deserialize, Serialize};

use crate::{
    model::definition::Duplex,
    scenario::plan::{Action, Plan, When},
};

const AT_WORST: &str = "at the worst moment";
const LOAD_CHANGE: &str = "change the load";
/// Failures this close meet much the same load.
const SAME_MOMENT_S: f64 = 60.0;

/// One layout's group, load and events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inputs {
    /// The queue managers.
    pub members: Vec<String>,
    /// The bytes a second that they log in all for other work, on average.
    pub other_log: f64,
    /// How long the load runs.
    pub duration_s: f64,
    /// The date and time at which the clock starts, as in `2026-10-30T00:00:00`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts: Option<String>,
    /// What it changes of the hardware, each as `key = value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profile: Vec<String>,
    /// `None` for never.
    pub backup_every_s: Option<f64>,
    /// In order of name.
    pub structures: Vec<StructureInput>,
    /// In the scenario's order.
    pub flows: Vec<FlowInput>,
    /// Each as a phrase.
    pub events: Vec<String>,
}

/// A structure as defined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StructureInput {
    /// Its name.
    pub name: String,
    /// Whether it is recoverable.
    pub recover: bool,
    /// Whether it is duplexed.
    pub duplex: bool,
    /// Its greatest size.
    pub bytes: u64,
}

/// A flow as defined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowInput {
    /// Its name.
    pub name: String,
    /// Its queue in this layout.
    pub queue: String,
    /// The structure that holds the queue.
    pub structure: String,
    /// Whether its messages are persistent.
    pub persistent: bool,
    /// Messages a second from its own producers; for a curve, its mean.
    pub rate: f64,
    /// For a curve, its highest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_rate: Option<f64>,
    /// Their mean length.
    pub mean_bytes: f64,
    /// Its servers; for a curve, the most.
    pub servers: u32,
    /// Their mean time for a message.
    pub service_s: f64,
    /// Messages on the queue at the last backup.
    pub backlog: u64,
    /// Messages put and consumed since.
    pub history: u64,
}

impl Inputs {
    /// Whether failures at these two worst moments meet the same load, so that their counts of messages can be compared.
    pub(crate) fn has_same_load_at(&self, one: Option<f64>, other: Option<f64>) -> bool {
        let has_curve = self.flows.iter().any(|flow| flow.peak_rate.is_some());
        let has_change = self
            .events
            .iter()
            .any(|event| event.starts_with(LOAD_CHANGE));
        let is_at_worst = self.events.iter().any(|event| event.ends_with(AT_WORST));
        let are_apart = one
            .zip(other)
            .is_some_and(|(one, other)| (one - other).abs() > SAME_MOMENT_S);
        !(is_at_worst && are_apart && (has_curve || has_change))
    }

    /// Its failures, each as a phrase.
    pub(crate) fn failures(&self) -> Vec<String> {
        let failures = self
            .events
            .iter()
            .filter(|event| event.starts_with("fail "));
        failures.cloned().collect()
    }
}

impl From<&Plan> for Inputs {
    fn from(plan: &Plan) -> Self {
        let structures = plan
            .layout
            .structures
            .iter()
            .map(|(name, structure)| StructureInput {
                name: name.to_string(),
                recover: structure.recover,
                duplex: structure.duplex == Duplex::Enabled,
                bytes: structure.size,
            });
        let flows = plan.flows.iter().map(|flow| FlowInput {
            name: flow.name.clone(),
            queue: flow.queue.to_string(),
            structure: plan
                .layout
                .structure_of(&flow.queue)
                .map(|(name, _)| name.to_string())
                .unwrap_or_default(),
            persistent: flow.persistent,
            rate: flow.rate.mean(),
            peak_rate: flow.rate.varies().then(|| flow.rate.highest()),
            mean_bytes: flow.size.mean(),
            servers: flow.servers.highest(),
            service_s: flow.service.mean().as_secs_f64(),
            backlog: flow.backlog,
            history: flow.history,
        });
        let events = plan.events.iter().map(|event| {
            let what = match &event.action {
                Action::Fail(target) => format!("fail {target}"),
                Action::CrashServers(flow) => format!("fail servers:{}", plan.flows[*flow].name),
                Action::Restart(target) => format!("restart {target}"),
                Action::Recover { structures, .. } => {
                    let names: Vec<&str> = structures.iter().map(|name| &**name).collect();
                    format!("recover {}", names.join(", "))
                }
                Action::Backup(_) => "back up".to_owned(),
                Action::Set { .. } => LOAD_CHANGE.to_owned(),
            };
            match event.at {
                When::After(delay) => format!("{what} at {}", humantime::format_duration(delay)),
                When::Worst => format!("{what} {AT_WORST}"),
            }
        });
        Self {
            members: plan.group.members.iter().map(ToString::to_string).collect(),
            other_log: plan.group.other_log.iter().map(|curve| curve.mean()).sum(),
            duration_s: plan.run.duration.as_secs_f64(),
            starts: plan.run.starts.map(|starts| starts.to_string()),
            profile: plan.profile.described(),
            backup_every_s: plan.run.backup_every.map(|every| every.as_secs_f64()),
            structures: structures.collect(),
            flows: flows.collect(),
            events: events.collect(),
        }
    }
}
