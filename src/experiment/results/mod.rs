//! What experiments found. These types are their JSON, and every other format is rendered from them.
//!
//! A name that ends in `_s` is in seconds.

mod campaign;
mod comparison;
mod inputs;
mod shard;
mod sweep;

pub use self::{campaign::*, comparison::*, inputs::*, shard::*, sweep::*};

/// The version of the JSON. Fields may be added without changing it.
pub const SCHEMA: u32 = crate::model::JSON_SCHEMA;
