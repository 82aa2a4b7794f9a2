//! One run of one layout, the same on both platforms: set the scene, run the load and the events, then read back.

mod application;
mod applications;
mod arrivals;
mod chains;
mod consumer;
mod context;
mod event_runner;
mod failures;
mod forecasted;
mod forecaster;
mod handover;
mod note;
mod notes;
mod overload;
mod producer;
mod queue_progress;
mod requests;
mod sampler;
pub(super) mod setup;
mod stats;
mod tag;
mod timings;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::{Arc, LazyLock},
    time::Duration,
};

use tracing::{Dispatch, Instrument, subscriber::NoSubscriber};

pub(crate) use self::forecaster::Forecasted;
pub(crate) use self::note::{Note, NoteKind};
use self::{
    applications::Applications, context::RunContext, forecaster::Forecaster, stats::RunStats,
};
use super::{
    error::RunError,
    results::{Phases, RecoveryResult, RunResult, TimelineEntry},
    windows::Windows,
};
use crate::{
    client::{
        Access, Browse, Event, EventKind, Group, GroupOptions, Mark, OpenError, StructureStatus,
        Topology,
    },
    delivery::is_poisoned,
    faults::repair,
    forecast::Outlook,
    model::{
        definition::{Duplex, Offload},
        key::Key,
        profile::{Profile, WorkKind},
        reason::Reason,
    },
    platform::sim::Simulation,
    scenario::plan::Plan,
};

/// Told how much of a run is done, from 0 to 1.
pub(crate) type Progress = Arc<dyn Fn(f64) + Send + Sync>;

