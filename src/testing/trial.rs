//! Running a user's code in a simulated world.

use std::{fmt, ops::Deref, sync::Arc, time::Duration};

use super::{FaultPlan, timeline::Timeline};
use crate::{
    client::{Access, AdminError, CallError, Group, GroupOptions, OpenError, Syncpoint},
    experiment::faults::{self, FaultKind, InjectedFault},
    faults::{FaultError, Injector, failure_of, repair},
    model::{message::Received, reason::Reason, target::Target},
    platform::{
        sim::{Hang, Simulation},
        task::Task,
    },
};

const JITTER: Duration = Duration::from_micros(100);
const DEFAULT_STEP_LIMIT: u64 = 2_000_000;

/// One run of a test, from a seed. The same seed, options and faults give the same run.
#[derive(Debug)]
#[must_use]
pub struct Trial {
    seed: u64,
    options: GroupOptions,
    faults: FaultPlan,
    step_limit: u64,
}

/// The group under test, with the faults that are striking it.
///
/// It dereferences to the [`Group`], whose `spawn`, `sleep`, `timeout` and `now` the test's code must use in place of
/// tokio's. [`Task::crash`] crashes a task.
pub struct World {
    /// Its connections are traced and struck.
    group: Group,
    /// The same group, for the kit's own work.
    unobserved: Group,
    injector: Injector,
    timeline: Timeline,
    faults: Option<Task<()>>,
}

/// A trial that did not get to its end.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    /// The group could not be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// A fault names something that the group lacks.
    #[error(transparent)]
    Fault(#[from] FaultError),
    /// The test could never finish. The message gives the seed, and the tasks and calls that were waiting.
    #[error(transparent)]
    Hang(#[from] Hang),
}

impl Trial {
    /// A trial without faults, on a group opened with `options`.
    pub fn new(seed: u64, options: GroupOptions) -> Self {
        Self {
            seed,
            options,
            faults: FaultPlan::default(),
            step_limit: DEFAULT_STEP_LIMIT,
        }
    }

    /// Has these faults strike, counting time from the start of the test.
    pub fn faults(mut self, faults: FaultPlan) -> Self {
        self.faults = faults;
        self
    }

    /// Sets after how many turns of its tasks a test that is still going counts as hung. The default is 2,000,000.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.step_limit = steps;
        self
    }

    /// Runs `test` on this thread, in virtual time. A panic in any of its tasks comes out here.
    ///
    /// # Errors
    /// If the group cannot be opened, or the test hangs.
    pub fn run<T: 'static>(
        self,
        test: impl AsyncFnOnce(World) -> T + 'static,
    ) -> Result<T, TrialError> {
        let simulation = faults::brisk_world(self.seed, JITTER, self.step_limit);
        let own = simulation.clone();
        let (timeline, _current) = Timeline::begin(self.seed, self.faults.clone());
        let own_timeline = timeline.clone();
        let running = simulation.run(async move {
            let group = self.options.with_small_segments().simulate(&own).await?;
            let world = World::begin(group, own, &self.faults, own_timeline)?;
            Ok(test(world).await)
        });
        running.map_err(|hang| hang.with_story(timeline.tell(None)))?
    }
}

impl World {
    fn begin(
        group: Group,
        simulation: Simulation,
        plan: &FaultPlan,
        timeline: Timeline,
    ) -> Result<Self, FaultError> {
        let injector = Injector::new(&group);
        let (timed, named) = plan.resolve(&group)?;
        timeline.follow(&injector, named);
        for fault in plan.at_calls() {
            injector.arm(fault.clone())?;
        }
        let noting = injector.clone();
        let observer = Arc::new(move |fault| noting.note(in_words(&fault)));
        Ok(Self {
            faults: Some(group.spawn(faults::inflict(group.clone(), simulation, timed, observer))),
            group: injector.group(),
            unobserved: group,
            injector,
            timeline,
        })
    }

    /// Has a fault strike at a call, counting from now, as in `world.arm("member after commit 2")`.
    ///
    /// # Errors
    /// If it cannot be read, or names something that the group lacks.
    pub fn arm(&self, fault: &str) -> Result<(), FaultError> {
        self.injector.arm(fault.parse()?)
    }

    /// As [`Group::fail`], and the timeline says so.
    ///
    /// # Errors
    /// If the target does not exist.
    pub async fn fail(&self, target: &Target) -> Result<(), AdminError> {
        self.injector.note(format!("FAULT: {}", failure_of(target)));
        self.group.fail(target).await
    }

    /// The latest calls, faults and repairs, for the message of an assertion.
    pub fn timeline(&self) -> String {
        self.injector.catch_up();
        self.timeline.tell(None)
    }

    /// Waits for the last fault at a time, and forgets those whose calls have not come, then restarts and recovers whatever is still down. Units in doubt stay so.
    ///
    /// # Errors
    /// If something cannot be brought back.
    pub async fn calm(&mut self) -> Result<(), AdminError> {
        if let Some(faults) = self.faults.take() {
            faults.await;
        }
        self.injector.clear();
        while self.injector.has_outage() {
            self.group.sleep(JITTER).await;
        }
        repair::mend_everything(&self.unobserved).await
    }

    /// Takes every available message off a queue. Call [`calm`](Self::calm) first.
    ///
    /// # Errors
    /// If the queue cannot be opened or read.
    pub async fn drain(&self, queue: &str) -> Result<Vec<Received>, CallError> {
        let mut connection = self.unobserved.connect()?;
        let mut messages = Vec::new();
        let queue = connection.open(queue, Access::INPUT).await?;
        loop {
            match connection.get(&queue, Syncpoint::No).await {
                Ok(message) => messages.push(message),
                Err(error) if error.reason() == Reason::NoMessageAvailable => return Ok(messages),
                Err(error) => return Err(error),
            }
        }
    }
}

impl Deref for World {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("World").field(&self.group).finish()
    }
}

/// `unwrap` shows this, so it is the sentence too.
impl fmt::Debug for TrialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn in_words(fault: &InjectedFault) -> String {
    match (fault.kind, &fault.target) {
        (FaultKind::PowerMidWrite, _) => {
            "FAULT: the disk takes a few more writes, and then the power fails".to_owned()
        }
        (FaultKind::FailedSync, _) => {
            "FAULT: the next sync of a log fails, which ends its member".to_owned()
        }
        (_, Some(target)) => format!("FAULT: {}", failure_of(target)),
        (FaultKind::Backup, _) => "a backup begins".to_owned(),
        (kind, None) => format!("the group has no {} to fail", kind.name()),
    }
}
