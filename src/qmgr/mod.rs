//! The queue managers' rules. All of it is synchronous: a step takes the time as given, changes the tables, sends
//! commands to the facility, and leaves [`Effects`] for the runtime to carry out.
//!
//! Each of the `tables` is alone in knowing its own fields. The `calls` of applications and the `operations` of
//! operators and failures are functions over several of them.

pub(crate) mod calls;
mod effects;
mod error;
mod event;
mod marks;
pub(crate) mod operations;
mod request;
mod results;
mod state;
mod stored;
pub(crate) mod tables;
pub(crate) mod text;

pub(crate) use self::{
    effects::{Job, RecoveryAttempt},
    marks::Mark,
    request::{Limit, Placed, Request},
    state::State,
    stored::{Stored, received},
};
pub use self::{
    error::{AdminError, CallError, CommitError, OpenError},
    event::{Event, EventKind},
    request::{Access, Browse, Get, Resolution, Syncpoint},
    results::{Backup, Recovery, StructureState},
};
