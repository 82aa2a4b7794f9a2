//! What a comparison found. Moments count from the start of the clock, which follows setting up.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::{Inputs, SCHEMA};
use crate::model::work::Requests;

/// Every run of every layout of one scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "comparison")]
#[non_exhaustive]
pub struct Comparison {
    /// [`SCHEMA`], as it was when this was written.
    pub schema: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Where the times come from.
    pub clock: Clock,
    /// The hardware profile, when modelled.
    pub profile: Option<String>,
    /// The seed of the load.
    pub seed: u64,
    /// In the scenario's order. Later ones are judged against the first.
    pub layouts: Vec<LayoutResult>,
    /// What the figures rest on that no source confirms.
    pub assumptions: Vec<String>,
    /// What a reader must know about this run, such as that its directory was memory-backed.
    pub notes: Vec<String>,
    /// If it has been cut down to some applications, flows, queues or structures: their names as given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

/// Where times and byte counts come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Clock {
    /// This machine's clock and plexq's own bytes. Neither stands for z/OS.
    #[default]
    Measured,
    /// Virtual time priced by a profile, and z/OS's bytes.
    Modelled,
}

/// The runs of one layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayoutResult {
    /// The layout's name.
    pub name: String,
    /// The settings that this layout overrides, which make the comparison unequal.
    pub set: BTreeMap<String, String>,
    /// What it was given.
    pub inputs: Inputs,
    /// In the order run.
    pub runs: Vec<RunResult>,
}

/// One run of one layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunResult {
    /// Whether every message ran, or a forecast with windows.
    #[serde(default)]
    pub detail: Detail,
    /// How many messages ran one by one.
    #[serde(default)]
    pub simulated: u64,
    /// With [`Detail::Windows`]: from when until when they did. The rest was forecast.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows_s: Vec<[f64; 2]>,
    /// When the events at "worst" happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_at_s: Option<f64>,
    /// When modelled, and if anything fails: what that failure would do at other times. It is forecast.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposure: Option<Exposure>,
    /// What all members logged from the start of the clock.
    pub log_bytes_written: u64,
    /// By structure, CSQ_ADMIN too: its requests from the start of the clock.
    #[serde(default)]
    pub requests: BTreeMap<String, Requests>,
    /// In the scenario's order.
    pub flows: Vec<FlowResult>,
    /// The replays. Re-creating a non-recoverable structure is not one.
    pub recoveries: Vec<RecoveryResult>,
    /// By structure: from when until when nobody could use it. One that never ended lasts until the run did.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outages_s: BTreeMap<String, Vec<[f64; 2]>>,
    /// The duplexed structures that lost one copy and never failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rode_through: Vec<String>,
    /// What happened to the group, in order.
    pub timeline: Vec<TimelineEntry>,
    /// Samples over the run.
    pub series: Series,
}

/// How much of a run went message by message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Detail {
    /// All of it.
    #[default]
    Full,
    /// Windows around the failures, at the peak, and wherever amounts are a poor guide.
    Windows,
}

/// The outage that the scenario's failure would cause at each time of the run. Between two times it changes evenly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exposure {
    /// The times.
    pub at_s: Vec<f64>,
    /// By application, one for each time: the longest outage of its flows; `None` if that would never end.
    pub outage_s: BTreeMap<String, Vec<Option<f64>>>,
}

