//! An emulator of IBM MQ for z/OS shared queues, for recovery benchmarks, capacity planning and tests under faults.
//!
//! Queue managers in a group share queues, whose messages live in coupling-facility structures. When a recoverable
//! structure fails, it is rebuilt from a backup and the queue managers' logs. plexq runs such a group inside your
//! process, either on real files or in a repeatable simulation.
//!
//! # Example
//!
//! This program puts two messages and fails their structure. Only the persistent one comes back. Add plexq to your crate
//! with `cargo add --path` or `cargo add --git`, and add `tokio` and `tempfile` too.
//!
//! ```
//! use plexq::{Access, GroupOptions, Layout, Message, StructureDefinition, Syncpoint, Target};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let directory = tempfile::tempdir()?;
//!     let layout = Layout::default().with_structure("APP1", StructureDefinition::recoverable(), &["PAY.IN"])?;
//!     let group = GroupOptions::new(layout).open(&directory).await?;
//!
//!     let mut connection = group.connect()?;
//!     let queue = connection.open("PAY.IN", Access::OUTPUT).await?;
//!     connection.put(&queue, Message::new("kept").persistent(true), Syncpoint::Yes).await?;
//!     connection.put(&queue, Message::new("lost").persistent(false), Syncpoint::Yes).await?;
//!     connection.commit().await?;
//!
//!     group.fail(&Target::Structures).await?;
//!     group.recoveries_finished().await;
//!
//!     let queue = connection.open("PAY.IN", Access::INPUT).await?;
//!     assert_eq!(connection.get(&queue, Syncpoint::No).await?.body(), "kept");
//!     assert_eq!(connection.get(&queue, Syncpoint::No).await.unwrap_err().reason().code(), 2033);
//!     Ok(())
//! }
//! ```
//!
//! # Where to start
//!
//! - Describe structures and queues in a [`Layout`]. Give it to [`GroupOptions`], which opens a [`Group`] in a
//!   directory or in a [`Simulation`].
//! - Put and get a [`Message`] through a [`Connection`]. A failed call gives MQ's [`Reason`] code.
//! - Break a [`Target`] with [`Group::fail`], or use [`faults`] to inject a fault at a chosen call.
//! - Test your own async code in virtual time with [`testing`]. Its strategies for proptest need the feature `testing`.
//! - Run MQSC commands with [`admin`], and add leases and retries with [`delivery`].
//! - Compare layouts with [`experiment`], review and size a site's definitions with [`plan`], and print the results
//!   with [`report`].
//!
//! The default feature `server` adds the modules `server`, which serves a group over the MQI, HTTP and STOMP, and
//! `torture`, which runs a real program with each fault at each of its calls. With `default-features = false` the
//! library leaves out the web stack and the command line.
//!
//! The repository's `docs/concepts.md` explains MQ's terms.

// The engine has no features, so some of what it offers the crate goes unused without the server.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]
#![forbid(unsafe_code)]

pub mod admin;
mod client;
pub mod delivery;
pub mod experiment;
mod facility;
pub mod faults;
mod forecast;
mod formats;
mod log;
mod model;
mod mqi;
pub mod plan;
mod platform;
mod qmgr;
pub mod report;
mod runtime;
mod scenario;
#[cfg(feature = "server")]
pub mod server;
pub mod testing;
#[cfg(feature = "server")]
pub mod torture;

pub use client::{
    Access, AdminError, Backup, BackupRequest, Browse, CallError, CommitError, Connection, Event,
    EventKind, Events, Get, Group, GroupOptions, InDoubt, LogWrites, MemberStatus, OpenError,
    Queue, QueueStatus, Recovery, Resolution, StructureState, StructureStatus, Syncpoint,
};
pub use formats::{
    diagnostic::{Diagnostic as InputFault, InputError},
    file::{Encoding, EncodingError},
};
pub use log::{
    error::StorageError,
    salvage::{MissingMessages, Salvage, SalvageError, SalvagedMessage, Unreadable, salvage},
};
pub use model::{
    definition::{
        AdminDefinition, AliasDefinition, AttributeError, ConnectivityLoss, DefinitionType,
        Delivery, Disposition, Duplex, FacilityDefinition, IndexType, InputSharing,
        ManagerDefinition, Offload, PropertyControl, QueueDefinition, QueueUsage, RemoteDefinition,
        StructureDefinition,
    },
    descriptor::{Descriptor, Padded},
    id::{Id, IdError},
    key::Key,
    layout::{Layout, LayoutError},
    message::{Message, Property, Received},
    name::{FacilityName, GroupName, MemberName, NameError, QueueName, StructureName},
    profile::Profile,
    reason::Reason,
    retry::RetryPolicy,
    target::{Target, TargetError},
    work::Requests,
};
pub use platform::{
    sim::{Hang, Simulation},
    task::Task,
};
