//! The catalogue: definitions, backups and the log floor. It stands in for what z/OS keeps in Db2.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{cipher::Cipher, error::StorageError};
use crate::model::{
    id::{Lrsn, QueueId, StructureId},
    layout::Layout,
    name::{GroupName, MemberName, QueueName, StructureName},
    time::Time,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    pub group: GroupName,
    pub members: Vec<MemberName>,
    /// Goes into every checksum, so that another directory's bytes never validate here.
    pub salt: u64,
    /// How often the directory has been opened. It leads every LRSN.
    pub openings: u32,
    /// No recovery needs a record below this, in any log.
    pub floor: Lrsn,
    pub layout: Layout,
    pub structures: BTreeMap<StructureName, Lineage>,
    pub queues: BTreeMap<QueueName, QueueId>,
    ids_issued: u32,
    /// While any structure is encrypted: what tells the right key from a wrong one.
    pub(super) key_proof: Option<String>,
    /// By member: its manifest was at least this new when the catalogue was written.
    #[serde(default)]
    pub(super) manifest_generations: Vec<u64>,
    /// The layout that its user last stated for it. Commands may have changed `layout` since.
    #[serde(default)]
    pub stated: Option<Arc<Layout>>,
}

/// Where a structure's recovery starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub id: StructureId,
    /// The latest backup's replay point or, without one, the structure's creation.
    pub replay_from: Lrsn,
    pub backup: Option<BackupRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BackupRecord {
    /// Its copies carry this, which tells them from those of an abandoned or earlier backup.
    pub id: Lrsn,
    pub member: usize,
    pub messages: u64,
    pub bytes: u64,
    pub finished: Time,
}

impl Catalogue {
    pub fn new(group: GroupName, members: Vec<MemberName>, layout: Layout, salt: u64) -> Self {
        let (structures, queues, floor) = (BTreeMap::new(), BTreeMap::new(), Lrsn::default());
        let mut catalogue = Self {
            group,
            members,
            salt,
            openings: 0,
            floor,
            stated: Some(Arc::new(layout.clone())),
            layout,
            structures,
            queues,
            ids_issued: 0,
            key_proof: None,
            manifest_generations: Vec::new(),
        };
        catalogue.match_layout(Lrsn::first_of(1));
        catalogue
    }

    pub(super) fn salt_of_log(&self, member: usize) -> u64 {
        self.salt.wrapping_add(member as u64)
    }

    pub(super) fn manifest_generation(&self, member: usize) -> u64 {
        self.manifest_generations.get(member).copied().unwrap_or(0)
    }

    /// No record of this catalogue's time names a structure or a queue by a higher id.
    pub fn ids_issued(&self) -> u32 {
        self.ids_issued
    }

    /// Checks the key if the layout needs one, and binds it if the layout has just come to.
    pub(super) fn match_key(&mut self, cipher: Option<&Cipher>, directory: &Path) -> Result<(), StorageError> {
        let path = directory.to_owned();
        self.key_proof = match (cipher, self.key_proof.take()) {
            _ if !self.layout.needs_key() => None,
            (None, _) => return Err(StorageError::MissingKey { path }),
            (Some(cipher), Some(proof)) if !cipher.accepts(&proof) => return Err(StorageError::WrongKey { path }),
            (Some(cipher), proof) => proof.or_else(|| Some(cipher.proof())),
        };
        Ok(())
    }

    /// Gives ids to what the layout has gained, and forgets those of what it has lost.
    ///
    /// So taking a name out of `structures` or `queues` beforehand renews its id.
    pub fn match_layout(&mut self, now: Lrsn) {
        let Self { layout, structures, queues, ids_issued, .. } = self;
        let mut issue = || {
            *ids_issued += 1;
            *ids_issued
        };
        structures.retain(|name, _| layout.structures.contains_key(name));
        queues.retain(|name, _| layout.queues.contains_key(name));
        for name in layout.structures.keys() {
            let fresh = || Lineage { id: StructureId(issue()), replay_from: now, backup: None };
            structures.entry(name.clone()).or_insert_with(fresh);
        }
        for name in layout.queues.keys() {
            queues.entry(name.clone()).or_insert_with(|| QueueId(issue()));
        }
    }

    /// Raises the floor as far as the recoverable structures and the oldest unit not yet applied allow.
    pub fn raise_floor(&mut self, oldest_unapplied: Lrsn) {
        let recoverable = self.structures.iter().filter(|(name, _)| self.layout.structures[*name].recover);
        let needed = recoverable.map(|(_, lineage)| lineage.replay_from).fold(oldest_unapplied, Lrsn::min);
        self.floor = self.floor.max(needed);
    }
}
