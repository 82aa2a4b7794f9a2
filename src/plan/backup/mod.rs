//! The longest backup interval whose worst recovery meets a target.

mod search;

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use self::search::{LONGEST_INTERVAL_S, Search, Worst};
use super::{
    PlanError,
    runs::{Runs, add_notes, backup_log_an_hour, failures_of, growth_notes, on_all_cores},
};
use crate::{
    experiment::{
        Monitor, RunError, Scenario,
        results::{Comparison, Detail, FlowResult, Inputs, RecoveryResult, RunResult, SCHEMA},
    },
    model::{definition::Duplex, profile::Profile, text::abridged},
    scenario::plan::Plan,
};

/// Of times that an interval is shortened after its run has missed the target.
const MOST_TRIES: usize = 5;

/// What the backups must achieve.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackupQuestion {
    /// The longest acceptable outage.
    pub target: Duration,
    /// Whether to run every message where that takes up to a minute or so, and not only a few seconds.
    pub simulate: bool,
    /// Told how the runs are going.
    pub monitor: Monitor,
}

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

/// One layout's backups. Where no interval meets the target, the other figures are for the one that comes closest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayoutBackups {
    /// The layout's name.
    pub name: String,
    /// The longest interval that meets the target, up to a day; `None` if none does.
    pub backup_every_s: Option<f64>,
    /// The interval that the other figures are for.
    #[serde(default)]
    pub figures_for_s: f64,
    /// How long its run was, which is longer than the scenario's if that has too few backups at that interval.
    #[serde(default)]
    pub duration_s: f64,
    /// The failure that is planned for, as a phrase.
    #[serde(default)]
    pub failure: String,
    /// The structure whose outage limits the interval.
    pub limited_by: Option<String>,
    /// Those that are recovered in the same pass.
    #[serde(default)]
    pub recovered_with: Vec<String>,
    /// When in the run that failure costs most.
    pub worst_at_s: Option<f64>,
    /// How much of the run went message by message.
    #[serde(default)]
    pub detail: Detail,
    /// The longest outage of a recoverable structure in that run, with the logs read one after another. It is 0 if it
    /// never ends, and the reason then says so.
    pub worst_recovery_s: f64,
    /// The same with the logs read in parallel, and one after another.
    pub worst_recovery_range_s: [f64; 2],
    /// `worst_recovery_s`, if an interval meets the target.
    pub simulated_recovery_s: Option<f64>,
    /// Why no interval meets the target, or why any does.
    pub reason: Option<String>,
    /// What the largest round of backups adds to the log.
    pub backup_bytes: u64,
    /// What backups add in an hour, on average.
    pub backup_log_bytes_an_hour: u64,
    /// What all other work logs in an hour, on average.
    pub work_log_bytes_an_hour: u64,
    /// The most log that the members must keep between them.
    pub retained_log_bytes: u64,
    /// The longest interval if backups go to a member that does nothing else.
    pub with_backup_member_s: Option<f64>,
    /// The longest if they go to a working member.
    pub without_backup_member_s: Option<f64>,
    /// Intervals, each with its worst recovery as forecast.
    pub curve: Vec<[f64; 2]>,
    /// What it was given.
    pub inputs: Inputs,
    /// The longest out first.
    #[serde(default)]
    pub applications: Vec<ApplicationOutage>,
}

/// One application at the planned interval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApplicationOutage {
    /// Its name.
    pub name: String,
    /// The structure of its flow that is out longest.
    pub structure: String,
    /// That flow's outage; `None` if it never ends.
    pub outage_s: Option<f64>,
}

