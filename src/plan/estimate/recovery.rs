//! How long a recovery takes at the worst moment: just before the next backup would count.

use std::{collections::BTreeMap, time::Duration};

use super::Steady;
use crate::{
    group::{PIECE_BYTES, PIECE_ENTRIES},
    model::{
        cost::{Costs, LogVolume},
        id::MAX_MEMBERS,
        name::{MemberName, StructureName},
        space::admin_bytes,
        target::Target,
    },
    scenario::plan::{Action, Event, Plan, When},
};

/// Long enough for servers to be at work when the failure comes.
const LEAD_IN: Duration = Duration::from_millis(500);

/// What a plan logs and backs up.
pub(in crate::plan) struct Recoveries<'a> {
    plan: &'a Plan,
    costs: &'a Costs,
    /// By member: bytes a second, other work included.
    pub log_rates: Vec<f64>,
    /// How much the variance of the flows' log grows each second.
    variance_rate: f64,
    /// By recoverable structure.
    pub backups: BTreeMap<&'a StructureName, Backup>,
    /// Whether backups go to a log that recoveries need not read.
    pub keeps_a_member: bool,
}

#[derive(Clone, Copy, Default)]
pub(in crate::plan) struct Backup {
    pub bytes: f64,
    pub messages: f64,
}

/// One recovery, as a function of the backup interval.
#[derive(Clone, Copy, Debug)]
pub(in crate::plan) struct Pass {
    /// Seconds: the operator, the reallocation and the restore.
    pub waiting: f64,
    pub restoring: f64,
    /// Backups' copies that lie in the log to be read, in bytes.
    pub copies: f64,
    /// How much further back than the interval the log is read: EXCLINT, and the time that the backup takes.
    pub overrun: f64,
    /// Bytes a second: of all the logs that are read, and of the longest.
    pub log_rate: f64,
    longest_rate: f64,
    variance_rate: f64,
    seconds_per_byte: f64,
}

impl<'a> Recoveries<'a> {
    pub fn of(steady: &Steady<'a>, costs: &'a Costs) -> Self {
        let plan = steady.plan;
        let recoverable = plan.layout.structures.iter().filter(|(_, structure)| structure.recover);
        let mut backups: BTreeMap<_, _> = recoverable.map(|(name, _)| (name, Backup::default())).collect();
        let (mut flows_rate, mut variance_rate) = (0.0, 0.0);
        for (flow, &rate) in plan.flows.iter().zip(&steady.rates) {
            let backup = plan
                .layout
                .structure_of(&flow.queue)
                .and_then(|(name, _)| backups.get_mut(name))
                .filter(|_| flow.persistent);
            let (put, served) = (flow.size.mean() + LogVolume::PUT as f64, f64::from(steady.is_served(flow)));
            let passes_on = flow.next.is_some_and(|next| plan.flows[next].persistent);
            // A server commits when its queue is empty, so only a producer's batch can be counted on.
            let own_commits = if flow.puts_under_syncpoint() {
                flow.rate.highest() / f64::from(flow.batch)
            } else {
                flow.rate.highest()
            };
            let mut commits = rate
                * served
                * if flow.syncpoint == Some(false) {
                    f64::from(flow.persistent) + f64::from(passes_on)
                } else {
                    f64::from(flow.persistent || passes_on)
                };
            if let Some(backup) = backup {
                (backup.bytes, backup.messages) =
                    (backup.bytes + flow.backlog as f64 * put, backup.messages + flow.backlog as f64);
                commits += own_commits;
                flows_rate += rate * (put + served * LogVolume::REMOVAL as f64);
                variance_rate += rate
                    * flow
                        .size
                        .0
                        .iter()
                        .map(|&(length, share)| share * LogVolume::of_a_message(length.into(), 1).powi(2))
                        .sum::<f64>();
            }
            flows_rate += commits * LogVolume::SYNCPOINT as f64;
        }
        let share = |member| if plan.works(member) { flows_rate / plan.working_members() as f64 } else { 0.0 };
        let log_rates = plan
            .group
            .other_log
            .iter()
            .map(|c| c.highest())
            .enumerate()
            .map(|(member, other)| other + share(member))
            .collect();
        let keeps_a_member = plan.run.backup_member.is_some_and(|member| !plan.works(member));
        Self { plan, costs, log_rates, variance_rate, backups, keeps_a_member }
    }

    /// What the reader of a recovery's time must know of this plan's commits.
    pub fn batch_note(steady: &Steady) -> Option<String> {
        let is_batched =
            steady.plan.flows.iter().any(|flow| flow.persistent && flow.batch > 1 && steady.is_served(flow));
        is_batched.then(|| {
            "Servers are taken to commit after every get, as they do while their queue is empty. Where they fill their \
             batches there is less log, and with short messages a recovery can be a quarter quicker than this."
                .to_owned()
        })
    }

    pub fn all_backup_bytes(&self) -> f64 {
        self.backups.values().map(|backup| backup.bytes).sum()
    }

    /// The seconds to write one round of backups.
    pub fn backup_seconds(&self) -> f64 {
        let seconds = |&Backup { bytes, messages }: &Backup| {
            let pieces = ((bytes - messages * LogVolume::PUT as f64) / PIECE_BYTES as f64)
                .max(messages / PIECE_ENTRIES as f64)
                .min(messages)
                .ceil();
            pieces * (self.costs.request + self.costs.log_force((bytes / pieces.max(1.0)) as u64)).as_secs_f64()
        };
        self.backups.values().map(seconds).sum()
    }

