//! Which facilities hold a structure.

use crate::model::index::{FacilityIndex, IndexSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    Unplaced,
    /// No facility can take it, and that has been announced.
    Refused,
    Simplex(FacilityIndex),
    Duplexed {
        primary: FacilityIndex,
        secondary: FacilityIndex,
    },
    /// It is being copied, and needs both facilities until that is done.
    Moving {
        from: FacilityIndex,
        to: FacilityIndex,
    },
}

impl Placement {
    /// Where members send their requests.
    pub fn primary(self) -> Option<FacilityIndex> {
        match self {
            Self::Unplaced | Self::Refused => None,
            Self::Simplex(primary) | Self::Duplexed { primary, .. } => Some(primary),
            Self::Moving { to, .. } => Some(to),
        }
    }

    pub fn secondary(self) -> Option<FacilityIndex> {
        match self {
            Self::Duplexed { secondary, .. } => Some(secondary),
            _ => None,
        }
    }

    #[inline]
    pub fn is_duplexed(self) -> bool {
        matches!(self, Self::Duplexed { .. })
    }

    /// The primary, then any secondary.
    pub fn copies(self) -> impl Iterator<Item = FacilityIndex> {
        self.primary().into_iter().chain(self.secondary())
    }

    /// The facilities whose memory it takes.
    pub fn occupied(self) -> IndexSet<FacilityIndex> {
        match self {
            Self::Moving { from, to } => [from, to].into_iter().collect(),
            _ => self.copies().collect(),
        }
    }

    /// Once any move has ended.
    pub fn arrived(self) -> Self {
        match self {
            Self::Moving { to, .. } => Self::Simplex(to),
            _ => self,
        }
    }
}
