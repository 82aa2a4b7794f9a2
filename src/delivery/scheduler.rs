//! Moving waiting messages when they are due.
//!
//! The schedule is only an index. Whenever a queue's depth shows that it has missed something, as after a restart, a
//! recovery or a commit of unknown outcome, it is read again from the messages themselves.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    annotations,
    error::MoveError,
    policy,
    schedule::{Schedule, ScheduledMove},
    tally::Tally,
    waiting::waiting_queues,
};
use crate::{
    client::{Access, Browse, CallError, Get, Group, Mark, Placed, Syncpoint},
    model::{name::QueueName, reason::Reason, time::Time},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Reading queues again takes at most one part in this many of the time.
const REST_PER_READING: u32 = 20;
/// For a message that its target refuses for being what it is.
const UNFIT_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Scheduler {
    group: Group,
    tally: Arc<Tally>,
    schedule: Mutex<Schedule>,
    rescheduled: Notify,
}

impl Scheduler {
    pub fn new(group: &Group, tally: &Arc<Tally>) -> Self {
        Self {
            group: group.clone(),
            tally: Arc::clone(tally),
            schedule: Mutex::default(),
            rescheduled: Notify::new(),
        }
    }

    pub fn add(&self, scheduled: ScheduledMove) {
        self.schedule.lock().add(scheduled);
        self.rescheduled.notify_one();
    }

    pub async fn move_due_messages(self: Arc<Self>) {
        let platform = self.group.platform();
        loop {
            let first = self.schedule.lock().first();
            match first {
                Some((at, scheduled)) if at <= platform.now() => self.attempt(scheduled).await,
                later => {
                    let at = later.map_or(Time::NEVER, |(at, _)| at);
                    platform.before(at, self.rescheduled.notified()).await;
                }
            }
        }
    }

    async fn attempt(&self, scheduled: ScheduledMove) {
        let error = match self.make_move(&scheduled).await {
            Ok(()) | Err(MoveError::Gone) => return self.schedule.lock().finish(&scheduled),
            Err(error) => error,
        };
        self.tally
            .note_blocked(&scheduled.waits_on, &scheduled.target, &error);
        let now = self.group.platform().now();
        match error {
            MoveError::Unfit(_) => self.schedule.lock().postpone(scheduled, now + UNFIT_PAUSE),
            _ => self.schedule.lock().pause(&scheduled, now),
        }
    }

    async fn make_move(&self, scheduled: &ScheduledMove) -> Result<(), MoveError> {
        let ScheduledMove {
            waits_on,
            placed,
            target,
            ..
        } = scheduled;
        let mut connection = self.group.connect()?;
        // A refusal by the target is no failure of the message.
        connection.unit().count_back_outs(false);
        let output = connection.open(target, Access::OUTPUT).await?;
        let input = connection.open(waits_on, Access::INPUT_SHARED).await?;
        let message = connection
            .get(&input, Get::placed(Syncpoint::Yes, *placed))
            .await?;
        if policy::would_expose(&self.group, waits_on, target, &message) {
            return Err(MoveError::would_expose());
        }
        connection
            .put(&output, annotations::released(&message), Syncpoint::Yes)
            .await?;
        Ok(connection.commit().await?)
    }

    /// Also gives the tally its turns to report.
    pub async fn find_missed_messages(self: Arc<Self>) {
        loop {
            let began = self.group.now();
            let queues: BTreeSet<_> = self
                .group
                .with_layout(|layout| waiting_queues(layout).cloned().collect());
            for name in &queues {
                if self.disagrees_with(name) {
                    // A queue that cannot be read now is tried again at the next look.
                    let _ = self.read_again(name).await;
                }
            }
            self.tally.report_due();
            let rest = (self.group.now() - began) * REST_PER_READING;
            self.group.sleep(LOOK_EVERY.max(rest)).await;
        }
    }

    /// Too many matter as well: moves of what has gone would hide as many that were missed.
    fn disagrees_with(&self, queue: &QueueName) -> bool {
        let Ok(status) = self.group.queue(queue) else {
            return false;
        };
        let available = status.depth - u64::from(status.uncommitted_puts + status.locked);
        let held = u64::from(status.uncommitted_gets + status.locked);
        let known = self.schedule.lock().known_on(queue) as u64;
        !(available..=available + held).contains(&known)
    }

    async fn read_again(&self, name: &QueueName) -> Result<(), CallError> {
        let mut connection = self.group.connect()?;
        let queue = connection.open(name, Access::BROWSE).await?;
        self.schedule.lock().forget_moves_from(name);
        let mut others = 0;
        let end = loop {
            let message = match connection.browse(&queue, Browse::next()).await {
                Ok(message) => message,
                Err(error) => break error,
            };
            let Some((due, target)) = annotations::awaited_move(&message) else {
                others += 1;
                continue;
            };
            self.group.probe().mark(Mark::WaitingFound);
            self.add(ScheduledMove {
                due,
                waits_on: name.clone(),
                placed: Placed::from(&message),
                target,
            });
        };
        self.schedule.lock().set_others_on(name, others);
        if end.reason() == Reason::NoMessageAvailable {
            Ok(())
        } else {
            Err(end)
        }
    }
}
