//! Leases, delays, retries and poison handling, built on the client API. The engine's behaviour stays MQ's.
//!
//! ```
//! use std::time::Duration;
//! use plexq::{GroupOptions, Layout, Message, StructureDefinition, delivery::Broker};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let layout = Layout::default().with_structure("APP1", StructureDefinition::recoverable(), &["WORK"])?;
//! let broker = Broker::new(&GroupOptions::new(layout).open(&directory).await?);
//! let minute = Duration::from_secs(60);
//!
//! broker.send("WORK", Message::new("job").persistent(true), Duration::from_millis(5)).await?;
//! let first = broker.lease("WORK", minute, minute).await?;
//! broker.reject(first.id, "not yet").await?;
//! let second = broker.lease("WORK", minute, minute).await?;
//! assert_eq!(second.deliveries, 2);
//! broker.acknowledge(second.id).await?;
//! # Ok(()) }
//! ```

mod annotations;
mod courier;
mod lease;
mod notice;
mod retry;
mod send_back;
mod tally;
mod waiting;

use std::{
    fmt,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock};

#[cfg(feature = "server")]
pub(crate) use self::{annotations::shortened, tally::Counts};
pub(crate) use self::{
    annotations::{deliveries_of, is_poisoned, is_waiting},
    notice::is_notice,
    retry::Taken,
    waiting::{has_room_for_move, waiting_queues},
};
use self::{courier::Schedule, lease::Leases, tally::Tally};
pub use self::{
    lease::{Lease, LeaseError, LeaseId},
    send_back::SentBack,
};
use crate::{
    group::Group,
    model::{name::QueueName, reason::Reason},
};

/// Hands out leases, applies each queue's retry policy, and moves waiting messages when they are due. Clones are
/// handles on the same broker.
///
/// Everything that matters is in the group: when the last handle is dropped its leases return, and a later broker
/// finds the messages that were waiting.
#[derive(Clone)]
pub struct Broker(Arc<Owner>);

/// Stops the broker when its users have gone. Its own tasks hold only the [`Shared`] inside.
struct Owner(Arc<Shared>);

struct Shared {
    group: Group,
    leases: Mutex<Leases>,
    lease_shortened: Notify,
    schedule: Mutex<Schedule>,
    rescheduled: Notify,
    tally: Mutex<Tally>,
    is_stopped: AtomicBool,
    stopped: Notify,
    /// Each task holds it for reading.
    tasks: Arc<RwLock<()>>,
}

impl Broker {
    /// Starts a broker on the group's platform.
    pub fn new(group: &Group) -> Self {
        Self::reporting_every(group, Duration::from_secs(1))
    }

    /// A queue's arrivals of poison make at most one event in each `interval`.
    pub(crate) fn reporting_every(group: &Group, interval: Duration) -> Self {
        let shared = Arc::new(Shared {
            group: group.clone(),
            leases: Leases::starting(group.now()).into(),
            lease_shortened: Notify::new(),
            schedule: Mutex::default(),
            rescheduled: Notify::new(),
            tally: Tally::reporting_every(interval).into(),
            is_stopped: AtomicBool::new(false),
            stopped: Notify::new(),
            tasks: Arc::default(),
        });
        shared.spawn(Arc::clone(&shared).end_lapsed_leases());
        shared.spawn(Arc::clone(&shared).carry_due_messages());
        shared.spawn(Arc::clone(&shared).keep_books());
        Self(Arc::new(Owner(shared)))
    }

    /// Once this returns it holds nothing and starts no more moves. One that has reached a log finishes by itself.
    pub(crate) async fn stop(&self) {
        self.shared().stop();
        drop(self.shared().tasks.write().await);
        self.shared().report(true);
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Shared {
    fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.stopped.notify_waiters();
        let leases = std::mem::take(&mut *self.leases.lock());
        drop(leases);
    }

    /// The work is dropped where it stands when the broker stops, which backs out whatever it holds.
    fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        let (shared, Ok(running)) = (Arc::clone(self), Arc::clone(&self.tasks).try_read_owned()) else { return };
        self.group.spawn(async move {
            let stopped = pin!(shared.stopped.notified());
            if !shared.is_stopped.load(SeqCst) {
                tokio::select! {
                    biased;
                    () = stopped => {}
                    () = work => {}
                }
            }
            drop(running);
        });
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Broker").field(&self.shared().group).finish()
    }
}

pub(crate) fn queue_name(name: &str) -> Result<QueueName, Reason> {
    name.parse().map_err(|_| Reason::UnknownObjectName)
}
