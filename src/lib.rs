//! An emulator of IBM MQ for z/OS shared queues.

// The engine has no features, so some of what it offers the crate goes unused without the server.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

pub mod admin;
mod client;
pub mod delivery;
pub mod experiment;
mod facility;
mod forecast;
mod formats;
mod log;
mod model;
pub mod plan;
mod platform;
mod qmgr;
pub mod report;
mod runtime;
mod scenario;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "testing")]
pub mod testing;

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
        AdminDefinition, AliasDefinition, AttributeError, ConnectivityLoss, Delivery, Disposition,
        Duplex, FacilityDefinition, IndexType, InputSharing, ManagerDefinition, Offload,
        QueueDefinition, QueueUsage, StructureDefinition,
    },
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

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