/// What one flow's applications saw.
///
/// `put` = `consumed` + `remaining` + `expired` + `poisoned` + `lost`, and each is counted by message identity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowResult {
    /// The flow's name.
    pub name: String,
    /// The application that it belongs to.
    #[serde(default)]
    pub application: String,
    /// Whether its messages are persistent.
    pub persistent: bool,
    /// Its queue in this layout.
    pub queue: String,
    /// The structure that holds the queue.
    pub structure: String,
    /// The total time in which no active member could open the queue; `None` if that never ended.
    pub outage_s: Option<f64>,
    /// When modelled, the outage with the logs read in parallel and with them read one after another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outage_range_s: Option<[f64; 2]>,
    /// Whether its queue, or another of its chain, was out after the load had stopped. Then its refusals and times
    /// leave out part of that outage.
    #[serde(default)]
    pub outage_outlasted_load: bool,
    /// The reason code with which the layout's definitions refused all its puts (2048, 2051) or gets (2016).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<u16>,
    /// The longest outage that the scenario accepts.
    pub outage_target_s: Option<f64>,
    /// The forecast outage at the flow's own worst moment, if that misses the target and the run's worst moment does
    /// not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_at_another_time_s: Option<f64>,
    /// Committed puts, backlog and history included.
    pub put: u64,
    /// Messages got and committed, history included.
    pub consumed: u64,
    /// Messages read back at the end.
    pub remaining: u64,
    /// Messages that outlived their expiry.
    pub expired: u64,
    /// Messages moved to a poison queue.
    pub poisoned: u64,
    /// Messages that were put and never seen again.
    pub lost: u64,
    /// Persistent messages that recoveries brought back.
    pub restored: u64,
    /// Second committed consumptions.
    pub duplicated: u64,
    /// Deliveries after a back-out.
    pub redelivered: u64,
    /// Refused put attempts, by reason code.
    pub rejected: BTreeMap<u16, u64>,
    /// Messages whose puts were refused and never tried again. They are not among `put`.
    #[serde(default)]
    pub dropped: u64,
    /// When the first put was refused.
    pub first_rejected_s: Option<f64>,
    /// From when a message was due to be put until its server had finished with it.
    pub latency_s: Latency,
    /// Put calls.
    pub put_s: Latency,
    /// Get calls.
    pub get_s: Latency,
    /// Commit calls.
    pub commit_s: Latency,
    /// The greatest depth of its queue.
    pub peak_depth: u64,
    /// When its servers had caught up after a disturbance; `None` if there was none, or they never did.
    pub caught_up_s: Option<f64>,
    /// At the head of a `next` chain: from when a message was due until the chain's last step had finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_to_end_s: Option<Latency>,
    /// At the head of a `next` chain: the chains that a loss cut short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<u64>,
}

/// A distribution of times, in seconds. All zero if there were none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latency {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The 99.9th percentile.
    pub p999: f64,
    /// The longest.
    pub max: f64,
    /// How many times were taken.
    pub count: u64,
}

/// One pass over the backups and the logs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecoveryResult {
    /// The structures that it recovered.
    pub structures: Vec<String>,
    /// The member that ran it.
    pub member: String,
    /// When it began.
    pub at_s: f64,
    /// How long it took.
    pub seconds: f64,
    /// When modelled, `seconds` with the logs read in parallel and with them read one after another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range_s: Option<[f64; 2]>,
    /// Where the time went.
    pub phases: Phases,
    /// The bytes of log that it read and checked.
    pub log_bytes_read: u64,
    /// The bytes of backup that it read and checked.
    pub backup_bytes_read: u64,
    /// The puts that it replayed, whether or not a later get removed them.
    pub puts_replayed: u64,
    /// The messages on the queues when it ended.
    pub messages_restored: u64,
}

/// The parts of a recovery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Phases {
    /// Letting commits in flight settle, and allocating the structure again.
    pub wait_s: f64,
    /// Reading and checking the backup and the logs.
    pub read_s: f64,
    /// Rebuilding the queues.
    pub restore_s: f64,
}

/// Something that happened to the group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimelineEntry {
    /// When.
    pub at_s: f64,
    /// The message that MQ would issue, such as `CSQE131I`, where one is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What happened.
    pub text: String,
}

/// Samples over a run. Every list of numbers has one for each of `at_s`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// When each sample was taken.
    pub at_s: Vec<f64>,
    /// By flow: the messages that servers finished since the sample before.
    pub completions: BTreeMap<String, Vec<u64>>,
    /// By flow, for those that had any: the messages found expired since the sample before.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub expirations: BTreeMap<String, Vec<u64>>,
    /// By queue: its depth.
    pub depth: BTreeMap<String, Vec<u64>>,
    /// By queue: its greatest depth since the sample before.
    #[serde(default)]
    pub highest_depth: BTreeMap<String, Vec<u64>>,
    /// By queue: its servers that were waiting on a commit.
    pub waiting_on_commit: BTreeMap<String, Vec<u64>>,
    /// By structure: the share in use, from 0 to 1, of its entries or its elements, whichever is higher.
    pub structure_use: BTreeMap<String, Vec<f64>>,
}

