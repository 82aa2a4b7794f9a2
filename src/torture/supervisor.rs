//! Keeping a program running through a trial, and deciding when the trial is over.

use std::{
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::Signal;

use super::{
    TortureError,
    program::{Killer, Output, Program},
    record::{Activity, LastCall, Queues, Record},
};
use crate::{
    client::Group,
    faults::{Injector, repair},
    model::name::QueueName,
};

const LOOK_EVERY: Duration = Duration::from_millis(5);
/// How long a program that has done everything, and waits for more, is watched for a late duplicate.
const QUIET_WHILE_WAITING: Duration = Duration::from_millis(100);
/// The same, while a part of it may be pausing after a failure, or finishing with a database.
const LONG_QUIET: Duration = Duration::from_secs(2);
/// The least that it is given to show a connection or a missing output.
const QUIET: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The message of a killed program's lease comes back when that lapses, which by default is after this.
const LEASE_TIME: Duration = Duration::from_secs(120);
const CRASHES: [(Signal, &str); 5] = [
    (Signal::SEGV, "SIGSEGV"),
    (Signal::BUS, "SIGBUS"),
    (Signal::ILL, "SIGILL"),
    (Signal::FPE, "SIGFPE"),
    (Signal::ABORT, "SIGABRT"),
];

/// What a trial's program works in.
pub(super) struct Surroundings<'a> {
    pub group: &'a Group,
    pub injector: &'a Injector,
    pub queues: &'a Queues,
    pub record: &'a Mutex<Record>,
    pub command: &'a (dyn Fn() -> Command + Sync),
    /// Where the fault `kill` finds the program.
    pub killer: &'a Arc<Mutex<Option<Killer>>>,
    pub patience: Duration,
    /// The longest that a step of its work is known to take. `None` to wait out the patience for a missing output.
    pub step: Option<Duration>,
    /// It is given time for whatever follows its last commit.
    pub is_thorough: bool,
    /// More committed puts and gets than this are a flood.
    pub most_effects: usize,
}

/// How a trial ended.
#[derive(Default)]
pub(super) struct Ending {
    /// The program was still at work when the patience ran out.
    pub is_stalled: bool,
    pub has_uncommitted_work: bool,
    /// It was stopped while it might have been pausing after a failure.
    pub is_hasty: bool,
    /// It ended during a slow restart of a member that none of its queues need.
    pub needs_no_repair: bool,
    pub activity: Activity,
    /// The signal that it died of, if it ever did.
    pub crash: Option<&'static str>,
    /// How it ended each time since its last progress.
    pub exits: Vec<ExitStatus>,
    pub longest_step: Duration,
    pub output: Vec<String>,
}

pub(super) struct Supervisor<'a> {
    trial: Surroundings<'a>,
    program: Option<Program>,
    output: Output,
    ending: Ending,
    started_at: Duration,
    /// When the program last had a connection, or ended.
    present_at: Duration,
    progress: usize,
    /// Or when the last outage ended.
    progress_at: Duration,
    has_started_with_nothing_left: bool,
}

/// What is on the service's queues.
struct Backlog {
    has_requests: bool,
    has_uncommitted_work: bool,
    has_waiting_get: bool,
}