fn applications(run: &RunResult) -> Vec<ApplicationOutage> {
    let mut flows: Vec<_> = run.flows.iter().collect();
    flows.sort_by(|a, b| {
        b.outage_or_infinity()
            .total_cmp(&a.outage_or_infinity())
            .then(b.put.cmp(&a.put))
    });
    let mut seen = std::collections::BTreeSet::new();
    flows.retain(|flow| seen.insert(&flow.application));
    let outages = flows.into_iter().map(|flow| ApplicationOutage {
        name: flow.application.clone(),
        structure: flow.structure.clone(),
        outage_s: flow.outage_s,
    });
    outages.collect()
}

impl BackupPlan {
    /// Whether every layout has an interval that meets the target, and no simulation said otherwise.
    pub fn is_within_reach(&self) -> bool {
        self.layouts.iter().all(|one| {
            one.backup_every_s.is_some() && one.simulated_recovery_s <= Some(self.target_s)
        })
    }
}

impl BackupQuestion {
    /// With no monitor.
    pub fn new(target: Duration) -> Self {
        Self {
            target,
            simulate: false,
            monitor: Monitor::default(),
        }
    }
}

/// Finds each layout's longest backup interval for the target. The search uses the forecast, and the recovery time is
/// that of the run which [`Compare`](crate::experiment::Compare) makes at that interval.
///
/// # Errors
/// If the target is zero, or a run is too large or fails.
pub fn plan_backups(
    scenario: &Scenario,
    profile: &Profile,
    question: &BackupQuestion,
) -> Result<BackupPlan, PlanError> {
    PlanError::unless(!question.target.is_zero(), "the target must be above zero")?;
    let runs = Runs {
        scenario,
        profile,
        monitor: &question.monitor,
    };
    let mut backups = BackupPlan {
        schema: SCHEMA,
        scenario: scenario.name().to_owned(),
        profile: profile.name().to_owned(),
        target_s: question.target.as_secs_f64(),
        notes: scenario.caveats(),
        ..BackupPlan::default()
    };
    for given in scenario.plans() {
        let given = if question.simulate {
            given.thorough()
        } else {
            given.clone()
        };
        let layout = plan_layout(runs, &given, &mut backups)?;
        backups.layouts.push(layout);
    }
    let own = [
        "The logs are read one after another",
        "The interval allows for the log being 0.5% and three standard deviations above its mean",
    ];
    backups.assumptions.extend(own.map(str::to_owned));
    Ok(backups)
}

