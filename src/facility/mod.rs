//! The coupling facility: list structures behind the commands that queue managers send to them.
//!
//! All of it is synchronous. It knows no clock, file, task, session, log, MQ name or reason code.

mod commands;
mod entry;
mod error;
mod index;
mod list;
mod list_header;
mod monitor;
mod placement;
mod space;
mod structure;
mod sysplex;
mod unsorted;

pub(crate) use self::{
    commands::{EntryRef, Facility, ListKey, MultipleEntry, Port, Select, StructureKey},
    entry::{Content, Entry, Hold, LOGGED_LONG_AGO, NEVER_LOGGED, NOT_LOGGED_YET, Slot},
    error::FacilityError,
    list::{CursorKey, Found, List},
    monitor::Interest,
    placement::Placement,
    space::{SAMPLE_EVERY, Space, Usage},
    sysplex::Sysplex,
    unsorted::UnsortedEntries,
};
