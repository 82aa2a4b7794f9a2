//! A log's manifest, which says which segments exist and how long each is.

use serde::{Deserialize, Serialize};

use super::document::Document;
use crate::model::id::Lrsn;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub salt: u64,
    pub segments_made: u64,
    pub sealed: Vec<Sealed>,
    /// The length of segment `segments_made` if it is still being written. It has that length from the start, as a
    /// hole, so that a file cut short is never taken for a short log.
    pub active_capacity: Option<u32>,
    /// The catalogue was at least this new when the manifest was written.
    #[serde(default)]
    pub catalogue_generation: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sealed {
    pub number: u64,
    pub length: u32,
    pub last_lrsn: Lrsn,
}

impl Manifest {
    pub fn active(&self) -> Option<u64> {
        self.active_capacity.map(|_| self.segments_made)
    }

    pub fn sealed_at(&self, (length, last_lrsn): (u32, Lrsn)) -> Self {
        let mut manifest = self.clone();
        if manifest.active_capacity.take().is_some() && length > 0 {
            manifest.sealed.push(Sealed {
                number: self.segments_made,
                length,
                last_lrsn,
            });
        }
        manifest
    }
}

/// A manifest is always written whole.
#[derive(Deserialize)]
pub(super) enum NoAmendment {}

impl Document for Manifest {
    type Amendment = NoAmendment;

    fn amend(&mut self, amendment: &NoAmendment) {
        match *amendment {}
    }
}
