//! One layout's experiment with every default, override and name resolved, ready to run.

use std::{collections::BTreeMap, time::Duration};

use jiff::civil::DateTime;

use super::{curve::Curve, flows::with_inflow};
use crate::formats::profile::ProfileChanges;
use crate::model::{
    layout::Layout,
    name::{GroupName, MemberName, QueueName, StructureName, matches_generic},
    space::Room,
    target::Target,
    units::KIB,
};

/// How long an application waits before it tries again.
pub(crate) const RETRY_EVERY: Duration = Duration::from_millis(10);

pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(30 * 86_400);

/// Every plan of a scenario has the same flows, by name and in order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    /// The layout's name.
    pub name: String,
    pub group: GroupSettings,
    pub run: RunSettings,
    /// In file order.
    pub flows: Vec<Flow>,
    pub layout: Layout,
    /// In file order, which need not be the order of time.
    pub events: Vec<Event>,
    /// The layout's own overrides, inherited ones included, which make the comparison unequal.
    pub set: BTreeMap<String, String>,
    /// What it changes of the hardware that it is modelled on.
    pub profile: ProfileChanges,
    /// The most that structures have been seen to hold, at any time.
    pub peaks: BTreeMap<StructureName, Room>,
    /// When the events at "worst" happen. Until a forecast has found that, they do not.
    pub worst: Option<Worst>,
}

impl Plan {
    /// The group alone, for a moment.
    pub fn without_load(&self) -> Self {
        let mut plan = Self {
            flows: Vec::new(),
            events: Vec::new(),
            worst: None,
            ..self.clone()
        };
        plan.group.other_log.fill(Curve::constant(0.0));
        plan.run.duration = Duration::from_millis(1);
        plan.run.samples = Some(Vec::new());
        plan.run.backup_every = None;
        plan
    }

    /// With no scheduled backups unless something fails. They take no space in a structure, and most of a forecast's
    /// time.
    pub fn for_space_alone(&self) -> Self {
        let mut plan = self.clone();
        if plan
            .events
            .iter()
            .all(|event| matches!(event.action, Action::Set { .. }))
        {
            plan.run.backup_every = None;
        }
        plan
    }

    /// With more time for running every message, unless its detail is stated.
    pub fn thorough(&self) -> Self {
        let mut plan = self.clone();
        if plan.run.detail == Detail::Auto {
            plan.run.detail = Detail::Thorough;
        }
        plan
    }

    /// As if the scenario had stated it.
    pub fn set_backup_interval(&mut self, every: Duration) {
        self.run.backup_every = Some(every);
        self.derive_history();
    }

    /// With as many samples as before.
    pub fn set_duration(&mut self, duration: Duration) {
        self.run.sample_every = self
            .run
            .sample_every
            .mul_f64(duration.div_duration_f64(self.run.duration));
        self.run.duration = duration;
    }

    pub fn multiply_rates(&mut self, factor: f64) {
        for flow in &mut self.flows {
            flow.rate = flow.rate.map(|rate| rate * factor);
        }
        for event in &mut self.events {
            let Action::Set { changes, .. } = &mut event.action else {
                continue;
            };
            for change in changes {
                if let Change::Rate { rate, .. } = change {
                    *rate *= factor;
                }
            }
        }
        self.derive_history();
    }

    /// Aims the events again after a change to the layout, as reading the scenario with that layout would.
    pub fn follow_layout(&mut self) {
        for event in &mut self.events {
            match &event.written {
                Some(Written::StructureOf(flow)) => {
                    if let Some((name, _)) = self.layout.structure_of(&self.flows[*flow].queue) {
                        event.action = Action::Fail(Target::Structure(name.clone()));
                    }
                }
                Some(Written::Backup(pattern)) => {
                    event.action = Action::Backup(recoverable(&self.layout, pattern))
                }
                None => {}
            }
        }
    }

    /// A flow that states no `history` has carried its first rate, and what `next` brings it, since the backup.
    pub(super) fn derive_history(&mut self) {
        let run = &mut self.run;
        // With backups at that interval, the last one cannot be older.
        let oldest = run
            .backup_every
            .map_or(Duration::MAX, |every| every.max(run.exclint));
        run.since_backup = run.since_backup_stated.min(oldest);
        let rates = with_inflow(
            &self.flows,
            self.flows
                .iter()
                .map(|flow| flow.rate.at(Duration::ZERO))
                .collect(),
        );
        for (flow, rate) in self.flows.iter_mut().zip(rates) {
            let recoverable = self
                .layout
                .structure_of(&flow.queue)
                .is_some_and(|(_, structure)| structure.recover);
            if !flow.states_history && (recoverable || !flow.persistent) {
                flow.history = (rate * run.since_backup.as_secs_f64()).round() as u64;
            }
        }
    }

