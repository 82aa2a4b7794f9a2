//! One run of one layout, the same on both platforms: set the scene, run the load and the events, then read back.

mod application;
mod arrivals;
mod books;
mod chains;
mod director;
mod failures;
mod notes;
mod overload;
mod producer;
mod sampler;
mod server;
mod setup;
mod stage;
mod station;
mod tag;
mod worst;

use std::{collections::BTreeSet, path::Path, sync::Arc, time::Duration};

use tracing::Instrument;

use self::{books::Books, stage::Stage};
use super::{
    error::RunError,
    operator,
    results::{Phases, RecoveryResult, RunResult, TimelineEntry},
};
use crate::{
    delivery::is_poisoned,
    group::{Access, Browse, Event, EventKind, Group, GroupOptions, Mark, OpenError},
    model::{definition::Duplex, key::Key, profile::Work, reason::Reason},
    platform::sim::Simulation,
    scenario::plan::Plan,
};

/// Told how much of a run is done, from 0 to 1.
pub(super) type Progress = Arc<dyn Fn(f64) + Send + Sync>;

pub(super) enum Venue<'a> {
    Directory(&'a Path),
    Simulation(&'a Simulation),
}

pub(super) struct Outcome {
    pub result: RunResult,
    /// What a reader must know about this run, each worded to follow "In LAYOUT, ".
    pub notes: Vec<String>,
    /// The kinds of priced work that it did.
    pub work: Vec<Work>,
}

pub(super) async fn run(plan: &Plan, seed: u64, venue: Venue<'_>, progress: Progress) -> Result<Outcome, RunError> {
    let plan = &Plan {
        worst: worst::WorstBackup::of(plan).map(|worst| crate::scenario::plan::Worst { at: worst.at, backup: None }),
        ..plan.clone()
    };
    let books = Arc::new(Books::new(plan, matches!(venue, Venue::Directory(_))));
    let for_observer = Arc::clone(&books);
    let options = GroupOptions::for_plan(plan).on_expiry(Arc::new(move |message| for_observer.expired(message)));
    let waive_costs = |waived| {
        if let Venue::Simulation(simulation) = venue {
            simulation.waive_costs(waived);
        }
    };
    waive_costs(true);
    let group = match venue {
        Venue::Directory(directory) => {
            let key = Key::throwaway().map_err(|error| OpenError::Options(error.to_string()))?;
            options.key(key).open(directory).await?
        }
        Venue::Simulation(simulation) => options.simulate(simulation).await?,
    };
    // If this future is dropped, nothing may go on writing to a directory that is about to be removed.
    let _stop = StopOnDrop(group.clone());
    let mut events = group.events();

    setup::set_scene(&group, plan, &books, seed).instrument(tracing::info_span!("setup")).await?;
    waive_costs(false);
    while events.try_next().is_some() {}
    group.reset_statistics();
    let logged_before = group.log_bytes_written();
    let stage = Arc::new(Stage::new(group.clone(), plan.clone(), books, seed));
    let _cancel = CancelOnDrop(&stage);
    let sampler = group.spawn(sampler::sample(Arc::clone(&stage), progress));
    let when_load_stopped = director::direct(&stage).instrument(tracing::info_span!("load")).await?;
    if let Some(failures) = &stage.failures {
        failures.broker.stop().await;
        group.commits_finished().await;
    }

    let series = sampler.output().await;
    let events: Vec<_> = std::iter::from_fn(|| events.try_next()).collect();
    let (log_bytes_written, structures) = (group.log_bytes_written() - logged_before, group.structures());
    waive_costs(true);
    stage.books.begin_read_back(plan, &events);
    read_back(&stage).instrument(tracing::info_span!("read_back")).await?;

    let recoveries: Vec<_> = events.iter().filter_map(|event| recovery_result(&stage, event)).collect();
    let flows = stage.books.close(&stage, [&when_load_stopped, &structures])?;
    let work = priced_work(&stage, &events);
    let (notes, rode_through) = (notes::on(&stage, &flows, &series, &events, &structures), rode_through(&events));
    let timeline = events.into_iter().map(|event| timeline_entry(&stage, event)).collect();
    Ok(Outcome {
        result: RunResult { log_bytes_written, flows, recoveries, rode_through, timeline, series },
        notes,
        work,
    })
}

struct StopOnDrop(Group);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop_abruptly();
    }
}

