//! Starts the applications, plays the events and backups at their times, and acts as the operator.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    application::RETRY_EVERY, producer::produce, server::serve, stage::Stage, station::Counted, worst::WorstBackup,
};
use crate::{
    experiment::{error::RunError, operator},
    group::{AdminError, BackupRequest, StructureStatus},
    log::error::StorageError,
    model::{name::StructureName, target::Target, units::KIB},
    platform::task::Task,
    scenario::plan::{Action, Change, Plan, When},
    scenario::timetable::Timetable,
};

/// Other work's log is written in pieces of about this size, within these intervals.
const OTHER_LOG_PIECE_BYTES: f64 = 32.0 * KIB as f64;
const OTHER_LOG_INTERVAL_S: (f64, f64) = (0.02, 1.0);

struct Director {
    stage: Arc<Stage>,
    /// By flow.
    servers: Mutex<Vec<Vec<Task<()>>>>,
    /// Whatever else must end before the run does.
    chores: Mutex<Vec<Task<Result<(), AdminError>>>>,
}

enum Cue<'a> {
    /// The events that are due at one time, in the file's order.
    Act(Vec<&'a Action>),
    /// A change lapses.
    Lapse(&'a [Change]),
    ScheduledBackup {
        is_worst: bool,
    },
}

/// Returns when the load has stopped and every recovery that can finish has, with the structures as they were when
/// the load stopped.
pub(super) async fn direct(stage: &Arc<Stage>) -> Result<Vec<StructureStatus>, RunError> {
    let (plan, group) = (&stage.plan, &stage.group);
    let director = Arc::new(Director { stage: Arc::clone(stage), servers: Mutex::default(), chores: Mutex::default() });
    *director.servers.lock() = (0..plan.flows.len()).map(|flow| director.start_servers(flow)).collect();
    let mut applications = Vec::new();
    for (index, flow) in plan.flows.iter().enumerate() {
        let rates = Timetable::of_rate(plan, index);
        let producers = 0..if rates.total() > 0.0 { flow.producers } else { 0 };
        applications
            .extend(producers.map(|number| group.spawn(produce(Arc::clone(stage), index, number, rates.clone()))));
    }
    let logging = (0..plan.group.members.len()).filter(|&member| plan.group.other_log[member].highest() > 0.0);
    applications.extend(logging.map(|member| group.spawn(log_other_work(Arc::clone(stage), member))));

    for (at, cue) in cues(plan) {
        stage.platform().pass_until(stage.start + at).await;
        director.take_cue(cue).await?;
    }
    stage.platform().pass_until(stage.end).await;
    let when_load_stopped = group.structures();
    // A chore may start another, or restart servers.
    while let Some(chore) = director.next_chore() {
        chore.output().await?;
    }
    applications.extend(std::mem::take(&mut *director.servers.lock()).into_iter().flatten());
    for application in applications {
        application.output().await;
    }
    group.recoveries_finished().await;
    Ok(when_load_stopped)
}

/// In order of time. At any one time events keep their order in the file, and come before a backup.
fn cues(plan: &Plan) -> Vec<(Duration, Cue<'_>)> {
    let mut cues = Vec::new();
    for event in &plan.events {
        let Some(at) = plan.time_of(event.at) else { continue };
        match &event.action {
            Action::Set { changes, lasting: Some(lasting) } => {
                cues.extend([(at, Cue::Act(vec![&event.action])), (at.saturating_add(*lasting), Cue::Lapse(changes))]);
            }
            action if event.at != When::Worst => cues.push((at, Cue::Act(vec![action]))),
            _ => {}
        }
    }
    let (every, worst) = (plan.run.backup_every, WorstBackup::of(plan).map(|worst| worst.at));
    let backups = std::iter::successors(every, |&at| at.checked_add(every?))
        .take_while(|&at| at < plan.run.duration || Some(at) == worst);
    cues.extend(backups.map(|at| (at, Cue::ScheduledBackup { is_worst: Some(at) == worst })));
    cues.retain(|&(at, _)| at <= plan.run.duration);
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
    fn start_servers(&self, flow: usize) -> Vec<Task<()>> {
        let (stage, timetable) = (&self.stage, Timetable::of_servers(&self.stage.plan, flow));
        let start = |number| {
            stage.group.spawn(serve(
                Arc::clone(stage),
                flow,
                number,
                timetable.shifts_of(number, Duration::ZERO, Duration::MAX),
            ))
        };
        (0..timetable.most()).map(start).collect()
    }

    fn start_chore(&self, chore: impl Future<Output = Result<(), AdminError>> + Send + 'static) {
        let task = self.stage.group.spawn(chore);
        self.chores.lock().push(task);
    }

    fn next_chore(&self) -> Option<Task<Result<(), AdminError>>> {
        self.chores.lock().pop()
    }

    async fn take_cue(self: &Arc<Self>, cue: Cue<'_>) -> Result<(), AdminError> {
        match cue {
            Cue::Act(actions) => self.act_together(&actions).await?,
            Cue::Lapse(changes) => self.disturb(changes),
            Cue::ScheduledBackup { is_worst: true } => {
                let ((arrived, on_arrival), (release, released)) = (oneshot::channel(), oneshot::channel());
                self.start_backup(self.backup_request("*").gated(arrived, released));
                let director = Arc::clone(self);
                self.start_chore(async move {
                    // With nothing to back up, the gate is dropped and the events come at once.
                    let _ = on_arrival.await;
                    let events = director.stage.plan.events.iter().filter(|event| event.at == When::Worst);
                    let actions: Vec<_> = events.map(|event| &event.action).collect();
                    director.act_together(&actions).await?;
                    drop::<oneshot::Sender<()>>(release);
                    Ok(())
                });
            }
            Cue::ScheduledBackup { .. } => self.start_backup(self.backup_request("*")),
        }
        Ok(())
    }

    /// Links that are cut one after another go at once, as when the path that they share fails.
    async fn act_together(&self, mut actions: &[&Action]) -> Result<(), AdminError> {
        while let Some(first) = actions.first() {
            let links: Vec<_> = actions.iter().copied().map_while(cut_link).collect();
            actions = &actions[links.len().max(1)..];
            if links.is_empty() {
                self.act(first).await?;
            } else {
                self.stage.group.cut_links(links)?;
                self.after_failure(false);
            }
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
            Action::CrashServers(flow) => {
                let servers = std::mem::take(&mut self.servers.lock()[*flow]);
                for server in servers {
                    server.crash().await;
                }
                stage.stations.disturb(stage.station(*flow));
                self.servers.lock()[*flow] = self.start_servers(*flow);
            }
            Action::Restart(target) => self.start_chore(restart(Arc::clone(stage), target.clone())),
            Action::Backup(structures) => {
                structures.iter().for_each(|name| self.start_backup(self.backup_request(name)))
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

async fn log_other_work(stage: Arc<Stage>, member: usize) {
    let (name, rate) = (&stage.plan.group.members[member], stage.plan.group.other_log[member].highest());
    let rates = Timetable::of_other_log(&stage.plan, member);
    let interval =
        Duration::from_secs_f64((OTHER_LOG_PIECE_BYTES / rate).clamp(OTHER_LOG_INTERVAL_S.0, OTHER_LOG_INTERVAL_S.1));
    let (mut due, mut logged) = (stage.start, 0);
    while due < stage.end && !stage.is_past(stage.end) {
        due = stage.end.min(due + interval);
        stage.platform().pass_until(due).await;
        let total = rates.between(Duration::ZERO, due - stage.start) as u64;
        // A member that is down does no other work either.
        let _ = stage.group.log_other_work(name, total - std::mem::replace(&mut logged, total)).await;
    }
}
