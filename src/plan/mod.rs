//! Planning: from the files that a site already has to a review, a scenario, sizes, a backup interval and a layout.

mod advise;
mod backup;
mod calibrate;
mod check;
mod error;
mod import;
mod runs;
mod size;
mod sources;
#[cfg(test)]
mod tests;

pub use self::{
    advise::{Advice, AdviceQuestion, Assessment, FlowAssessment, Step, advise},
    backup::{BackupPlan, BackupQuestion, LayoutBackups, plan_backups},
    calibrate::{Observations, calibrate},
    check::{Named, Review, check},
    error::PlanError,
    import::{ClockTime, ClockTimeError, ImportError, ImportOptions, Imported, Period, import},
    size::{
        LayoutSizing, Messages, OutageQuestion, QueueSizing, Refusal, Sizing, StructureSizing,
        size_admin, size_for_outage,
    },
    sources::Sources,
};
pub use crate::{
    formats::{
        finding::{Finding, Severity},
        smf::{DateOrder, DateOrderError},
    },
    model::units::parse_size,
};
