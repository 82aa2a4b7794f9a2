//! The longest backup interval whose worst recovery meets a target.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{
    PlanError,
    estimate::{Pass, Recoveries, Steady, Throughput, grown},
};
use crate::{
    experiment::{
        Compare, Scenario,
        results::{Inputs, SCHEMA},
    },
    model::{
        cost::Costs,
        definition::Duplex,
        profile::{Profile, Work},
        target::Target,
    },
    scenario::plan::{Action, Plan},
};

/// MQ itself warns of a backup that is a day old.
const LONGEST_INTERVAL_S: u32 = 24 * 3600;
const CURVE_POINTS: u32 = 20;

/// How often each layout must be backed up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "backup-plan")]
#[non_exhaustive]
pub struct BackupPlan {
    /// The version of the JSON.
    pub schema: u32,
    /// The scenario's name.
    pub scenario: String,
    /// The hardware profile.
    pub profile: String,
    /// The longest acceptable outage.
    pub target_s: f64,
    /// In the scenario's order.
    pub layouts: Vec<LayoutBackups>,
    /// What the figures rest on that no source confirms.
    pub assumptions: Vec<String>,
    /// What a reader must know.
    pub notes: Vec<String>,
}

/// One layout's backups. Where no interval meets the target, the other figures are for backups without a pause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayoutBackups {
    /// The layout's name.
    pub name: String,
    /// The longest interval that meets the target, up to a day; `None` if none does.
    pub backup_every_s: Option<f64>,
    /// The outage if every structure fails just before a backup would count, with the logs read one after another.
    pub worst_recovery_s: f64,
    /// The same with the logs read in parallel, and one after another.
    pub worst_recovery_range_s: [f64; 2],
    /// The same from the simulator, if it was asked.
    pub simulated_recovery_s: Option<f64>,
    /// Why no interval meets the target, or why any does.
    pub reason: Option<String>,
    /// What one round of backups adds to the log.
    pub backup_bytes: u64,
    /// What they add in an hour.
    pub backup_log_bytes_an_hour: u64,
    /// What all other work logs in an hour.
    pub work_log_bytes_an_hour: u64,
    /// The log that the members must keep between them, until the next backup counts.
    pub retained_log_bytes: u64,
    /// The longest interval if backups go to a member that does nothing else.
    pub with_backup_member_s: Option<f64>,
    /// The longest if they go to a working member.
    pub without_backup_member_s: Option<f64>,
    /// Intervals, each with its worst recovery.
    pub curve: Vec<[f64; 2]>,
    /// What it was given.
    pub inputs: Inputs,
}

impl BackupPlan {
    /// Whether every layout has an interval that meets the target, and no simulation said otherwise.
    pub fn is_within_reach(&self) -> bool {
        self.layouts.iter().all(|one| one.backup_every_s.is_some() && one.simulated_recovery_s <= Some(self.target_s))
    }
}

/// Finds each layout's longest backup interval for `target`. With `simulate`, it also runs that worst case.
///
/// # Errors
/// If the target is zero, or a simulation fails.
pub fn plan_backups(
    scenario: &Scenario,
    profile: &Profile,
    target: Duration,
    simulate: bool,
) -> Result<BackupPlan, PlanError> {
    PlanError::unless(!target.is_zero(), "the target must be above zero")?;
    let (costs, target_s, mut layouts, mut notes) =
        (profile.costs(), target.as_secs_f64(), Vec::new(), scenario.caveats());
    for given in scenario.plans() {
        let (mut plan, mut remarks) = grown(given, &costs);
        remarks.extend(Throughput::of(&Steady::of(given), &costs).overloads());
        // A backup is for the day that both copies are lost.
        plan.layout.structures.values_mut().for_each(|structure| structure.duplex = Duplex::Disabled);
        let steady = Steady::of(&plan);
        for remark in remarks.into_iter().chain(Recoveries::batch_note(&steady)).chain(pause_note(given, &costs)) {
            notes.extend((!notes.contains(&remark)).then_some(remark));
        }
        let mut recoveries = Recoveries::of(&steady, &costs);
        let mut layout = plan_layout(given, &mut recoveries, target_s, costs.reallocation);
        if let Some(interval) = layout.backup_every_s.filter(|_| simulate) {
            let proof = recoveries.as_plan(interval, slowest(&plan, &recoveries, interval), vec![Target::Structures]);
            let result = Compare::new(&scenario.with_plans(vec![proof])).model(profile)?;
            layout.simulated_recovery_s =
                result.layouts[0].runs[0].flows.iter().filter_map(|flow| flow.outage_s).reduce(f64::max);
        }
        layouts.push(layout);
    }
    let own = [
        "Every structure fails at once, both copies of a duplexed one too, and each queue holds its backlog",
        "Every working member has used the structures, so all their logs are read, one after another",
        "The interval allows for the log being 1% and three standard deviations above its mean",
    ];
    let assumed =
        profile.assumptions(|work| matches!(work, Work::Recovery | Work::Reallocation | Work::Request | Work::Logging));
    let (scenario, profile) = (scenario.name().to_owned(), profile.name().to_owned());
    Ok(BackupPlan {
        schema: SCHEMA,
        scenario,
        profile,
        target_s,
        layouts,
        assumptions: assumed.into_iter().chain(own.map(str::to_owned)).collect(),
        notes,
    })
}

