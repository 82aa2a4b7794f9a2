//! Starts the applications, plays the events and backups at their times, and acts as the operator.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{applications::Applications, forecaster::Forecaster, stage::Stage, station::Counted};
use crate::{
    client::{AdminError, BackupRequest, StructureStatus},
    experiment::{error::RunError, operator},
    log::error::StorageError,
    model::{name::StructureName, target::Target},
    platform::task::Task,
    scenario::plan::{Action, Change, Plan, RETRY_EVERY, When, other_log_interval},
    scenario::timetable::Timetable,
};

struct Director {
    stage: Arc<Stage>,
    applications: Arc<Applications>,
    /// Without one, the engine runs every message and every backup.
    forecaster: Option<Arc<Forecaster>>,
    /// Whatever else must end before the run does.
    chores: Mutex<Vec<Task<Result<(), AdminError>>>>,
}

enum Cue<'a> {
    /// The events that are due at one time, in the file's order.
    Act(Vec<&'a Action>),
    /// A change lapses.
    Lapse(&'a [Change]),
    /// With the structure whose backup the events at "worst" wait for, if this is their round.
    ScheduledBackup(Option<&'a StructureName>),
}

/// Returns when the load has stopped and every recovery that can finish has, with the structures as they were when
/// the load stopped.
pub(super) async fn direct(
    stage: &Arc<Stage>,
    applications: Arc<Applications>,
    forecaster: Option<Arc<Forecaster>>,
) -> Result<Vec<StructureStatus>, RunError> {
    let plan = &stage.plan;
    let group = &stage.group;
    let is_full = forecaster.is_none();
    let director = Arc::new(Director { stage: Arc::clone(stage), applications, forecaster, chores: Mutex::default() });
    if is_full {
        director.applications.start_all();
        for member in (0..plan.group.members.len()).filter(|&member| plan.group.other_log[member].highest() > 0.0) {
            director.start_chore(log_other_work(Arc::clone(stage), member));
        }
    }
    for (at, cue) in cues(plan, is_full) {
        stage.platform().pass_until(stage.start + at).await;
        director.take_cue(cue).await?;
    }
    stage.platform().pass_until(stage.end).await;
    let when_load_stopped = group.structures();
    // A chore may start another, or restart servers.
    while let Some(chore) = director.next_chore() {
        chore.output().await?;
    }
    director.applications.finished().await;
    group.recoveries_finished().await;
    Ok(when_load_stopped)
}

/// In order of time. At any one time events keep their order in the file, and come before a backup.
fn cues(plan: &Plan, with_backups: bool) -> Vec<(Duration, Cue<'_>)> {
    let awaited = plan.worst.as_ref().and_then(|worst| worst.backup.as_ref()).filter(|_| with_backups);
    let mut cues = Vec::new();
    for event in &plan.events {
        let Some(at) = plan.time_of(event.at) else { continue };
        if event.at != When::Worst || awaited.is_none() {
            cues.push((at, Cue::Act(vec![&event.action])));
        }
        if let Action::Set { changes, lasting: Some(lasting) } = &event.action
            && at.saturating_add(*lasting) <= plan.run.duration
        {
            cues.push((at + *lasting, Cue::Lapse(changes)));
        }
    }
    for at in plan.backup_times().into_iter().filter(|_| with_backups) {
        let structure = awaited.filter(|(round, _)| *round == at).map(|(_, structure)| structure);
        cues.push((at, Cue::ScheduledBackup(structure)));
    }
    cues.sort_by_key(|&(at, _)| at);
    cues.dedup_by(|later, earlier| match (later, earlier) {
        ((at, Cue::Act(more)), (same, Cue::Act(actions))) if at == same => {
            actions.append(more);
            true
        }
        _ => false,
    });
    cues
}

fn cut_link(action: &Action) -> Option<&Target> {
    if let Action::Fail(link @ Target::Link(..)) = action { Some(link) } else { None }
}

impl Director {
    fn start_chore(&self, chore: impl Future<Output = Result<(), AdminError>> + Send + 'static) {
        let task = self.stage.group.spawn(chore);
        self.chores.lock().push(task);
    }

    fn next_chore(&self) -> Option<Task<Result<(), AdminError>>> {
        self.chores.lock().pop()
    }

    async fn take_cue(self: &Arc<Self>, cue: Cue<'_>) -> Result<(), AdminError> {
        self.catch_up();
        match cue {
            Cue::Act(actions) => self.act_together(&actions).await?,
            Cue::Lapse(changes) => self.disturb(changes),
            Cue::ScheduledBackup(Some(structure)) => {
                let ((arrived, on_arrival), (release, released)) = (oneshot::channel(), oneshot::channel());
                self.start_backup(self.backup_request("*").gated(structure.clone(), arrived, released));
                let director = Arc::clone(self);
                self.start_chore(async move {
                    // With nothing to back up, the gate is dropped and the events come at once.
                    let _ = on_arrival.await;
                    director.stage.note_worst_moment();
                    let events = director.stage.plan.events.iter().filter(|event| event.at == When::Worst);
                    let actions: Vec<_> = events.map(|event| &event.action).collect();
                    director.act_together(&actions).await?;
                    drop::<oneshot::Sender<()>>(release);
                    Ok(())
                });
            }
            Cue::ScheduledBackup(None) => self.start_backup(self.backup_request("*")),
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
                self.stage.group.operator().cut_links(&links)?;
                self.after_failure(false);
            }
            self.catch_up();
        }
        Ok(())
    }

    fn after_failure(&self, power_failed: bool) {
        let stage = &self.stage;
        stage.stations.disturb_all();
        self.start_chore(operate(Arc::clone(stage), operator::needy_structures(&stage.group), power_failed));
    }

    async fn act(&self, action: &Action) -> Result<(), AdminError> {
        let stage = &self.stage;
        match action {
            Action::Fail(target) => {
                stage.group.fail(target).await?;
                self.after_failure(*target == Target::Power);
            }
            Action::CrashServers(flow) => self.applications.crash_servers(*flow).await,
            Action::Restart(target) => self.start_chore(restart(Arc::clone(stage), target.clone())),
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
        for &(Change::Rate { flow, .. } | Change::Servers { flow, .. } | Change::Fails { flow, .. }) in changes {
            self.stage.stations.disturb(self.stage.station(flow));
        }
    }

    fn backup_request(&self, pattern: &str) -> BackupRequest {
        let run = &self.stage.plan.run;
        let (request, member) = (
            BackupRequest::of(pattern).exclint(run.exclint),
            &self.stage.group.members()[run.backup_member.unwrap_or(0)],
        );
        if member.active && member.linked { request.on(&member.name) } else { request }
    }

    /// A backup that a failure refuses or cuts short is part of the experiment. One that the disk fails is not.
    fn start_backup(&self, request: BackupRequest) {
        let group = self.stage.group.clone();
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
async fn restart(stage: Arc<Stage>, target: Target) -> Result<(), AdminError> {
    stage.group.restart(&target).await?;
    let paused = stage.group.structures().into_iter().filter(|status| !status.available);
    let paused: Vec<_> = paused.map(|status| status.name).collect();
    stage.stations_on(&paused).into_iter().for_each(|station| stage.stations.disturb(station));
    Ok(())
}

/// Brings the power back at once. Then, after the operator's delay, recovers what needs it, for as long as the load
/// runs if no member can.
async fn operate(stage: Arc<Stage>, mut needy: Vec<StructureName>, power_failed: bool) -> Result<(), AdminError> {
    // A structure with a failed data set works until it is mended, so its outage is still to come.
    let awaiting_repair = stage.stations_on(&needy);
    let _arrears: Vec<_> = awaiting_repair.iter().map(|station| Counted::among(&station.arrears)).collect();
    awaiting_repair.iter().for_each(|station| stage.stations.disturb(station));
    if power_failed {
        match stage.group.restart(&Target::Power).await {
            // The power failed again, and that failure has an operator of its own.
            Err(AdminError::Storage(StorageError::Stopped)) => {}
            other => other?,
        }
    }
    if !needy.is_empty() {
        stage.group.sleep(stage.plan.run.operator_delay).await;
    }
    loop {
        let still_needy = operator::needy_structures(&stage.group);
        needy.retain(|name| still_needy.contains(name));
        match operator::mend(&stage.group, &needy).await {
            Err(AdminError::NoMember) if stage.is_past(stage.end) => return Ok(()),
            Err(AdminError::NoMember | AdminError::Interrupted(_) | AdminError::Busy(_) | AdminError::NotFailed(_)) => {
                stage.group.sleep(RETRY_EVERY).await;
            }
            outcome => return outcome,
        }
    }
}

async fn log_other_work(stage: Arc<Stage>, member: usize) -> Result<(), AdminError> {
    let rates = Timetable::of_other_log(&stage.plan, member);
    let mut due = Duration::ZERO;
    let mut owed = 0.0;
    while due < stage.plan.run.duration && !stage.is_past(stage.end) {
        let from = due;
        due = stage.plan.run.duration.min(due + Duration::from_secs_f64(other_log_interval(rates.at(due))));
        stage.platform().pass_until(stage.start + due).await;
        owed += rates.between(from, due);
        // A member that is down does no other work either.
        let _ = stage.group.operator().log_other_work(&stage.plan.group.members[member], owed.round() as u64).await;
        owed -= owed.round();
    }
    Ok(())
}