    /// `None` for "worst" while that is still to be found.
    pub fn time_of(&self, when: When) -> Option<Duration> {
        match when {
            When::After(delay) => Some(delay),
            When::Worst => self.worst.as_ref().map(|worst| worst.at),
        }
    }

    pub fn asks_for_worst(&self) -> bool {
        self.events.iter().any(|event| event.at == When::Worst)
    }

    /// When each scheduled backup starts. One that is due as the run ends is taken only if "worst" has no other.
    pub fn backup_times(&self) -> Vec<Duration> {
        let run = &self.run;
        let Some(every) = run.backup_every else {
            return Vec::new();
        };
        // A recovery never reads back further than one interval and EXCLINT.
        let first = every.min((every + run.exclint).saturating_sub(run.since_backup));
        if first == run.duration && self.asks_for_worst() {
            return vec![first];
        }
        std::iter::successors(Some(first), |at| at.checked_add(every))
            .take_while(|&at| at < run.duration)
            .collect()
    }

    pub fn sample_times(&self) -> Vec<Duration> {
        let run = &self.run;
        let regular =
            std::iter::successors(Some(run.sample_every), |&at| Some(at + run.sample_every));
        let regular = regular
            .take_while(|&at| at < run.duration)
            .chain([run.duration]);
        run.samples.clone().unwrap_or_else(|| regular.collect())
    }

    /// The place of the queue's structure among the layout's, which are in order of name.
    pub fn structure_of(&self, queue: &str) -> Option<usize> {
        let (home, _) = self.layout.structure_of(queue)?;
        self.layout.structures.keys().position(|name| name == home)
    }

    /// How many members applications connect to.
    pub fn working_members(&self) -> usize {
        (self.group.members.len() - usize::from(self.run.backup_member.is_some())).max(1)
    }

    /// Whether applications connect to this member.
    pub fn works(&self, member: usize) -> bool {
        self.run.backup_member != Some(member) || self.group.members.len() == 1
    }

    /// How long after the end a producer that is behind may go on.
    pub fn grace(&self) -> Duration {
        self.run.duration.max(Duration::from_secs(5))
    }

    /// The flow's queue, after any alias.
    pub fn queue_of<'a>(&'a self, flow: &'a Flow) -> &'a QueueName {
        self.layout
            .resolve(&flow.queue)
            .map_or(&flow.queue, |(base, _)| base)
    }