/// Adds its notes and assumptions to `backups`.
fn plan_layout(
    runs: Runs,
    given: &Plan,
    backups: &mut BackupPlan,
) -> Result<LayoutBackups, PlanError> {
    let target = backups.target_s;
    let (search, is_own_failure) = Search::of(runs, given)?;
    let keeps_a_member = search.keeps_a_member();
    let searches = [Some(search.clone()), search.with_backups_elsewhere()]
        .into_iter()
        .flatten()
        .collect();
    let found = on_all_cores(searches, |mut search| {
        Ok::<_, RunError>((search.longest_within(target)?, search))
    })?;
    let elsewhere = found
        .get(1)
        .and_then(|(interval, _)| interval.map(f64::from));
    let (mut longest, mut search) = found
        .into_iter()
        .next()
        .expect("its own search comes first");

    let mut interval = longest.unwrap_or(search.best_tried());
    if longest.is_none() && search.at(interval)?.seconds <= target {
        longest = Some(interval);
        let note = "no interval leaves room for chance, so this one only just meets the target.";
        backups.notes.push(format!("In {}, {note}", given.name));
    }
    let mut tries = 0;
    let (worst, comparison) = loop {
        let worst = search.at(interval)?;
        let comparison = runs.compare(vec![worst.plan.clone()])?;
        let outage =
            longest_out(&worst.plan, &comparison).map_or(0.0, FlowResult::outage_or_infinity);
        tries += 1;
        if longest.is_none() || outage <= target {
            break (worst, comparison);
        }
        longest = match tries < MOST_TRIES {
            true => search
                .longest_within(worst.seconds * target / outage)?
                .filter(|&shorter| shorter < interval),
            false => None,
        };
        match longest {
            Some(shorter) => interval = shorter,
            None => break (worst, comparison),
        }
    };

    let plan = &worst.plan;
    let foreseen = &worst.outages.foreseen;
    let history = &foreseen.forecasted.outlook.history;
    let run = &comparison.layouts[0].runs[0];
    let flow = longest_out(plan, &comparison);
    let (limited_by, recovery) = limit_of(&worst, run, flow);
    let others = recovery
        .iter()
        .flat_map(|recovery| &recovery.structures)
        .filter(|name| Some(*name) != limited_by.as_ref());
    let backup_every_s = longest.map(f64::from);
    let with_member = if keeps_a_member {
        backup_every_s
    } else {
        elsewhere
    };
    let worst_recovery_s = flow.and_then(|flow| flow.outage_s).unwrap_or(0.0);
    let rounds = history.rounds();
    let work_logged = history.logged(0.0, f64::INFINITY) - rounds.iter().sum::<f64>();
    let layout = LayoutBackups {
        name: given.name.clone(),
        backup_every_s,
        figures_for_s: interval.into(),
        duration_s: plan.run.duration.as_secs_f64(),
        failure: if is_own_failure {
            failures_of(plan)
        } else {
            "every copy of every structure is lost at the worst moment".to_owned()
        },
        recovered_with: others.cloned().collect(),
        worst_at_s: run.worst_at_s,
        detail: run.detail,
        worst_recovery_s,
        worst_recovery_range_s: flow
            .and_then(|flow| flow.outage_range_s)
            .unwrap_or_default(),
        simulated_recovery_s: longest.map(|_| worst_recovery_s),
        reason: match (flow, recovery, longest) {
            (None, ..) => {
                Some("it has no flow on a recoverable structure, so it needs no backups".to_owned())
            }
            (Some(flow), _, None) if flow.outage_s.is_none() => Some(format!(
                "{} never comes back after that failure",
                flow.structure
            )),
            (Some(_), Some(recovery), None) => Some(why_out_of_reach(
                given,
                interval,
                worst_recovery_s,
                recovery,
                with_member.is_some(),
            )),
            (Some(_), None, None) => {
                Some("the outage is over the target with nothing to recover".to_owned())
            }
            (Some(_), _, Some(interval)) => (interval >= LONGEST_INTERVAL_S)
                .then(|| "a backup a day is enough, though IBM advises one an hour".to_owned()),
        },
        limited_by,
        backup_bytes: rounds.iter().copied().fold(0.0, f64::max).round() as u64,
        backup_log_bytes_an_hour: backup_log_an_hour(plan, foreseen) as u64,
        work_log_bytes_an_hour: (work_logged * 3600.0 / plan.run.duration.as_secs_f64()) as u64,
        retained_log_bytes: history.most_retained() as u64,
        with_backup_member_s: with_member,
        without_backup_member_s: if keeps_a_member {
            elsewhere
        } else {
            backup_every_s
        },
        curve: search.curve(longest.map_or(1800.max(interval), |interval| 2 * interval))?,
        inputs: given.into(),
        applications: applications(run),
    };
    add_notes(&mut backups.notes, growth_notes(plan, foreseen));
    add_notes(&mut backups.notes, runs.foresee_calm(plan)?.1);
    add_notes(&mut backups.notes, comparison.notes.iter().cloned());
    add_notes(&mut backups.notes, remarks(runs, given, plan)?);
    add_notes(
        &mut backups.assumptions,
        comparison.assumptions.iter().cloned(),
    );
    Ok(layout)
}

/// Of the flows on recoverable structures.
fn longest_out<'a>(plan: &Plan, comparison: &'a Comparison) -> Option<&'a FlowResult> {
    let flows = comparison.layouts[0].runs[0].flows.iter();
    let recoverable = flows.filter(|flow| {
        plan.layout
            .structures
            .get(flow.structure.as_str())
            .is_some_and(|one| one.recover)
    });
    recoverable.max_by(|a, b| a.outage_or_infinity().total_cmp(&b.outage_or_infinity()))
}

