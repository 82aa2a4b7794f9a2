//! Running a user's code in a simulated world.

use std::{fmt, ops::Deref, sync::Arc, time::Duration};

use super::FaultPlan;
use crate::{
    client::{Access, AdminError, CallError, Group, GroupOptions, OpenError, Syncpoint},
    experiment::{faults, operator},
    model::{message::Received, reason::Reason},
    platform::{sim::Hang, task::Task},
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
    group: Group,
    faults: Option<Task<()>>,
}

/// A trial that did not get to its end.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    /// The group could not be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The test could never finish. The message gives the seed.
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
        simulation.run(async move {
            let group = self.options.simulate(&own).await?;
            let faults = Some(group.spawn(faults::inflict(
                group.clone(),
                own,
                self.faults.0,
                Arc::new(drop),
            )));
            Ok(test(World { group, faults }).await)
        })?
    }
}

impl World {
    /// Waits for the last fault, then restarts and recovers whatever is still down. Units in doubt stay so.
    ///
    /// # Errors
    /// If something cannot be brought back.
    pub async fn calm(&mut self) -> Result<(), AdminError> {
        if let Some(faults) = self.faults.take() {
            faults.await;
        }
        operator::mend_everything(&self.group).await
    }

    /// Takes every available message off a queue. Call [`calm`](Self::calm) first.
    ///
    /// # Errors
    /// If the queue cannot be opened or read.
    pub async fn drain(&self, queue: &str) -> Result<Vec<Received>, CallError> {
        let mut connection = self.connect()?;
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