struct CancelOnDrop<'a>(&'a Stage);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Mends whatever the events left broken, then reads and checks every message that remains.
async fn read_back(stage: &Stage) -> Result<(), RunError> {
    let group = &stage.group;
    operator::mend_everything(group).await?;
    let mut connection = group.connect()?;
    let side_queues = stage.failures.as_ref().map(|failures| failures.side_queues(&stage.plan)).unwrap_or_default();
    let names = stage.stations.iter().map(|station| &station.queue).chain(side_queues.iter().map(|&(name, _)| name));
    let mut seen = BTreeSet::new();
    for name in names.filter(|&name| seen.insert(name)).collect::<Vec<_>>() {
        operator::allow_gets(group, name, &stage.plan.layout.queues[name]).await?;
        let (queue, holds_poison) = (connection.open(name, Access::BROWSE).await?, side_queues.contains(&(name, true)));
        loop {
            match connection.browse(&queue, Browse::next()).await {
                Ok(message) => stage.books.remaining(&message, holds_poison && is_poisoned(&message)),
                Err(error) if error.reason() == Reason::NoMessageAvailable => break,
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}

fn priced_work(stage: &Stage, events: &[Event]) -> Vec<Work> {
    let (plan, reached) = (&stage.plan, |mark| stage.group.has_reached(mark));
    let steady = [
        (true, Work::Request),
        (plan.flows.iter().any(|flow| flow.persistent), Work::Logging),
        (plan.layout.structures.values().any(|structure| structure.duplex == Duplex::Enabled), Work::Duplexing),
        (reached(Mark::OffloadedToDataSet), Work::DataSet),
        (reached(Mark::OffloadedToDb2), Work::Db2),
    ];
    let occasional = events.iter().filter_map(|event| match event.kind {
        EventKind::StructureFailed => Some(Work::Reallocation),
        EventKind::RecoveryStarted => Some(Work::Recovery),
        EventKind::PeerRecoveryStarted => Some(Work::PeerRecovery),
        EventKind::MemberStarted => Some(Work::MemberRestart),
        EventKind::AdminRebuildStarted => Some(Work::AdminRebuild),
        EventKind::StructureRebuildStarted => Some(Work::Rebuild),
        _ => None,
    });
    steady.into_iter().filter_map(|(done, work)| done.then_some(work)).chain(occasional).collect()
}

fn rode_through(events: &[Event]) -> Vec<String> {
    let subjects = |kind| -> BTreeSet<_> {
        events.iter().filter(|event| event.kind == kind).map(|event| event.subject.clone()).collect()
    };
    subjects(EventKind::DuplexLost).difference(&subjects(EventKind::StructureFailed)).cloned().collect()
}

fn recovery_result(stage: &Stage, event: &Event) -> Option<RecoveryResult> {
    let recovery = event.recovery.as_ref()?;
    let seconds = |span: Duration| span.as_secs_f64();
    Some(RecoveryResult {
        structures: recovery.structures.iter().map(ToString::to_string).collect(),
        member: recovery.member.to_string(),
        at_s: stage.seconds_at(recovery.started),
        seconds: seconds(recovery.elapsed),
        range_s: recovery.fastest.map(|fastest| [fastest, recovery.elapsed].map(seconds)),
        phases: Phases {
            wait_s: seconds(recovery.wait),
            read_s: seconds(recovery.read),
            restore_s: seconds(recovery.restore),
        },
        log_bytes_read: recovery.log_bytes_read,
        backup_bytes_read: recovery.backup_bytes_read,
        puts_replayed: recovery.puts_replayed,
        messages_restored: recovery.messages_restored,
    })
}

fn timeline_entry(stage: &Stage, event: Event) -> TimelineEntry {
    TimelineEntry { at_s: stage.seconds_at(event.at), id: event.kind.message_id().map(str::to_owned), text: event.text }
}
