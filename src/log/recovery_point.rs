//! What the catalogue holds of a structure beside its definition.

use serde::{Deserialize, Serialize};

use crate::model::{
    id::{Lrsn, StructureId},
    time::Time,
};

/// Where a structure's recovery starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecoveryPoint {
    pub id: StructureId,
    /// The latest backup's replay point or, without one, the structure's creation.
    pub replay_from: Lrsn,
    pub backup: Option<BackupRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BackupRecord {
    /// Its copies carry this, which tells them from those of an abandoned or earlier backup.
    pub id: Lrsn,
    pub member: usize,
    pub messages: u64,
    pub bytes: u64,
    pub finished: Time,
    /// Where its member's log ended before it and after it.
    #[serde(default)]
    pub positions: [u64; 2],
}
