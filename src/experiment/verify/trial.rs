//! One case, run: the load and the faults, then calm, a drain and the check.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::{
    administrator,
    case::{Call, Case, Ending},
    check::{self, BrokenRule, Rule},
    client::{Client, Scene},
    history::{About, History},
    leasing::{self, Worker},
};
use crate::{
    client::{EventKind, GroupOptions, Syncpoint},
    experiment::faults,
    faults::repair,
    model::{definition::DefinitionType, reason::Reason},
    platform::sim::Simulation,
};

/// A hundred times what a seed takes.
const STEP_LIMIT: u64 = 2_000_000;
const DRAIN_UNIT: u32 = 50;

pub(super) struct Outcome {
    pub history: History,
    pub rare_paths: Vec<(&'static str, u64)>,
    pub broken_rule: Option<BrokenRule>,
}

pub(super) fn run(case: &Case, narrated: bool) -> Outcome {
    let simulation = faults::brisk_world(case.seed, case.jitter, STEP_LIMIT);
    let mut history = History::default();
    history.lines = narrated.then(Vec::new);
    let history = Arc::new(Mutex::new(history));
    let playing = play(case.clone(), simulation.clone(), Arc::clone(&history));
    let ended = panic::catch_unwind(AssertUnwindSafe(|| simulation.run(playing)));
    let history = std::mem::take(&mut *history.lock());
    let (rare_paths, broken_rule) = match ended {
        Ok(Ok((rare_paths, Ok(())))) => (rare_paths, check::check(&history).err()),
        Ok(Ok((rare_paths, Err(broken_rule)))) => (rare_paths, Some(broken_rule)),
        Ok(Err(hang)) => (Vec::new(), Some(BrokenRule::of(Rule::Stuck, hang))),
        Err(panic) => {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            (
                Vec::new(),
                Some(BrokenRule::of(
                    Rule::Panic,
                    text.unwrap_or("the engine panicked"),
                )),
            )
        }
    };
    Outcome {
        history,
        rare_paths,
        broken_rule,
    }
}

async fn play(
    case: Case,
    simulation: Simulation,
    history: Arc<Mutex<History>>,
) -> (Vec<(&'static str, u64)>, Result<(), BrokenRule>) {
    let members = case.members.iter().map(|member| &**member);
    let mut layout = case.layout.clone();
    layout
        .queues
        .retain(|_, queue| queue.deftype == DefinitionType::Predefined);
    history.lock().private_queues = (0..case.queues.len())
        .filter(|&queue| case.owner_of(queue).is_some())
        .collect();
    let options = GroupOptions::new(layout)
        .members_named(members)
        .segment_bytes(case.segment_bytes);
    let group = match options.simulate(&simulation).await {
        Ok(group) => group,
        Err(error) => return (Vec::new(), Err(BrokenRule::of(Rule::Stuck, error))),
    };
    group.probe().start_self_check();
    let scene = Arc::new(Scene {
        case,
        group,
        history,
    });
    scene.group.spawn(enter_events(Arc::clone(&scene)));
    let group = &scene.group;
    let observer = Arc::clone(&scene);
    let observer = Arc::new(move |struck| {
        observer
            .history
            .lock()
            .enter_fault(observer.group.now(), struck)
    });
    let faults = faults::inflict(
        group.clone(),
        simulation.clone(),
        scene.case.planned_faults.clone(),
        observer,
    );
    let applications = (0..scene.case.scripts.len())
        .map(|number| group.spawn(supervise(Arc::clone(&scene), number)));
    for task in applications
        .chain([
            group.spawn(faults),
            group.spawn(administrator::administer(Arc::clone(&scene))),
        ])
        .collect::<Vec<_>>()
    {
        task.await;
    }
    // What a crashed application had handed to a log finishes by itself.
    group.sleep(Duration::from_secs(1)).await;
    simulation.waive_costs(true);
    let drained = if scene.case.leasing {
        leasing::audit(&scene, &simulation).await
    } else {
        drain(&scene).await
    };
    group.sleep(Duration::ZERO).await;
    let checked = group
        .probe()
        .self_check_fault()
        .map_or(Ok(()), |fault| Err(BrokenRule::of(Rule::State, fault)));
    (group.probe().rare_paths(), checked.and(drained))
}

/// Runs an application, crashes it when the case says so, and starts it again at its next unit.
async fn supervise(scene: Arc<Scene>, number: usize) {
    let next_unit = Arc::new(AtomicUsize::new(0));
    let start = || {
        let own = Arc::clone(&scene);
        let next_unit = Arc::clone(&next_unit);
        scene.group.spawn(async move {
            let name = format!("app{number}");
            let next = || own.case.scripts[number].get(next_unit.fetch_add(1, Relaxed));
            if own.case.leasing {
                let worker = Worker::new(&own, name);
                while let Some(unit) = next() {
                    worker.perform(unit).await;
                }
            } else {
                let mut client = Client::new(&own, name, number);
                while let Some(unit) = next() {
                    client.perform(unit).await;
                }
            }
        })
    };
    let mut times: Vec<_> = scene
        .case
        .crashes
        .iter()
        .filter(|crash| crash.1 == number)
        .map(|crash| crash.0)
        .collect();
    times.sort();
    let mut task = start();
    for time in times {
        scene
            .group
            .sleep(time.saturating_sub(scene.group.now()))
            .await;
        if task.crash().await.is_some() {
            return;
        }
        {
            let mut history = scene.history.lock();
            *history.faults.entry("application").or_default() += 1;
            history.narrate(scene.group.now(), About::Group, || {
                format!("* app{number} crashes")
            });
        }
        task = start();
    }
    task.await;
}

/// With the faults over, everything must come back, every lock must go and every queue must empty.
async fn drain(scene: &Scene) -> Result<(), BrokenRule> {
    let Scene {
        case,
        group,
        history,
    } = scene;
    let stuck = |text: String| BrokenRule::of(Rule::Stuck, text);
    repair::mend_everything(group)
        .await
        .map_err(|error| stuck(format!("the group cannot be repaired: {error}")))?;
    administrator::restore_queues(scene)
        .await
        .map_err(|error| stuck(error.to_string()))?;
    for unit in group.in_doubt() {
        let known = unit
            .xid
            .parse()
            .ok()
            .filter(|&unit| unit < history.lock().units.len());
        scene
            .resolve(
                known
                    .ok_or_else(|| BrokenRule::of(Rule::Invented, "an unknown unit is in doubt"))?,
            )
            .await;
    }
    {
        let mut history = history.lock();
        history.calm = history.moment(group.now()).tick;
    }
    for (queue, name) in case.queues.iter().enumerate() {
        repair::allow_gets(group, name, &case.layout.queues[name])
            .await
            .map_err(|error| stuck(error.to_string()))?;
        let owner = case
            .members
            .iter()
            .position(|member| Some(member) == case.owner_of(queue));
        let mut client = Client::new(scene, "drain".to_owned(), owner.unwrap_or(0));
        let mut outcome = Ok(());
        while outcome.is_ok() {
            for _ in 0..DRAIN_UNIT.min(case.layout.qmgr.maxumsgs) {
                let get = Call::Get {
                    queue,
                    syncpoint: Syncpoint::Yes,
                    wait: Duration::ZERO,
                    latest_only: false,
                };
                outcome = client.call(get).await;
                if outcome.is_err() {
                    break;
                }
            }
            outcome = client.end_unit(Ending::Commit).await.and(outcome);
        }
        if let Some(reason) = outcome
            .err()
            .filter(|&reason| reason != Reason::NoMessageAvailable)
        {
            return Err(stuck(format!("{name} cannot be drained: {reason}")));
        }
    }
    let left = group
        .structures()
        .into_iter()
        .find(|structure| structure.entries_used + structure.elements_used > 0);
    match (left, group.in_doubt().first()) {
        (Some(left), _) => Err(BrokenRule::of(
            Rule::Locked,
            format!("{} entries are left in {}", left.entries_used, left.name),
        )),
        (_, Some(unit)) => Err(BrokenRule::of(
            Rule::Locked,
            format!("u{} is still in doubt", unit.xid),
        )),
        (None, None) => Ok(()),
    }
}

/// As they happen, so that a history which ends in a hang has them too.
async fn enter_events(scene: Arc<Scene>) {
    let case = &scene.case;
    let mut events = scene.group.events();
    while let Some(event) = events.next().await {
        let mut history = scene.history.lock();
        for (queue, name) in case.queues.iter().enumerate() {
            let definition = &case.layout.queues[name];
            let has_lost_its_contents = match event.kind {
                EventKind::StructureFailed => {
                    definition.cfstruct.as_deref() == Some(&event.subject)
                }
                EventKind::MemberFailed => definition.member.as_deref() == Some(&event.subject),
                EventKind::PowerLost => definition.member.is_some(),
                _ => false,
            };
            if has_lost_its_contents {
                history.losses.entry(queue).or_default().push(event.at);
            }
        }
        history.narrate(event.at, About::Group, || format!("  {event}"));
    }
}
