//! Planning: from the files that a site already has to a review, a scenario, sizes, a backup interval and a layout.

mod advise;
mod backup;
mod calibrate;
mod check;
mod error;
mod import;
mod rehearsal;
mod runs;
mod size;
mod sources;
#[cfg(test)]
mod tests;

pub use self::{
    advise::{Advice, AdviceQuestion, Assessment, FlowAssessment, Move, MoveError, Step, advise},
    backup::{ApplicationOutage, BackupPlan, BackupQuestion, LayoutBackups, plan_backups},
    calibrate::{Observations, calibrate},
    check::{CheckOptions, Named, Review, check, check_with},
    error::PlanError,
    import::{ClockTime, ClockTimeError, ImportError, ImportOptions, Imported, Period, import},
    rehearsal::Rehearsal,
    size::{
        LayoutSizing, Messages, OutageQuestion, QueueSizing, Refusal, Sizing, StructureSizing,
        size_admin, size_for_outage,
    },
    sources::Sources,
};
pub use crate::{
    formats::{
        cfrm::PolicyChange,
        finding::{Finding, Severity},
        smf::{DateOrder, DateOrderError},
    },
    model::units::parse_size,
};