impl<'a> Supervisor<'a> {
    pub async fn run(trial: Surroundings<'a>) -> Result<Ending, TortureError> {
        let now = trial.group.now();
        let mut supervisor = Self {
            trial,
            program: None,
            output: Output::default(),
            ending: Ending::default(),
            started_at: now,
            present_at: now,
            progress: 0,
            progress_at: now,
            has_started_with_nothing_left: false,
        };
        supervisor.start()?;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            supervisor.wait_out_any_outage().await;
            supervisor.note_any_exit().await;
            if supervisor.ending.needs_no_repair || supervisor.is_over()? {
                break;
            }
        }
        supervisor.trial.record.lock().note_end();
        if let Some(program) = supervisor.program.take() {
            program.stop().await;
        }
        supervisor.ending.output = supervisor.output.last_lines();
        Ok(supervisor.ending)
    }

    fn start(&mut self) -> Result<(), TortureError> {
        self.trial.record.lock().note_start();
        let command = (self.trial.command)();
        let name = command.get_program().display().to_string();
        // Its first call may bring a kill.
        let mut killer = self.trial.killer.lock();
        let program = Program::start(command, &self.output)
            .map_err(|error| TortureError::Start(name, error))?;
        *killer = Some(program.killer());
        self.program = Some(program);
        self.started_at = self.trial.group.now();
        self.present_at = self.started_at;
        Ok(())
    }

    /// A program that ends meanwhile is started only afterwards, so that a replay takes the same course.
    async fn wait_out_any_outage(&mut self) {
        let Surroundings {
            group, injector, ..
        } = self.trial;
        if !injector.has_outage() {
            return;
        }
        while injector.has_outage() {
            while injector.has_outage() {
                tokio::time::sleep(LOOK_EVERY).await;
                self.note_any_exit().await;
                if self.has_finished_without_the_repair() {
                    self.ending.needs_no_repair = true;
                    return;
                }
            }
            group.recoveries_finished().await;
        }
        // Overlapping faults may have spoilt each other's repairs. A new one may cut this short, and has its own.
        let _ = repair::mend_everything(group).await;
        self.progress_at = group.now();
    }

    /// Under a profile a member takes half a minute to restart, and the program may have done everything on another.
    fn has_finished_without_the_repair(&mut self) -> bool {
        let Surroundings { group, queues, .. } = self.trial;
        if !group.platform().is_paced() {
            return false;
        }
        let backlog = self.backlog();
        let (activity, is_complete) = {
            let record = self.trial.record.lock();
            (record.activity(), record.is_complete())
        };
        self.ending.activity = activity;
        let is_reachable = |queue: &QueueName| {
            let structure = group
                .with_layout(|layout| layout.structure_of(queue).map(|(name, _)| name.clone()));
            structure
                .is_some_and(|name| group.structure(&name).is_ok_and(|status| status.available))
        };
        is_complete
            && !backlog.has_requests
            && !backlog.has_uncommitted_work
            && backlog.has_waiting_get
            && group.now() >= activity.busy_at + LONG_QUIET
            && queues
                .outputs
                .iter()
                .chain(&queues.back_out)
                .chain([&queues.input])
                .all(is_reachable)
    }

    async fn note_any_exit(&mut self) {
        let now = self.trial.group.now();
        let activity = self.trial.record.lock().activity();
        let Some(program) = &mut self.program else {
            return;
        };
        if activity.connections > 0 {
            self.present_at = now;
        }
        let Some(status) = program.status() else {
            return;
        };
        // A program may leave its work to a child, as a daemon does. A child that never connects is no such thing.
        let has_connected = self.present_at > self.started_at;
        let limit = if has_connected {
            QUIET
        } else {
            self.trial.patience
        };
        if status.success() && now < self.present_at + limit && program.has_processes() {
            return;
        }
        let was_killed = program.killer().has_killed();
        if let Some(program) = self.program.take() {
            program.stop().await;
        }
        self.present_at = now;
        if !was_killed {
            self.ending.crash = self.ending.crash.or(crash_in(status));
            self.ending.exits.push(status);
            self.trial
                .injector
                .note(format!("the program has ended ({status})"));
        }
    }

    /// It starts the program again if that is due.
    fn is_over(&mut self) -> Result<bool, TortureError> {
        let now = self.trial.group.now();
        // Before the record is read, so that no request can pass from the one to the other unseen.
        let backlog = self.backlog();
        let record = self.trial.record.lock();
        let activity = record.activity();
        let progress = record.progress();
        let is_flooded = record.committed().len() > self.trial.most_effects;
        let is_clear = !backlog.has_requests && !backlog.has_uncommitted_work;
        let is_complete = is_clear && record.is_complete();
        drop(record);
        self.note_progress(now, progress);
        self.ending.activity = activity;
        self.ending.has_uncommitted_work = backlog.has_uncommitted_work;
        if self.trial.injector.has_outage() {
            return Ok(false);
        }
        if is_flooded || now > self.progress_at + self.limit(activity) {
            self.ending.is_stalled = !is_flooded;
            return Ok(true);
        }
        if self.program.is_none() {
            return self.restart_unless_done(now, activity, is_clear, is_complete);
        }
        let is_waiting = backlog.has_waiting_get || activity.last_call == LastCall::FoundNoRequest;
        let quiet = now.saturating_sub(activity.busy_at.max(self.started_at));
        if is_complete {
            let is_doubtful = activity.is_troubled || self.trial.is_thorough;
            return Ok(is_waiting
                && quiet
                    >= if is_doubtful {
                        LONG_QUIET
                    } else {
                        QUIET_WHILE_WAITING
                    });
        }
        let grace = self
            .trial
            .step
            .map(|step| QUIET + 3 * step.max(self.ending.longest_step));
        let is_idle = is_clear
            && is_waiting
            && grace.is_some_and(|grace| quiet >= grace && now >= self.progress_at + grace);
        self.ending.is_hasty = is_idle && activity.has_been_refused;
        Ok(is_idle)
    }

    fn restart_unless_done(
        &mut self,
        now: Duration,
        activity: Activity,
        is_clear: bool,
        is_complete: bool,
    ) -> Result<bool, TortureError> {
        let pause = FIRST_PAUSE * (1 << self.ending.exits.len().min(10));
        // Its connections are backed out as the server finds their sockets closed.
        let is_cleared_away = activity.connections == 0 || now >= self.present_at + QUIET;
        if now < self.present_at + pause.min(LONGEST_PAUSE) || !is_cleared_away {
            return Ok(false);
        }
        if !self.trial.record.lock().activity().has_called
            || is_complete
            || is_clear && self.has_started_with_nothing_left
        {
            return Ok(true);
        }
        // Even with no request left, it may have a record of its own to finish its work from.
        self.has_started_with_nothing_left = is_clear;
        self.trial
            .injector
            .note("the program is started again".to_owned());
        self.start()?;
        Ok(false)
    }

    fn note_progress(&mut self, now: Duration, progress: usize) {
        if progress > self.progress {
            self.ending.longest_step = self.ending.longest_step.max(now - self.progress_at);
            self.ending.exits.clear();
            self.progress = progress;
            self.progress_at = now;
        }
    }

    /// The patience, and whatever the group itself may be keeping a request for.
    fn limit(&self, activity: Activity) -> Duration {
        let mut limit = self.trial.patience;
        if let Some((_, delay)) = &self.trial.queues.retry {
            limit += *delay;
        }
        if activity.takes_leases && self.ending.has_uncommitted_work {
            limit += LEASE_TIME;
        }
        limit
    }

    fn backlog(&self) -> Backlog {
        let Surroundings { group, queues, .. } = self.trial;
        let mut backlog = Backlog {
            has_requests: false,
            has_uncommitted_work: false,
            has_waiting_get: false,
        };
        let waiting_places = [&queues.input]
            .into_iter()
            .chain(queues.retry.as_ref().map(|(queue, _)| queue));
        for status in waiting_places.filter_map(|queue| group.queue(queue).ok()) {
            backlog.has_requests |= status.depth > 0;
            backlog.has_uncommitted_work |= status.uncommitted_gets > 0;
            backlog.has_waiting_get |= status.waiting > 0;
        }
        for status in queues
            .outputs
            .iter()
            .filter_map(|queue| group.queue(queue).ok())
        {
            backlog.has_uncommitted_work |= status.uncommitted_puts > 0;
        }
        backlog
    }
}

/// A shell gives its child's signal as 128 more.
fn crash_in(status: ExitStatus) -> Option<&'static str> {
    let number = status.signal().or(status.code().map(|code| code - 128))?;
    let crash = CRASHES.iter().find(|(signal, _)| signal.as_raw() == number);
    crash.map(|&(_, name)| name)
}
