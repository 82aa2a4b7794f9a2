//! Which members can use which structures. The engine works that out, and the forecast follows it.

use super::{index::IndexSet, reason::Reason};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Conditions {
    pub active: IndexSet,
    /// The active members that reach the admin structure.
    pub linked: IndexSet,
    pub is_admin_duplexed: bool,
    /// In order of name.
    pub structures: Vec<StructureCondition>,
    /// By facility: the memory that the application structures share.
    pub memory: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StructureCondition {
    /// It changes whenever the structure loses its messages.
    pub epoch: u64,
    pub is_failed: bool,
    /// Calls wait, while it or the admin structure is being rebuilt.
    pub is_paused: bool,
    pub is_duplexed: bool,
    pub reachable_by: IndexSet,
    pub facilities: IndexSet,
    pub failed_data_sets: IndexSet,
}

/// What becomes of an application's calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Open,
    Paused,
    Refused(Reason),
}

impl Conditions {
    /// An application stays on its member while that runs, and then goes home or to the next that can work. It takes
    /// `avoided` only if there is no other.
    pub fn member_for(
        &self,
        home: usize,
        current: Option<usize>,
        avoided: Option<usize>,
    ) -> Option<usize> {
        let kept = current
            .into_iter()
            .chain([home])
            .find(|&member| self.active.contains(member));
        let choices = if self.linked.is_empty() {
            self.active
        } else {
            self.linked
        };
        kept.or_else(|| {
            choices
                .iter()
                .min_by_key(|&member| (Some(member) == avoided, member <= home))
        })
    }

    pub fn access(&self, member: Option<usize>, structure: usize) -> Access {
        let structure = &self.structures[structure];
        match member {
            None => Access::Refused(Reason::QueueManagerNotAvailable),
            Some(_) if structure.is_paused => Access::Paused,
            Some(member) if !structure.reachable_by.contains(member) => {
                Access::Refused(Reason::FacilityNotAvailable)
            }
            Some(_) if structure.is_failed => Access::Refused(Reason::StructureFailed),
            Some(_) => Access::Open,
        }
    }

    /// For the member that is best placed.
    pub fn best_access(&self, structure: usize) -> Access {
        let reaching = self.structures[structure].reachable_by.iter().next();
        self.access(reaching.or(self.active.iter().next()), structure)
    }

    pub fn is_open(&self, structure: usize) -> bool {
        self.best_access(structure) == Access::Open
    }
}
