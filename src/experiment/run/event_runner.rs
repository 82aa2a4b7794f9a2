//! Starts the applications, plays the events and backups at their times, and acts as the operator.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    applications::Applications, context::RunContext, forecaster::Forecaster,
    queue_progress::Counted,
};
use crate::{
    client::{AdminError, BackupRequest, StructureStatus},
    experiment::error::RunError,
    faults::repair,
    log::error::StorageError,
    model::{name::StructureName, target::Target, time::Time},
    platform::task::Task,
    scenario::plan::{Action, Change, Plan, RETRY_EVERY, When, other_log_interval},
    scenario::timetable::Timetable,
};

/// On a real clock, the events of one moment are played within this.
const SAME_MOMENT: Duration = Duration::from_millis(20);

struct EventRunner {
    context: Arc<RunContext>,
    applications: Arc<Applications>,
    /// Without one, the engine runs every message and every backup.
    forecaster: Option<Arc<Forecaster>>,
    /// The structures of the `recover` events that are still to come, once for each. The operator leaves them alone.
    awaiting_event: Mutex<Vec<StructureName>>,
    /// The last `recover` event's time, and what ends with its recovery.
    last_recovery: Mutex<Option<(Time, oneshot::Receiver<()>)>>,
    /// Whatever else must end before the run does.
    chores: Mutex<Vec<Task<Result<(), AdminError>>>>,
}

