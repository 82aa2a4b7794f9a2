//! One trial: a new group, its requests, the program under some faults, and the judgement.

use std::{
    ffi::OsStr,
    fs,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    TortureError,
    cause::Cause,
    check,
    judge::{Evidence, Finding, Judgement, judge},
    options::Settings,
    program::Killer,
    record::{Queues, Record, Tallies},
    remains::{self, Remaining},
    requests::Requests,
    supervisor::{Ending, Supervisor, Surroundings},
};
use crate::{
    client::Group,
    faults::{Fault, Injector, repair},
    model::{key::Key, layout::Layout, name::QueueName},
    server::{Addresses, Libraries, ServerOptions, Visits},
};

/// For the server to find a killed program's sockets closed.
const DEPARTURE_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Trial {
    pub settings: Arc<Settings>,
    pub libraries: Arc<Libraries>,
    pub number: u64,
    pub faults: Vec<Fault>,
    /// As in [`Surroundings`].
    pub step: Option<Duration>,
}

pub(super) struct Tried {
    pub number: u64,
    /// Those that struck.
    pub faults: Vec<Fault>,
    pub unstruck: Vec<Fault>,
    pub judgement: Judgement,
    pub tallies: Tallies,
    pub longest_step: Duration,
    /// How long the program and the check ran, and how long everything did.
    pub running: Duration,
    pub elapsed: Duration,
}

/// A trial that has been set up.
struct Stage<'a> {
    trial: &'a Trial,
    group: &'a Group,
    injector: &'a Injector,
    addresses: &'a Addresses,
    visits: Visits,
    directory: &'a Path,
}

pub(super) async fn run(trial: Trial) -> Result<Tried, TortureError> {
    let began = Instant::now();
    let settings = &trial.settings;
    let directory = tempfile::Builder::new().prefix("plexq-").tempdir()?;
    let key = Key::throwaway().map_err(std::io::Error::other)?;
    let group = settings
        .group
        .clone()
        .with_small_segments()
        .key(key)
        .open(directory.path().join("group"))
        .await?;
    let injector = Injector::new(&group);
    let options = ServerOptions::on_free_ports()
        .backup_every(settings.backup_every)
        .syncpoint_default(settings.syncpoint_default);
    let server = options.bind().await?.injector(injector.clone());
    let stage = Stage {
        trial: &trial,
        group: &group,
        injector: &injector,
        addresses: &server.addresses(),
        visits: server.visits(),
        directory: directory.path(),
    };
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = server.serve(group.clone(), async { drop(stopped.await) });
    let playing = async {
        let tried = play(&stage).await;
        drop(stop);
        // Nobody will open it again, so its logs need no sealing.
        group.operator().stop_abruptly();
        tried
    };
    let (tried, _) = tokio::join!(playing, serving);
    drop(directory);
    Ok(Tried {
        elapsed: began.elapsed(),
        ..tried?
    })
}

async fn play(stage: &Stage<'_>) -> Result<Tried, TortureError> {
    let Stage {
        trial,
        group,
        injector,
        ..
    } = *stage;
    let settings = &*trial.settings;
    let layout = group.layout();
    let queues = Arc::new(queues_of(settings, &layout).map_err(TortureError::Options)?);
    let requests = Arc::new(Requests::new(settings.messages)?);
    if layout.structure_of(&queues.input).is_none() {
        // A program that is served by a private queue has no other member to go to.
        let connection = group.connect_for(&queues.input);
        let connection = connection
            .map_err(|error| TortureError::Requests(settings.input.to_string(), error))?;
        group.operator().keep_connections_on(connection.member())?;
    }
    let putting = requests.put(group, &settings.input, &settings.outputs[0], &settings.body);
    putting
        .await
        .map_err(|error| TortureError::Requests(settings.input.to_string(), error))?;
    fs::create_dir(stage.directory.join("own"))?;
    let tokens: String = requests
        .numbers()
        .map(|number| requests.token(number) + "\n")
        .collect();
    fs::write(stage.directory.join("tokens"), tokens)?;
    let record = Arc::new(Mutex::new(Record::new(
        Arc::clone(&requests),
        Arc::clone(&queues),
    )));
    let killer = arm(stage, &record)?;

    let began = Instant::now();
    let program = || {
        let mut command = command(stage, &settings.command[0]);
        command.args(&settings.command[1..]);
        command
    };
    let ending = Supervisor::run(Surroundings {
        group,
        injector,
        queues: &queues,
        record: &record,
        command: &program,
        killer: &killer,
        patience: settings.patience,
        step: trial.step,
        is_thorough: trial.step.is_none() && settings.check.is_some(),
        most_effects: 1000 + 100 * settings.messages as usize * queues.outputs.len(),
    })
    .await?;
    let mut running = began.elapsed();

    let unstruck = injector.armed();
    calm(stage, &record, &ending).await?;
    let remains = remains::browse_all(group, &requests).await?;
    if !ending.activity.has_called
        && stage.visits.count() > 0
        && have_requests_moved(settings.messages, &queues, &remains)
    {
        return Err(TortureError::OwnRoutes);
    }
    let mut judgement = judge(&Evidence {
        layout: &layout,
        queues: &queues,
        requests: &requests,
        record: &record.lock(),
        remains: &remains,
        ending: &ending,
        now: group.now(),
        patience: settings.patience,
    });
    let tallies = record.lock().tallies().clone();
    let began = Instant::now();
    judgement
        .findings
        .extend(run_check(stage, &record, &ending).await?);
    running += began.elapsed();
    if !unstruck.is_empty() {
        judgement
            .notes
            .push("the program never comes to a fault's call".to_owned());
    }
    let mut faults = trial.faults.clone();
    faults.retain(|fault| !unstruck.contains(fault));
    Ok(Tried {
        number: trial.number,
        faults,
        unstruck,
        judgement,
        tallies,
        longest_step: ending.longest_step,
        running,
        elapsed: Duration::ZERO,
    })
}

