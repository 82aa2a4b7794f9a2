//! What applications ask of a queue manager, a file for each call. Each acts once, and meters its work.

pub(crate) mod connect;
pub(crate) mod dynamic;
pub(crate) mod expiry;
pub(crate) mod get;
pub(crate) mod lists;
pub(crate) mod log;
pub(crate) mod open;
mod own_puts;
pub(crate) mod pause;
pub(crate) mod put;
pub(crate) mod resolve;
pub(crate) mod room;
pub(crate) mod syncpoint;
pub(crate) mod two_phase;
pub(crate) mod wait;

use crate::model::index::{ContextIndex, HandleIndex, SessionIndex};

/// Who makes a put or a get: on which connection, through which handle and in which context.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller {
    pub session: SessionIndex,
    pub handle: HandleIndex,
    pub context: ContextIndex,
}