/// A broken promise, with the worst figure over a layout's runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The layout's name.
    pub layout: String,
    /// The flow's name.
    pub flow: String,
    /// What went wrong.
    pub kind: FindingKind,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum FindingKind {
    /// This many persistent messages were lost.
    PersistentLost(u64),
    /// This many messages were consumed twice.
    Duplicated(u64),
    /// The outage was longer than the flow's target.
    #[non_exhaustive]
    OutageTargetMissed {
        /// `None` if it never ended.
        outage_s: Option<f64>,
        /// The flow's `outage_target`.
        target_s: f64,
    },
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            scenario: String::new(),
            clock: Clock::default(),
            profile: None,
            seed: 0,
            layouts: Vec::new(),
            assumptions: Vec::new(),
            notes: Vec::new(),
            only: Vec::new(),
        }
    }
}

impl Comparison {
    /// The persistent messages lost, the duplicates and the missed outage targets. One bad run is enough.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for layout in &self.layouts {
            for runs in layout.by_flow() {
                let finding = |kind| Finding {
                    layout: layout.name.clone(),
                    flow: runs[0].name.clone(),
                    kind,
                };
                findings.extend(finding_kinds(&runs).map(finding));
            }
        }
        findings
    }
}

impl LayoutResult {
    /// Each flow's results over the runs, in the scenario's order. No list is empty.
    pub(crate) fn by_flow(&self) -> Vec<Vec<&FlowResult>> {
        let mut places = BTreeMap::new();
        let mut flows: Vec<Vec<_>> = Vec::new();
        for flow in self.runs.iter().flat_map(|run| &run.flows) {
            let place = *places.entry(&flow.name).or_insert_with(|| {
                flows.push(Vec::new());
                flows.len() - 1
            });
            flows[place].push(flow);
        }
        flows
    }
}

impl RunResult {
    /// Drops the other flows, and whatever is only about their queues, structures and applications.
    pub(crate) fn keep_flows(&mut self, names: &BTreeSet<String>) {
        self.flows.retain(|flow| names.contains(&flow.name));
        let flows = &self.flows;
        let is_queue = |name: &String| flows.iter().any(|flow| flow.queue == *name);
        let is_structure = |name: &String| flows.iter().any(|flow| flow.structure == *name);
        self.recoveries
            .retain(|recovery| recovery.structures.iter().any(is_structure));
        self.rode_through.retain(is_structure);
        self.outages_s.retain(|name, _| is_structure(name));
        self.requests.retain(|name, _| is_structure(name));
        let series = &mut self.series;
        series.completions.retain(|name, _| names.contains(name));
        series.expirations.retain(|name, _| names.contains(name));
        series.depth.retain(|name, _| is_queue(name));
        series.highest_depth.retain(|name, _| is_queue(name));
        series.waiting_on_commit.retain(|name, _| is_queue(name));
        series.structure_use.retain(|name, _| is_structure(name));
        if let Some(exposure) = &mut self.exposure {
            exposure
                .outage_s
                .retain(|name, _| flows.iter().any(|flow| flow.application == *name));
        }
    }
}

impl FlowResult {
    /// Refused put attempts, whatever the reason.
    pub(crate) fn rejected_total(&self) -> u64 {
        self.rejected
            .values()
            .fold(0, |total, count| total.saturating_add(*count))
    }

    /// The outage, as infinity if it never ended.
    pub(crate) fn outage_or_infinity(&self) -> f64 {
        self.outage_s.unwrap_or(f64::INFINITY)
    }
}

impl Latency {
    /// Whether there was anything to time.
    pub(crate) fn is_taken(self) -> bool {
        self.count > 0
    }
}