    /// A flow, then each step after it.
    pub fn steps(&self, from: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(from), |&flow| self.flows[flow].next)
    }

    /// Whether a server may ever fail one of the flow's messages.
    pub fn may_fail(&self, flow: usize) -> bool {
        let sets_it = |event: &Event| {
            match &event.action {
            Action::Set { changes, .. } => changes
                .iter()
                .any(|change| matches!(*change, Change::Fails { flow: own, share } if own == flow && share > 0.0)),
            _ => false,
        }
        };
        self.flows[flow].fails + self.flows[flow].poison > 0.0 || self.events.iter().any(sets_it)
    }

    /// The member of the application with this number. Applications take the working members in turn.
    pub fn home_of(&self, application: usize) -> usize {
        let turn = application % self.working_members();
        let kept = self
            .run
            .backup_member
            .filter(|_| self.group.members.len() > 1);
        turn + usize::from(kept.is_some_and(|kept| turn >= kept))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GroupSettings {
    pub name: GroupName,
    /// 1 to 32, all different.
    pub members: Vec<MemberName>,
    /// The bytes a second that each of `members` logs for work outside the scenario.
    pub other_log: Vec<Curve<f64>>,
}

/// The seconds between the forces of a member's other work, which is logged at `rate` in pieces of about 32 KiB.
pub(crate) fn other_log_interval(rate: f64) -> f64 {
    (32.0 * KIB as f64 / rate).clamp(0.02, 1.0)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RunSettings {
    pub duration: Duration,
    pub seed: u64,
    /// `None` for "never". Never zero.
    pub backup_every: Option<Duration>,
    pub exclint: Duration,
    pub operator_delay: Duration,
    /// An index into the members: the one that is kept for backups. Without one, the first takes them.
    pub backup_member: Option<usize>,
    /// Never zero.
    pub sample_every: Duration,
    /// When to sample, in place of that. Only planning sets it.
    pub samples: Option<Vec<Duration>>,
    /// Zero unless stated. Each flow's `history` allows for it already; the runner adds this much of `other_log`.
    pub since_backup: Duration,
    /// It may be longer than `backup_every` allows.
    pub since_backup_stated: Duration,
    /// The time of day at which the clock starts.
    pub starts: Option<DateTime>,
    pub detail: Detail,
}

/// How much of a modelled run goes message by message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// `Full` if that takes a few seconds, and otherwise `Windows`.
    Auto,
    /// As `Auto`, with a minute or so for `Full`.
    Thorough,
    Full,
    Windows,
}

/// The moment at which a failure costs most.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Worst {
    pub at: Duration,
    /// Where it is just before a scheduled backup becomes usable: when that round starts, and the structure.
    pub backup: Option<(Duration, StructureName)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flow {
    pub name: String,
    /// What results group it under.
    pub application: String,
    /// After `route`. It may be an alias; [`Layout::resolve`] always finds its queue.
    pub queue: QueueName,
    pub persistent: bool,
    /// As stated. Otherwise puts follow `persistent`, and gets are syncpoint-if-persistent.
    pub syncpoint: Option<bool>,
    /// Messages a second, over all producers.
    pub rate: Curve<f64>,
    pub arrivals: Arrivals,
    pub size: SizeMix,
    /// At least 1 if the flow ever has a rate.
    pub producers: u32,
    pub servers: Curve<u32>,
    pub service: Service,
    /// At least 1, and the same for every flow on the queue.
    pub batch: u32,
    pub backlog: u64,
    pub history: u64,
    pub states_history: bool,
    /// The most of its messages that have been seen on the queue, at any time.
    pub peak_depth: u64,
    pub when_rejected: WhenRejected,
    /// Unset, the queue's DEFPRTY.
    pub priority: Option<u8>,
    /// Never zero.
    pub expiry: Option<Duration>,
    pub outage_target: Option<Duration>,
    /// An index into the flows. Chains have no cycles.
    pub next: Option<usize>,
    /// The share of its servers' attempts that fail.
    pub fails: f64,
    /// The share of its messages that always fail.
    pub poison: f64,
}

impl Flow {
    pub fn puts_under_syncpoint(&self) -> bool {
        self.syncpoint.unwrap_or(self.persistent)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrivals {
    Poisson,
    Steady,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenRejected {
    Drop,
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Fixed(Duration),
    /// With this mean.
    Exponential(Duration),
}

impl Service {
    pub fn mean(self) -> Duration {
        let (Self::Fixed(mean) | Self::Exponential(mean)) = self;
        mean
    }
}

/// Message lengths, each with its share. There is at least one, and the shares are above zero and sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SizeMix(pub Vec<(u32, f64)>);

impl SizeMix {
    pub fn fixed(length: u32) -> Self {
        Self(vec![(length, 1.0)])
    }

    /// The length for `uniform`, a draw from 0 to 1.
    pub fn pick(&self, mut uniform: f64) -> u32 {
        let mut picked = 0;
        for &(length, share) in &self.0 {
            picked = length;
            uniform -= share;
            if uniform < 0.0 {
                break;
            }
        }
        picked
    }

    pub fn mean(&self) -> f64 {
        self.0
            .iter()
            .map(|&(length, share)| f64::from(length) * share)
            .sum()
    }

    pub fn largest(&self) -> u32 {
        self.0.iter().map(|&(length, _)| length).max().unwrap_or(0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub at: When,
    pub action: Action,
    /// Where the action depends on the layout.
    pub written: Option<Written>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Written {
    /// `structure-of:` the flow at this index.
    StructureOf(usize),
    Backup(String),
}

/// The recoverable structures that match.
pub(super) fn recoverable(layout: &Layout, pattern: &str) -> Vec<StructureName> {
    let chosen = layout
        .structures
        .iter()
        .filter(|(name, one)| one.recover && matches_generic(pattern, name));
    chosen.map(|(name, _)| name.clone()).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// From the start of the clock, and no later than `duration`.
    After(Duration),
    /// When the failure costs most.
    Worst,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Fail(Target),
    /// The servers of the flow at this index crash and start again.
    CrashServers(usize),
    /// A member or a link.
    Restart(Target),
    /// An operator's RECOVER CFSTRUCT, after `delay` and after any earlier one of the same moment has ended.
    Recover {
        structures: Vec<StructureName>,
        delay: Duration,
    },
    /// Recoverable structures. `*` finds none in a layout that has none.
    Backup(Vec<StructureName>),
    /// The changes are undone after `lasting`.
    Set {
        changes: Vec<Change>,
        lasting: Option<Duration>,
    },
}

impl Action {
    /// Whether it takes part of the group away, or brings part back.
    pub fn changes_the_group(&self) -> bool {
        matches!(
            self,
            Self::Fail(_) | Self::Restart(_) | Self::Recover { .. }
        )
    }
}

/// A new setting for the flow at index `flow`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    Rate { flow: usize, rate: f64 },
    Servers { flow: usize, servers: u32 },
    Fails { flow: usize, share: f64 },
}
