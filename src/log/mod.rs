//! What is on disk: the catalogue, and each member's log of checksummed records. `docs/format.md` is its manual.

pub(crate) mod active;
pub(crate) mod amendment;
pub(crate) mod catalogue;
pub(crate) mod cipher;
pub(crate) mod document;
pub(crate) mod error;
mod forced;
mod frame;
mod headers;
pub(crate) mod ids;
mod manifest;
pub(crate) mod member_log;
mod names;
pub(crate) mod record;
pub(crate) mod recovery_point;
pub(crate) mod salvage;
pub(crate) mod segment;
mod spare;
pub(crate) mod store;
pub(crate) mod tail;
mod take;