fn finding_kinds(runs: &[&FlowResult]) -> impl Iterator<Item = FindingKind> + use<> {
    let lost = runs
        .iter()
        .filter(|flow| flow.persistent)
        .map(|flow| flow.lost)
        .max();
    let duplicated = runs.iter().map(|flow| flow.duplicated).max();
    let longest = runs
        .iter()
        .max_by(|a, b| a.outage_or_infinity().total_cmp(&b.outage_or_infinity()));
    let missed = longest.and_then(|flow| {
        let outage_s = flow.missed_at_another_time_s.or(flow.outage_s);
        let target_s = flow
            .outage_target_s
            .filter(|&target| outage_s.is_none_or(|outage| outage > target))?;
        Some(FindingKind::OutageTargetMissed { outage_s, target_s })
    });
    let lost = lost
        .filter(|&count| count > 0)
        .map(FindingKind::PersistentLost);
    [
        lost,
        duplicated
            .filter(|&count| count > 0)
            .map(FindingKind::Duplicated),
        missed,
    ]
    .into_iter()
    .flatten()
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count: u64| if count == 1 { "" } else { "s" };
        write!(f, "In {}, {} ", self.layout, self.flow)?;
        match self.kind {
            FindingKind::PersistentLost(count) => {
                write!(f, "lost {count} persistent message{}.", plural(count))
            }
            FindingKind::Duplicated(count) => {
                write!(f, "had {count} message{} consumed twice.", plural(count))
            }
            FindingKind::OutageTargetMissed {
                outage_s: Some(outage),
                target_s,
            } => {
                write!(
                    f,
                    "was out for {outage:.6} s, over its target of {target_s} s."
                )
            }
            FindingKind::OutageTargetMissed {
                outage_s: None,
                target_s,
            } => {
                write!(
                    f,
                    "never came back, so it missed its target of {target_s} s."
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comparison(runs: Vec<FlowResult>) -> Comparison {
        let runs = runs
            .into_iter()
            .map(|flow| RunResult {
                flows: vec![flow],
                ..RunResult::default()
            })
            .collect();
        Comparison {
            layouts: vec![LayoutResult {
                runs,
                ..LayoutResult::default()
            }],
            ..Comparison::default()
        }
    }

    fn kinds(runs: Vec<FlowResult>) -> Vec<FindingKind> {
        comparison(runs)
            .findings()
            .into_iter()
            .map(|finding| finding.kind)
            .collect()
    }

    #[test]
    fn one_bad_run_is_a_finding_but_non_persistent_loss_is_not() {
        let fine = FlowResult {
            outage_s: Some(1.0),
            outage_target_s: Some(1.0),
            lost: 9,
            ..FlowResult::default()
        };
        assert_eq!(kinds(vec![fine.clone()]), []);
        let bad = FlowResult {
            persistent: true,
            lost: 2,
            duplicated: 1,
            outage_s: None,
            ..fine.clone()
        };
        let missed = FindingKind::OutageTargetMissed {
            outage_s: None,
            target_s: 1.0,
        };
        assert_eq!(
            kinds(vec![fine.clone(), bad, fine]),
            [
                FindingKind::PersistentLost(2),
                FindingKind::Duplicated(1),
                missed
            ]
        );
    }

    #[test]
    fn json_has_the_promised_shape_and_reads_back() {
        let original = comparison(vec![FlowResult {
            rejected: [(2373, 4)].into(),
            ..FlowResult::default()
        }]);
        let json = serde_json::to_value(&original).unwrap();
        assert_eq!(
            (&json["schema"], &json["clock"]),
            (&1.into(), &"measured".into())
        );
        let flow = &json["layouts"][0]["runs"][0]["flows"][0];
        assert_eq!(flow["rejected"]["2373"], 4);
        assert!(flow.get("outage_s").unwrap().is_null());
        assert!(flow.get("unanswered").is_none());
        assert_eq!(
            serde_json::from_value::<Comparison>(json).unwrap(),
            original
        );
    }
}
