//! What operators, failures and the group's own tasks do to it.
//!
//! None of them works out its consequences. The tables note that they have changed, and [`reconcile`] runs before the
//! lock is released.

pub(crate) mod backup;
pub(crate) mod bulk;
pub(crate) mod definitions;
pub(crate) mod failure;
pub(crate) mod forcing;
pub(crate) mod fullness;
pub(crate) mod holding;
pub(crate) mod opening;
pub(crate) mod page_sets;
pub(crate) mod peer_recovery;
mod placement;
pub(crate) mod quiesce;
pub(crate) mod reconcile;
pub(crate) mod recovery;
pub(crate) mod self_check;
pub(crate) mod statistics;