pub(super) enum Venue<'a> {
    Directory(&'a Path),
    Simulation(&'a Simulation),
}

/// What the engine runs.
pub(super) enum Resolution {
    /// Every message.
    Full,
    /// These windows of a forecast.
    Windows(Windows),
    /// The events alone, on a group that starts as another stood, with its structures at these sizes.
    Standing(Topology, Vec<u64>),
}

pub(crate) struct Outcome {
    pub result: RunResult,
    /// What a reader must know about this run, each worded to follow "In LAYOUT, ".
    pub notes: Vec<Note>,
    /// The kinds of priced work that it did.
    pub work: Vec<WorkKind>,
    /// As the run left them.
    pub structures: Vec<StructureStatus>,
    pub events: Vec<Event>,
    pub forecasted: Option<Forecasted>,
}

/// A run that only prepares for another, so that its events are not logged.
pub(super) fn try_out(
    plan: Plan,
    profile: &Profile,
    resolution: Resolution,
) -> Result<Outcome, RunError> {
    // `Dispatch::none` is not registered, so an event first met under it would stay off for every other subscriber.
    static SILENT: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
    tracing::dispatcher::with_default(&SILENT, || {
        simulate(plan, profile, 0, resolution, Arc::new(|_| {}))
    })
}

pub(super) fn simulate(
    plan: Plan,
    profile: &Profile,
    seed: u64,
    resolution: Resolution,
    progress: Progress,
) -> Result<Outcome, RunError> {
    let simulation = Simulation::of(profile, seed);
    let venue = simulation.clone();
    simulation.run(async move {
        run(plan, seed, Venue::Simulation(&venue), resolution, progress).await
    })?
}

pub(super) async fn run(
    plan: Plan,
    seed: u64,
    venue: Venue<'_>,
    resolution: Resolution,
    progress: Progress,
) -> Result<Outcome, RunError> {
    let plan = &Arc::new(plan);
    let stats = Arc::new(RunStats::new(plan, matches!(venue, Venue::Directory(_))));
    let for_observer = Arc::clone(&stats);
    let options = GroupOptions::for_plan(plan)
        .on_expiry(Arc::new(move |message| for_observer.expired(message)));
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

    // At time zero, no replay point could lie before the scene.
    group.sleep(Duration::from_millis(1)).await;
    match &resolution {
        Resolution::Full => {
            setup::set_scene(&group, plan, &stats, seed)
                .instrument(tracing::info_span!("setup"))
                .await?
        }
        Resolution::Windows(_) => {}
        Resolution::Standing(topology, sizes) => group.bulk().set_topology(topology, sizes),
    }
    waive_costs(false);
    while events.try_next().is_some() {}
    group.operator().reset_statistics();
    let requests_before = requests::so_far(&group);
    let logged_before = group.log_bytes_written();
    let context = Arc::new(RunContext::new(
        group.clone(),
        Arc::clone(plan),
        stats,
        seed,
    ));
    let _cancel = CancelOnDrop(&context);
    let sampler = group.spawn(sampler::sample(Arc::clone(&context), progress));
    let (when_load_stopped, forecasted) = load(&context, &resolution)
        .instrument(tracing::info_span!("load"))
        .await?;
    let outlook = forecasted.as_ref().map(|forecasted| &forecasted.outlook);

    let mut series = sampler.output().await;
    let mut events: Vec<_> = std::iter::from_fn(|| events.try_next()).collect();
    let mut log_bytes_written = group.log_bytes_written() - logged_before;
    let mut requests = requests::since(&requests_before, &group);
    let structures = group.structures();
    let outages_s = outages(&context, &structures);
    if let Some(outlook) = outlook {
        requests::add_forecast(&mut requests, plan, outlook);
        forecasted::add_series(&mut series, &context, outlook);
        forecasted::add_events(&mut events, &context, outlook);
        log_bytes_written = outlook.history.logged(0.0, f64::INFINITY).round() as u64;
    }
    series
        .expirations
        .retain(|_, counts| counts.iter().any(|&count| count > 0));
    waive_costs(true);
    context.stats.begin_read_back(plan, &events);
    read_back(&context)
        .instrument(tracing::info_span!("read_back"))
        .await?;

    let (flows, simulated) =
        context
            .stats
            .close(&context, [&when_load_stopped, &structures], outlook)?;
    let notes = notes::on(&context, &flows, &series, &events, &structures);
    let result = RunResult {
        simulated,
        worst_at_s: plan
            .worst
            .as_ref()
            .map(|worst| context.worst_at().unwrap_or(worst.at).as_secs_f64()),
        log_bytes_written,
        requests,
        flows,
        recoveries: events
            .iter()
            .filter_map(|event| recovery_result(&context, event))
            .collect(),
        outages_s,
        rode_through: rode_through(&events),
        timeline: events
            .iter()
            .map(|event| timeline_entry(&context, event))
            .collect(),
        series,
        ..RunResult::default()
    };
    Ok(Outcome {
        result,
        notes,
        work: priced_work(&context, &events, outlook),
        structures,
        events,
        forecasted,
    })
}

/// Runs the load and the events. Also gives the structures as they were when the load stopped.
async fn load(
    context: &Arc<RunContext>,
    resolution: &Resolution,
) -> Result<(Vec<StructureStatus>, Option<Forecasted>), RunError> {
    let applications = Arc::new(Applications::new(context));
    let forecaster = match (resolution, context.platform().costs()) {
        (Resolution::Windows(windows), Some(costs)) => {
            Some(Forecaster::attach(context, &applications, windows, costs))
        }
        _ => None,
    };
    let following = forecaster
        .as_ref()
        .map(|forecaster| context.group.spawn(Arc::clone(forecaster).follow()));
    let when_load_stopped =
        event_runner::run_events(context, applications, forecaster.clone()).await?;
    if let Some(failures) = &context.failures {
        failures.broker.stop().await;
        context.group.operator().commits_finished().await;
    }
    if let Some(following) = following {
        following.crash().await.transpose()?;
    }
    Ok((
        when_load_stopped,
        forecaster.and_then(|forecaster| forecaster.finish()),
    ))
}

fn outages(
    context: &RunContext,
    structures: &[StructureStatus],
) -> BTreeMap<String, Vec<[f64; 2]>> {
    let mut outages = BTreeMap::new();
    for structure in structures {
        let spans = context.group.inspector().outages(&structure.name);
        let in_run = spans
            .iter()
            .map(|span| span.map(|at| context.seconds_at(at.since_zero())));
        if !spans.is_empty() {
            outages.insert(structure.name.to_string(), in_run.collect());
        }
    }
    outages
}

struct StopOnDrop(Group);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.operator().stop_abruptly();
    }
}

