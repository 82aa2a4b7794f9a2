//! From the files that a site already has to a review and a scenario.

mod check;
mod import;
mod sources;

pub use self::{
    check::{Named, Review, check},
    import::{ImportError, ImportOptions, Imported, Period, import},
    sources::Sources,
};
pub use crate::formats::{
    finding::{Finding, Severity},
    smf::{DateOrder, DateOrderError},
};
