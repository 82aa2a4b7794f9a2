//! The tables of a running group. None knows of another.

pub(crate) mod admin;
pub(crate) mod contexts;
pub(crate) mod disk_room;
pub(crate) mod holds;
pub(crate) mod log_queue;
pub(crate) mod members;
pub(crate) mod objects;
pub(crate) mod outage;
pub(crate) mod sequence;
pub(crate) mod sessions;
pub(crate) mod statistics;
pub(crate) mod structures;
pub(crate) mod units;