/// Whether any has left the input queue, or has led to a message.
fn have_requests_moved(count: u32, queues: &Queues, remains: &[Remaining]) -> bool {
    let mut known = remains.iter().filter(|left| left.request.is_some());
    known.clone().count() != count as usize || known.any(|left| left.queue != queues.input)
}

/// Gives the place where the fault `kill` looks for the program.
fn arm(
    stage: &Stage,
    record: &Arc<Mutex<Record>>,
) -> Result<Arc<Mutex<Option<Killer>>>, TortureError> {
    let Stage {
        trial, injector, ..
    } = *stage;
    let killer = Arc::new(Mutex::new(None::<Killer>));
    let current = Arc::clone(&killer);
    injector.on_kill(move || current.lock().iter().for_each(Killer::kill));
    let reader = Arc::clone(record);
    injector.on_entry(move |entry| reader.lock().read(entry));
    if let Some(file) = &trial.settings.trace {
        file.follow_trial(injector, trial.number);
    }
    for fault in &trial.faults {
        injector.arm(fault.clone())?;
    }
    Ok(killer)
}

/// Waits until the program's work is backed out and the group is sound.
async fn calm(
    stage: &Stage<'_>,
    record: &Mutex<Record>,
    ending: &Ending,
) -> Result<(), TortureError> {
    stage.injector.clear();
    let began = Instant::now();
    while stage.injector.has_outage() && !ending.needs_no_repair
        || record.lock().activity().connections > 0 && began.elapsed() < DEPARTURE_WAIT
    {
        stage.group.sleep(Duration::from_micros(500)).await;
    }
    if !ending.needs_no_repair {
        repair::mend_everything(stage.group).await?;
    }
    Ok(())
}

async fn run_check(
    stage: &Stage<'_>,
    record: &Mutex<Record>,
    ending: &Ending,
) -> Result<Option<Finding>, TortureError> {
    let settings = &stage.trial.settings;
    let Some(script) = settings
        .check
        .as_ref()
        .filter(|_| ending.activity.has_called)
    else {
        return Ok(None);
    };
    let history = record.lock().history().around_fault();
    let failure = check::run(command(stage, "sh".as_ref()), script, settings.patience).await?;
    Ok(failure.map(|(outcome, output)| Finding {
        cause: Cause::CheckFailed,
        outcome,
        history,
        output,
        // The program may have been stopped before it had finished with what the check looks at.
        needs_confirming: true,
    }))
}

fn command(stage: &Stage, program: &OsStr) -> Command {
    let mut command = Command::new(program);
    stage.trial.libraries.lend_to(&mut command, stage.addresses);
    command.env("PLEXQ_TRIAL", stage.trial.number.to_string());
    command.env("PLEXQ_TRIAL_DIR", stage.directory.join("own"));
    command.env("PLEXQ_TOKENS", stage.directory.join("tokens"));
    command
}

/// A remote queue's outputs are looked for on its transmission queue.
fn queues_of(settings: &Settings, layout: &Layout) -> Result<Queues, String> {
    let local = |name: &QueueName| {
        let name = layout
            .aliases
            .get(name)
            .and_then(|alias| alias.target.as_ref())
            .unwrap_or(name);
        let name = layout
            .remotes
            .get(name)
            .map_or(&**name, |remote| remote.transmission_queue());
        layout.resolve(name)
    };
    let undefined = |name: &QueueName| {
        format!("the group has no queue {name}; name the MQSC or the scenario that defines it")
    };
    let (input, definition) = layout
        .resolve(&settings.input)
        .ok_or_else(|| undefined(&settings.input))?;
    let mut outputs = Vec::new();
    for name in &settings.outputs {
        let (output, _) = local(name).ok_or_else(|| undefined(name))?;
        if output == input || outputs.contains(output) {
            return Err(format!(
                "{name} leads to {output}, as another of the queues does, so their messages cannot be told apart"
            ));
        }
        outputs.push(output.clone());
    }
    let retry = definition.retry.as_ref();
    let poison_queue = retry.and_then(|retry| retry.poison_queue.as_ref());
    let back_out = [
        definition.boqname.as_ref(),
        poison_queue,
        layout.qmgr.deadq.as_ref(),
    ];
    let back_out = back_out
        .into_iter()
        .flatten()
        .filter_map(|name| Some(local(name)?.0.clone()));
    let back_out = back_out
        .filter(|queue| queue != input && !outputs.contains(queue))
        .collect();
    Ok(Queues {
        input: input.clone(),
        outputs,
        back_out,
        retry: retry
            .and_then(|retry| Some((local(retry.error_queue.as_ref()?)?.0.clone(), retry.delay))),
    })
}
