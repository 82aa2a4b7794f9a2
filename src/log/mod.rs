//! What is on disk: the catalogue, and each member's log of checksummed records. `docs/format.md` is its manual.

pub(crate) mod active;
pub(crate) mod catalogue;
pub(crate) mod cipher;
mod document;
pub(crate) mod error;
mod frame;
pub(crate) mod member_log;
pub(crate) mod record;
pub(crate) mod segment;
mod spare;
pub(crate) mod store;
mod tail;