struct CancelOnDrop<'a>(&'a RunContext);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Mends whatever the events left broken, then reads and checks every message that remains.
async fn read_back(context: &RunContext) -> Result<(), RunError> {
    let group = &context.group;
    repair::mend_everything(group).await?;
    let mut connection = group.connect()?;
    let side_queues = context
        .failures
        .as_ref()
        .map(|failures| failures.side_queues(&context.plan))
        .unwrap_or_default();
    let names = context
        .queues
        .iter()
        .map(|progress| &progress.queue)
        .chain(side_queues.iter().map(|&(name, _)| name));
    let mut seen = BTreeSet::new();
    for name in names.filter(|&name| seen.insert(name)).collect::<Vec<_>>() {
        repair::allow_gets(group, name, &context.plan.layout.queues[name]).await?;
        let queue = connection.open(name, Access::BROWSE).await?;
        let holds_poison = side_queues.contains(&(name, true));
        loop {
            match connection.browse(&queue, Browse::next()).await {
                Ok(message) => context
                    .stats
                    .remaining(&message, holds_poison && is_poisoned(&message)),
                Err(error) if error.reason() == Reason::NoMessageAvailable => break,
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}

fn priced_work(context: &RunContext, events: &[Event], outlook: Option<&Outlook>) -> Vec<WorkKind> {
    let plan = &context.plan;
    let reached = |mark| context.group.probe().has_reached(mark);
    let offloads_to = |medium| {
        let records = outlook
            .iter()
            .flat_map(|outlook| &outlook.records.structures);
        let mut structures = plan.layout.structures.values().zip(records);
        structures.any(|(structure, record)| {
            structure.offloads_to() == Some(medium) && record.peak.offloaded > 0.0
        })
    };
    let steady = [
        (true, WorkKind::Request),
        (
            plan.flows.iter().any(|flow| flow.persistent),
            WorkKind::Logging,
        ),
        (
            plan.layout
                .structures
                .values()
                .any(|structure| structure.duplex == Duplex::Enabled),
            WorkKind::Duplexing,
        ),
        (
            reached(Mark::OffloadedToDataSet) || offloads_to(Offload::Smds),
            WorkKind::DataSet,
        ),
        (
            reached(Mark::OffloadedToDb2) || offloads_to(Offload::Db2),
            WorkKind::Db2,
        ),
    ];
    let occasional = events.iter().filter_map(|event| match event.kind {
        EventKind::StructureFailed => Some(WorkKind::Reallocation),
        EventKind::RecoveryStarted => Some(WorkKind::Recovery),
        EventKind::PeerRecoveryStarted => Some(WorkKind::PeerRecovery),
        EventKind::MemberStarted => Some(WorkKind::MemberRestart),
        EventKind::AdminRebuildStarted => Some(WorkKind::AdminRebuild),
        EventKind::StructureRebuildStarted => Some(WorkKind::Rebuild),
        _ => None,
    });
    steady
        .into_iter()
        .filter_map(|(done, work)| done.then_some(work))
        .chain(occasional)
        .collect()
}

fn rode_through(events: &[Event]) -> Vec<String> {
    let subjects = |kind| -> BTreeSet<_> {
        events
            .iter()
            .filter(|event| event.kind == kind)
            .map(|event| event.subject.clone())
            .collect()
    };
    subjects(EventKind::DuplexLost)
        .difference(&subjects(EventKind::StructureFailed))
        .cloned()
        .collect()
}

fn recovery_result(context: &RunContext, event: &Event) -> Option<RecoveryResult> {
    let recovery = event.recovery.as_ref()?;
    let seconds = |span: Duration| span.as_secs_f64();
    Some(RecoveryResult {
        structures: recovery
            .structures
            .iter()
            .map(ToString::to_string)
            .collect(),
        member: recovery.member.to_string(),
        at_s: context.seconds_at(recovery.started),
        seconds: seconds(recovery.elapsed),
        range_s: recovery
            .fastest
            .map(|fastest| [fastest, recovery.elapsed].map(seconds)),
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

fn timeline_entry(context: &RunContext, event: &Event) -> TimelineEntry {
    TimelineEntry {
        at_s: context.seconds_at(event.at),
        id: event.kind.message_id().map(str::to_owned),
        text: event.text.clone(),
    }
}
