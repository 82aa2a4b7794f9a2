//! The vocabulary that every other module shares: plain data and formulas, with no clock, file or task.

pub(crate) mod attribute;
pub(crate) mod change;
pub(crate) mod conditions;
pub(crate) mod cost;
pub(crate) mod definition;
pub(crate) mod descriptor;
pub(crate) mod id;
pub(crate) mod index;
pub(crate) mod key;
mod keywords;
pub(crate) mod layout;
pub(crate) mod log_buffer;
pub(crate) mod message;
pub(crate) mod name;
#[cfg(test)]
pub(crate) mod plant;
pub(crate) mod profile;
pub(crate) mod reason;
pub(crate) mod retry;
pub(crate) mod space;
pub(crate) mod target;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod units;
pub(crate) mod work;

/// The version of every result's JSON.
pub(crate) const JSON_SCHEMA: u32 = 1;