/// The structure that limits the interval, and its recovery. Of those that share one, it has most to restore and replay.
fn limit_of<'a>(
    worst: &Worst,
    run: &'a RunResult,
    flow: Option<&FlowResult>,
) -> (Option<String>, Option<&'a RecoveryResult>) {
    let Some(flow) = flow else {
        return (None, None);
    };
    let own = run
        .recoveries
        .iter()
        .filter(|recovery| recovery.structures.contains(&flow.structure));
    let Some(recovery) = own.max_by(|a, b| a.seconds.total_cmp(&b.seconds)) else {
        return (Some(flow.structure.clone()), None);
    };
    let history = &worst.outages.foreseen.forecasted.outlook.history;
    let structures = worst.plan.layout.structures.keys().enumerate();
    let sharing =
        structures.filter(|(_, name)| recovery.structures.iter().any(|other| *other == ***name));
    let bytes = |place: usize| history.own_share(place, run.worst_at_s.unwrap_or(0.0));
    let largest = sharing.max_by(|a, b| bytes(a.0).total_cmp(&bytes(b.0)));
    (largest.map(|(_, name)| name.to_string()), Some(recovery))
}

fn remarks(runs: Runs, given: &Plan, plan: &Plan) -> Result<Vec<String>, RunError> {
    let mut notes = Vec::new();
    if plan.run.duration > given.run.duration {
        let duration = humantime::format_duration(plan.run.duration);
        notes.push(format!(
            "In {}, the run was lengthened to {duration}, so that it has a whole interval to recover.",
            plan.name
        ));
    }
    let recovered = runs.recovered_in(plan)?;
    let structures = plan.layout.structures.iter();
    let spared = structures
        .filter(|(name, one)| one.recover && !recovered.iter().any(|other| *other == ***name));
    let spared: Vec<_> = spared.map(|(name, _)| name.to_string()).collect();
    if !spared.is_empty() {
        notes.push(format!(
            "In {}, that failure leaves {} with nothing to recover, so the interval is not planned for losing {}.",
            plan.name,
            abridged(spared.clone(), 5, ", "),
            if spared.len() == 1 { "it" } else { "them" }
        ));
    }
    Ok(notes)
}

fn why_out_of_reach(
    plan: &Plan,
    interval: u32,
    outage: f64,
    recovery: &RecoveryResult,
    would_a_member_do: bool,
) -> String {
    let reading = recovery.phases.read_s;
    let restoring = recovery.phases.restore_s;
    let waiting = outage - reading - restoring;
    let is_deep = restoring > reading / 2.0;
    let chief = match () {
        () if waiting > reading + restoring => "use RECAUTO(YES) if an operator is needed",
        () if is_deep => "keep the queues shallower",
        () => "keep other work off these members' logs",
    };
    let member = match would_a_member_do {
        true => Some("keep a member for backups (run.backup_member), which is enough by itself"),
        false => (is_deep && plan.run.backup_member.is_none())
            .then_some("keep a member for backups (run.backup_member), which helps"),
    };
    let is_simplex = plan
        .layout
        .structures
        .values()
        .any(|one| one.recover && one.duplex != Duplex::Enabled);
    let duplexing =
        is_simplex.then_some("duplex the structures, so that one failure needs no recovery");
    let remedies: Vec<_> = [member, Some(chief), duplexing]
        .into_iter()
        .flatten()
        .collect();
    format!(
        "even with a backup every {} the outage is {outage:.1} s: {waiting:.1} s before the recovery starts, \
         {reading:.1} s to read {} of log, and {restoring:.1} s to restore the queues; {}",
        humantime::format_duration(Duration::from_secs(interval.into())),
        ByteSize(recovery.log_bytes_read),
        remedies.join(", or ")
    )
}
