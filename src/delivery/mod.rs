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
mod broker;
mod error;
mod leases;
mod moves;
mod notice;
mod policy;
mod retry;
mod schedule;
mod scheduler;
mod send_back;
mod tally;
mod tasks;
mod waiting;

pub(crate) use self::{
    annotations::{HISTORY, deliveries_of, is_poisoned, is_waiting, shortened},
    moves::Taken,
    notice::is_notice,
    tally::Counts,
    waiting::{has_room_for_move, queue_name, waiting_queues},
};
pub use self::{
    broker::Broker,
    leases::{Lease, LeaseError, LeaseId},
    send_back::SentBack,
};
