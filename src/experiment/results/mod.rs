//! What experiments found. These types are their JSON, and every other format is rendered from them.
//!
//! A name that ends in `_s` is in seconds.

mod campaign;
mod comparison;

pub use self::{campaign::*, comparison::*};

/// The version of the JSON. Fields may be added without changing it.
pub const SCHEMA: u32 = 1;