fn pause_note(plan: &Plan, costs: &Costs) -> Option<String> {
    let pauses = plan.events.iter().filter_map(|event| match event.action {
        Action::Fail(Target::Power) => Some((costs.member_restart, "a power loss, the members' restart")),
        Action::Fail(Target::Facility(_)) => {
            Some((costs.admin_rebuild, "a facility's failure, the admin structure's rebuild"))
        }
        _ => None,
    });
    let (pause, cause) = pauses.max().filter(|(pause, _)| !pause.is_zero())?;
    Some(format!("After {cause} can add {} before the recovery starts.", humantime::format_duration(pause)))
}

fn slowest<'a>(plan: &'a Plan, recoveries: &Recoveries<'a>, interval: f64) -> Option<Pass> {
    let passes = recoveries.passes(plan.layout.structures.keys()).into_iter().map(|(_, pass)| pass);
    passes.max_by(|a, b| a.seconds(interval).total_cmp(&b.seconds(interval)))
}

fn plan_layout<'a>(
    plan: &'a Plan,
    recoveries: &mut Recoveries<'a>,
    target: f64,
    reallocation: Duration,
) -> LayoutBackups {
    let (shortest, reallocation, keeps_a_member) =
        (recoveries.backup_seconds().ceil().max(1.0), reallocation.as_secs_f64(), recoveries.keeps_a_member);
    let [without_backup_member_s, with_backup_member_s] = [false, true].map(|keeps| {
        recoveries.keeps_a_member = keeps;
        let passes = recoveries.passes(plan.layout.structures.keys());
        let meets = |seconds: &u32| {
            reallocation <= target && passes.iter().all(|(_, pass)| pass.safe_seconds((*seconds).into()) <= target)
        };
        let intervals: Vec<_> = (shortest as u32..=LONGEST_INTERVAL_S).collect();
        intervals[..intervals.partition_point(meets)].last().map(|&seconds| f64::from(seconds))
    });
    recoveries.keeps_a_member = keeps_a_member;
    let backup_every_s = if keeps_a_member { with_backup_member_s } else { without_backup_member_s };
    let interval = backup_every_s.unwrap_or(shortest);
    let (pass, backup_bytes, work_rate) =
        (slowest(plan, recoveries, interval), recoveries.all_backup_bytes(), recoveries.log_rates.iter().sum::<f64>());
    let worst = |interval| slowest(plan, recoveries, interval).map_or(reallocation, |pass| pass.seconds(interval));
    let widest = backup_every_s.map_or(1800.0, |seconds| 2.0 * seconds);
    LayoutBackups {
        name: plan.name.clone(),
        backup_every_s,
        worst_recovery_s: worst(interval),
        worst_recovery_range_s: [pass.map_or(reallocation, |pass| pass.fastest_seconds(interval)), worst(interval)],
        simulated_recovery_s: None,
        reason: match (pass, backup_every_s) {
            (None, Some(_)) => Some("it has no recoverable structure, so it needs no backups".to_owned()),
            (None, None) => Some("reallocating a structure alone takes longer".to_owned()),
            (Some(pass), None) => {
                let remedies = remedies(plan, &pass, interval, with_backup_member_s.is_some());
                Some(format!("{}; {}", why_out_of_reach(&pass, interval), remedies.join(", or ")))
            }
            (Some(_), Some(seconds)) => (seconds >= LONGEST_INTERVAL_S.into())
                .then(|| "a backup a day is enough, though IBM advises one an hour".to_owned()),
        },
        backup_bytes: backup_bytes as u64,
        backup_log_bytes_an_hour: (backup_bytes * 3600.0 / interval) as u64,
        work_log_bytes_an_hour: (work_rate * 3600.0) as u64,
        retained_log_bytes: pass.map_or(0.0, |pass| work_rate * (interval + pass.overrun) + 2.0 * backup_bytes) as u64,
        with_backup_member_s,
        without_backup_member_s,
        curve: (0..=CURVE_POINTS)
            .map(|point| widest * f64::from(point) / f64::from(CURVE_POINTS))
            .map(|interval| [interval, worst(interval)])
            .collect(),
        inputs: plan.into(),
    }
}

fn why_out_of_reach(pass: &Pass, shortest: f64) -> String {
    let (total, log) = (pass.seconds(shortest), ByteSize(pass.log_bytes(shortest) as u64));
    let reading = total - pass.waiting - pass.restoring;
    format!(
        "even with backups back to back a recovery takes {total:.1} s: {:.1} s before it starts, {reading:.1} s for the {log} of log \
         that EXCLINT and the backup itself leave, and {:.1} s to restore the queues",
        pass.waiting, pass.restoring
    )
}

fn remedies(plan: &Plan, pass: &Pass, shortest: f64, would_a_member_do: bool) -> Vec<&'static str> {
    let total = pass.seconds(shortest);
    let reading = total - pass.waiting - pass.restoring;
    let copying = reading * pass.copies / pass.log_bytes(shortest).max(1.0);
    let chief = match () {
        () if pass.waiting > reading + pass.restoring => "use RECAUTO(YES) if an operator is needed",
        () if pass.restoring + copying > total / 2.0 => "keep the queues shallower",
        () => "keep other work off these members' logs",
    };
    let member = match would_a_member_do {
        true => Some("keep a member for backups (run.backup_member), which is enough by itself"),
        false => (copying > total / 10.0).then_some("keep a member for backups (run.backup_member), which helps"),
    };
    let is_simplex = plan.layout.structures.values().any(|one| one.recover && one.duplex != Duplex::Enabled);
    let duplexing = is_simplex.then_some("duplex the structures, so that one failure needs no recovery");
    [member, Some(chief), duplexing].into_iter().flatten().collect()
}