enum ScheduledStep<'a> {
    /// The events that are due at one time, in the file's order.
    Act(Vec<&'a Action>),
    /// A change lapses.
    Lapse(&'a [Change]),
    /// With the structure whose backup the events at "worst" wait for, if this is their round.
    ScheduledBackup(Option<&'a StructureName>),
}

/// Returns when the load has stopped and every recovery that can finish has, with the structures as they were when
/// the load stopped.
pub(super) async fn run_events(
    context: &Arc<RunContext>,
    applications: Arc<Applications>,
    forecaster: Option<Arc<Forecaster>>,
) -> Result<Vec<StructureStatus>, RunError> {
    let plan = &context.plan;
    let group = &context.group;
    let is_full = forecaster.is_none();
    let event_runner = Arc::new(EventRunner {
        context: Arc::clone(context),
        applications,
        forecaster,
        awaiting_event: Mutex::new(recovered_by_events(plan)),
        last_recovery: Mutex::default(),
        chores: Mutex::default(),
    });
    if is_full {
        event_runner.applications.start_all();
        for member in (0..plan.group.members.len())
            .filter(|&member| plan.group.other_log[member].highest() > 0.0)
        {
            event_runner.start_chore(log_other_work(Arc::clone(context), member));
        }
    }
    for (at, scheduled) in steps(plan, is_full) {
        context.platform().pass_until(context.start + at).await;
        event_runner.take_step(scheduled).await?;
    }
    context.platform().pass_until(context.end).await;
    let when_load_stopped = group.structures();
    // A chore may start another, or restart servers.
    while let Some(chore) = event_runner.next_chore() {
        chore.output().await?;
    }
    event_runner.applications.finished().await;
    group.recoveries_finished().await;
    Ok(when_load_stopped)
}

/// In order of time. At any one time events keep their order in the file, and come before a backup.
fn steps(plan: &Plan, with_backups: bool) -> Vec<(Duration, ScheduledStep<'_>)> {
    let awaited = plan
        .worst
        .as_ref()
        .and_then(|worst| worst.backup.as_ref())
        .filter(|_| with_backups);
    let mut steps = Vec::new();
    for event in &plan.events {
        let Some(at) = plan.time_of(event.at) else {
            continue;
        };
        if event.at != When::Worst || awaited.is_none() {
            steps.push((at, ScheduledStep::Act(vec![&event.action])));
        }
        if let Action::Set {
            changes,
            lasting: Some(lasting),
        } = &event.action
            && at.saturating_add(*lasting) <= plan.run.duration
        {
            steps.push((at + *lasting, ScheduledStep::Lapse(changes)));
        }
    }
    for at in plan.backup_times().into_iter().filter(|_| with_backups) {
        let structure = awaited
            .filter(|(round, _)| *round == at)
            .map(|(_, structure)| structure);
        steps.push((at, ScheduledStep::ScheduledBackup(structure)));
    }
    steps.sort_by_key(|&(at, _)| at);
    steps.dedup_by(|later, earlier| match (later, earlier) {
        ((at, ScheduledStep::Act(more)), (same, ScheduledStep::Act(actions))) if at == same => {
            actions.append(more);
            true
        }
        _ => false,
    });
    steps
}

fn recovered_by_events(plan: &Plan) -> Vec<StructureName> {
    let mut named = Vec::new();
    for event in &plan.events {
        if let Action::Recover { structures, .. } = &event.action {
            named.extend_from_slice(structures);
        }
    }
    named
}

fn cut_link(action: &Action) -> Option<&Target> {
    if let Action::Fail(link @ Target::Link(..)) = action {
        Some(link)
    } else {
        None
    }
}

impl EventRunner {
    fn start_chore(&self, chore: impl Future<Output = Result<(), AdminError>> + Send + 'static) {
        let task = self.context.group.spawn(chore);
        self.chores.lock().push(task);
    }

    fn next_chore(&self) -> Option<Task<Result<(), AdminError>>> {
        self.chores.lock().pop()
    }

    async fn take_step(self: &Arc<Self>, scheduled: ScheduledStep<'_>) -> Result<(), AdminError> {
        self.catch_up();
        match scheduled {
            ScheduledStep::Act(actions) => self.act_together(&actions).await?,
            ScheduledStep::Lapse(changes) => self.disturb(changes),
            ScheduledStep::ScheduledBackup(Some(structure)) => {
                let (arrived, on_arrival) = oneshot::channel();
                let (release, released) = oneshot::channel();
                self.start_backup(self.backup_request("*").gated(
                    structure.clone(),
                    arrived,
                    released,
                ));
                let event_runner = Arc::clone(self);
                self.start_chore(async move {
                    // With nothing to back up, the gate is dropped and the events come at once.
                    let _ = on_arrival.await;
                    event_runner.context.note_worst_moment();
                    let events = event_runner
                        .context
                        .plan
                        .events
                        .iter()
                        .filter(|event| event.at == When::Worst);
                    let actions: Vec<_> = events.map(|event| &event.action).collect();
                    event_runner.act_together(&actions).await?;
                    drop::<oneshot::Sender<()>>(release);
                    Ok(())
                });
            }
            ScheduledStep::ScheduledBackup(None) => self.start_backup(self.backup_request("*")),
        }
        Ok(())
    }

    fn catch_up(&self) {
        if let Some(forecaster) = &self.forecaster {
            forecaster.catch_up();
        }
    }

    /// Links that are cut one after another go at once, as when the path that they share fails.
    async fn act_together(&self, mut actions: &[&Action]) -> Result<(), AdminError> {
        while let Some(first) = actions.first() {
            let links: Vec<_> = actions.iter().copied().map_while(cut_link).collect();
            actions = &actions[links.len().max(1)..];
            if links.is_empty() {
                self.act(first).await?;
            } else {
                self.context.group.operator().cut_links(&links)?;
                self.after_failure(false);
            }
            self.catch_up();
        }
        Ok(())
    }

    fn after_failure(&self, power_failed: bool) {
        let context = &self.context;
        context.queues.disturb_all();
        let mut needy = repair::needy_structures(&context.group);
        needy.retain(|name| !self.awaiting_event.lock().contains(name));
        self.start_chore(operate(
            Arc::clone(context),
            needy,
            power_failed,
            context.plan.run.operator_delay,
        ));
    }

    /// Events of one moment are one operator's commands, each issued when the last has ended.
    fn start_recovery(&self, structures: &[StructureName], delay: Duration) {
        let mut awaiting = self.awaiting_event.lock();
        for name in structures {
            if let Some(place) = awaiting.iter().position(|other| other == name) {
                awaiting.remove(place);
            }
        }
        let context = Arc::clone(&self.context);
        let now = context.now();
        let (ended, on_end) = oneshot::channel();
        let last = self.last_recovery.lock().replace((now, on_end));
        let earlier = last.filter(|&(at, _)| now - at < SAME_MOMENT);
        let structures = structures.to_vec();
        self.start_chore(async move {
            let mut delay = delay;
            if let Some((_, on_end)) = earlier {
                let _ = on_end.await;
                delay = Duration::ZERO;
            }
            let outcome = operate(context, structures, false, delay).await;
            drop::<oneshot::Sender<()>>(ended);
            outcome
        });
    }

    async fn act(&self, action: &Action) -> Result<(), AdminError> {
        let context = &self.context;
        match action {
            Action::Fail(target) => {
                context.group.fail(target).await?;
                self.after_failure(*target == Target::Power);
            }
            Action::CrashServers(flow) => self.applications.crash_servers(*flow).await,
            Action::Restart(target) => {
                self.start_chore(restart(Arc::clone(context), target.clone()))
            }
            Action::Recover { structures, delay } => self.start_recovery(structures, *delay),
            Action::Backup(structures) => {
                for name in structures {
                    match &self.forecaster {
                        Some(forecaster) => forecaster.back_up(name),
                        None => self.start_backup(self.backup_request(name)),
                    }
                }
            }
            Action::Set { changes, .. } => self.disturb(changes),
        }
        Ok(())
    }

    /// The applications follow their timetables by themselves.
    fn disturb(&self, changes: &[Change]) {
        for &(Change::Rate { flow, .. }
        | Change::Servers { flow, .. }
        | Change::Fails { flow, .. }) in changes
        {
            self.context.queues.disturb(self.context.progress(flow));
        }
    }

    fn backup_request(&self, pattern: &str) -> BackupRequest {
        let run = &self.context.plan.run;
        let request = BackupRequest::of(pattern).exclint(run.exclint);
        let member = &self.context.group.members()[run.backup_member.unwrap_or(0)];
        if member.active && member.linked {
            request.on(&member.name)
        } else {
            request
        }
    }

    /// A backup that a failure refuses or cuts short is part of the experiment. One that the disk fails is not.
    fn start_backup(&self, request: BackupRequest) {
        let group = self.context.group.clone();
        self.start_chore(async move {
            match group.backup(request).await {
                Err(AdminError::Storage(StorageError::Stopped)) => Ok(()),
                Err(error @ AdminError::Storage(_)) => Err(error),
                _ => Ok(()),
            }
        });
    }
}

/// A member or link that comes back can have a structure moved, which pauses its queues.
async fn restart(context: Arc<RunContext>, target: Target) -> Result<(), AdminError> {
    context.group.restart(&target).await?;
    let paused = context
        .group
        .structures()
        .into_iter()
        .filter(|status| !status.available);
    let paused: Vec<_> = paused.map(|status| status.name).collect();
    for progress in context.queues_on(&paused) {
        context.queues.disturb(progress);
    }
    Ok(())
}

/// Brings the power back at once. Then, after the operator's delay, recovers what needs it, for as long as the load
/// runs if no member can.
async fn operate(
    context: Arc<RunContext>,
    mut needy: Vec<StructureName>,
    power_failed: bool,
    delay: Duration,
) -> Result<(), AdminError> {
    // A structure with a failed data set works until it is mended, so its outage is still to come.
    let awaiting_repair = context.queues_on(&needy);
    let _arrears: Vec<_> = awaiting_repair
        .iter()
        .map(|progress| Counted::among(&progress.arrears))
        .collect();
    for progress in awaiting_repair.iter() {
        context.queues.disturb(progress);
    }
    if power_failed {
        match context.group.restart(&Target::Power).await {
            // The power failed again, and that failure has an operator of its own.
            Err(AdminError::Storage(StorageError::Stopped)) => {}
            other => other?,
        }
    }
    if !needy.is_empty() {
        context.group.sleep(delay).await;
    }
    loop {
        let still_needy = repair::needy_structures(&context.group);
        needy.retain(|name| still_needy.contains(name));
        match repair::mend(&context.group, &needy).await {
            Err(AdminError::NoMember) if context.is_past(context.end) => return Ok(()),
            Err(
                AdminError::NoMember
                | AdminError::Interrupted(_)
                | AdminError::Busy(_)
                | AdminError::NotFailed(_),
            ) => {
                context.group.sleep(RETRY_EVERY).await;
            }
            outcome => return outcome,
        }
    }
}

async fn log_other_work(context: Arc<RunContext>, member: usize) -> Result<(), AdminError> {
    let rates = Timetable::of_other_log(&context.plan, member);
    let mut due = Duration::ZERO;
    let mut owed = 0.0;
    while due < context.plan.run.duration && !context.is_past(context.end) {
        let from = due;
        due = context
            .plan
            .run
            .duration
            .min(due + Duration::from_secs_f64(other_log_interval(rates.at(due))));
        context.platform().pass_until(context.start + due).await;
        owed += rates.between(from, due);
        // A member that is down does no other work either.
        let _ = context
            .group
            .operator()
            .log_other_work(&context.plan.group.members[member], owed.round() as u64)
            .await;
        owed -= owed.round();
    }
    Ok(())
}