    /// The passes that follow when these structures fail together: one that starts by itself, and one that waits for
    /// an operator. Each comes with its structures.
    pub fn passes(&self, failed: impl Iterator<Item = &'a StructureName>) -> Vec<(Vec<&'a StructureName>, Pass)> {
        let recoverable = failed.filter(|name| self.backups.contains_key(name));
        let (automatic, manual): (Vec<_>, Vec<_>) =
            recoverable.partition(|&name| self.plan.layout.structures[name].recovers_automatically());
        let groups = [(automatic, Duration::ZERO), (manual, self.plan.run.operator_delay)]
            .into_iter()
            .filter(|(names, _)| !names.is_empty());
        groups.map(|(names, delay)| (names.clone(), self.pass(&names, delay))).collect()
    }

    fn pass(&self, structures: &[&StructureName], delay: Duration) -> Pass {
        let own = || structures.iter().map(|name| self.backups[name]);
        let (bytes, messages) =
            (own().map(|backup| backup.bytes).sum::<f64>(), own().map(|backup| backup.messages).sum::<f64>());
        // The log holds a round of the other structures' backups, and the copy that had not counted yet.
        let copies = self.all_backup_bytes() - bytes + own().map(|backup| backup.bytes).fold(0.0, f64::max);
        let read =
            || self.log_rates.iter().enumerate().filter(|&(member, _)| self.plan.works(member)).map(|(_, &rate)| rate);
        Pass {
            waiting: (delay + self.costs.reallocation).as_secs_f64(),
            restoring: self.costs.restore.of(bytes as u64).as_secs_f64() + self.costs.request.as_secs_f64() * messages,
            copies: if self.keeps_a_member { 0.0 } else { copies },
            overrun: self.plan.run.exclint.as_secs_f64() + self.backup_seconds(),
            log_rate: read().sum(),
            longest_rate: read().fold(0.0, f64::max),
            variance_rate: self.variance_rate,
            seconds_per_byte: self.costs.log_read.nanos_per_byte / 1e9,
        }
    }

    /// The plan, cut down to the moment of the failures, with the log before it as a count of bytes.
    ///
    /// Its own backups go to a member added for them, so that the count alone says what the log holds.
    pub fn as_plan(&self, interval: f64, pass: Option<Pass>, failures: Vec<Target>) -> Plan {
        let mut plan = self.plan.clone();
        let (age, copies) =
            pass.map_or((0.0, 0.0), |pass| ((interval + pass.overrun - LEAD_IN.as_secs_f64()).max(0.0), pass.copies));
        let lead = plan.home_of(0);
        let earlier = |(member, rate): (usize, &f64)| rate * age + if member == lead { copies } else { 0.0 };
        let earlier: Vec<_> = self.log_rates.iter().enumerate().map(earlier).collect();
        let instant = Duration::from_secs(1_000_000);
        plan.group.other_log =
            earlier.iter().map(|bytes| crate::scenario::curve::Curve::constant(bytes / 1e6)).collect();
        let spare = MemberName::numbered(MAX_MEMBERS + 1).into_iter().find(|name| !plan.group.members.contains(name));
        if let Some(spare) = spare.filter(|_| !self.keeps_a_member && plan.group.members.len() < MAX_MEMBERS) {
            plan.run.backup_member = Some(plan.group.members.len());
            plan.group.members.push(spare);
            plan.group.other_log.push(crate::scenario::curve::Curve::constant(0.0));
            // Its share of the admin structure must not crowd out a structure that fits.
            let share = admin_bytes(plan.group.members.len()) - admin_bytes(plan.group.members.len() - 1);
            let memories = plan.layout.facilities.values_mut().filter_map(|facility| facility.memory.as_mut());
            memories.filter(|_| self.plan.layout.admin.size.is_none()).for_each(|memory| *memory += share);
        }
        (plan.run.duration, plan.run.sample_every, plan.run.since_backup) = (2 * LEAD_IN, LEAD_IN, instant);
        plan.run.backup_every = Some(100 * LEAD_IN);
        plan.flows.iter_mut().for_each(|flow| (flow.history, flow.expiry) = (0, None));
        plan.events = failures
            .into_iter()
            .map(|target| Event { at: When::After(LEAD_IN), action: Action::Fail(target) })
            .collect();
        plan
    }
}

impl Pass {
    pub fn log_bytes(&self, interval: f64) -> f64 {
        self.log_rate * (interval + self.overrun) + self.copies
    }

    /// With the logs read one after another.
    pub fn seconds(&self, interval: f64) -> f64 {
        self.waiting + self.log_bytes(interval) * self.seconds_per_byte + self.restoring
    }

    /// With the logs read in parallel.
    pub fn fastest_seconds(&self, interval: f64) -> f64 {
        self.waiting
            + (self.longest_rate * (interval + self.overrun) + self.copies) * self.seconds_per_byte
            + self.restoring
    }

    /// With the log three standard deviations and 1% above its mean, for the load is random.
    pub fn safe_seconds(&self, interval: f64) -> f64 {
        let excess = 3.0 * (self.variance_rate * (interval + self.overrun)).sqrt() + 0.01 * self.log_bytes(interval);
        self.seconds(interval) + excess * self.seconds_per_byte
    }
}
