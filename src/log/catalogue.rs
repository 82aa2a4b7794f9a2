//! The catalogue: definitions, backups and the log floor. It stands in for what z/OS keeps in Db2.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    amendment::{self, Amendment, changes_between},
    cipher::Cipher,
    document::Document,
    error::StorageError,
    forced::ForcedEnd,
    recovery_point::RecoveryPoint,
};
use crate::model::{
    id::{Lrsn, QueueId, StructureId},
    layout::Layout,
    name::{GroupName, MemberName, QueueName, StructureName},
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
    pub structures: BTreeMap<StructureName, RecoveryPoint>,
    /// Only the members that may have logged a message on a private queue have one.
    #[serde(default)]
    pub page_sets: BTreeMap<MemberName, RecoveryPoint>,
    pub queues: BTreeMap<QueueName, QueueId>,
    ids_issued: u32,
    /// While any structure is encrypted: what tells the right key from a wrong one.
    pub(super) key_proof: Option<String>,
    /// By member: its manifest was at least this new when the catalogue was written.
    #[serde(default)]
    pub(super) manifest_generations: Vec<u64>,
    /// Each log had been forced at least this far when the catalogue was written.
    #[serde(default)]
    pub(super) forced_ends: Vec<ForcedEnd>,
    /// Records below this may be of format 1, which leaves an encrypted structure's ids in the clear.
    #[serde(default)]
    pub clear_ids_before: Lrsn,
    /// The layout that its user last stated for it. Commands may have changed `layout` since.
    #[serde(default)]
    pub stated: Option<Arc<Layout>>,
}

impl Document for Catalogue {
    type Amendment = Amendment;

    fn amend(&mut self, amendment: &Amendment) {
        Catalogue::amend(self, amendment);
    }
}

impl Catalogue {
    pub fn new(group: GroupName, members: Vec<MemberName>, layout: Layout, salt: u64) -> Self {
        let structures = BTreeMap::new();
        let queues = BTreeMap::new();
        let floor = Lrsn::default();
        let mut catalogue = Self {
            group,
            members,
            salt,
            openings: 0,
            floor,
            stated: Some(Arc::new(layout.clone())),
            layout,
            structures,
            page_sets: BTreeMap::new(),
            queues,
            ids_issued: 0,
            key_proof: None,
            manifest_generations: Vec::new(),
            forced_ends: Vec::new(),
            clear_ids_before: Lrsn::default(),
        };
        catalogue.match_layout(Lrsn::first_of(1));
        catalogue
    }

    /// A copy that has, of the queues and aliases, only those of these names. It can be edited like the whole.
    pub fn excerpt(&self, names: &[QueueName]) -> Self {
        let ids = names
            .iter()
            .filter_map(|name| Some((name.clone(), *self.queues.get(name)?)));
        Self {
            group: self.group.clone(),
            members: self.members.clone(),
            layout: self.layout.excerpt(names),
            structures: self.structures.clone(),
            page_sets: self.page_sets.clone(),
            queues: ids.collect(),
            key_proof: self.key_proof.clone(),
            manifest_generations: Vec::new(),
            forced_ends: Vec::new(),
            clear_ids_before: Lrsn::default(),
            stated: None,
            ..*self
        }
    }

    /// What turns this into `edited`.
    pub fn amendment_to(&self, edited: &Self) -> Amendment {
        let qmgr = &edited.layout.qmgr;
        Amendment {
            structures: changes_between(&self.layout.structures, &edited.layout.structures),
            queues: changes_between(&self.layout.queues, &edited.layout.queues),
            aliases: changes_between(&self.layout.aliases, &edited.layout.aliases),
            models: changes_between(&self.layout.models, &edited.layout.models),
            remotes: changes_between(&self.layout.remotes, &edited.layout.remotes),
            page_sets: changes_between(&self.page_sets, &edited.page_sets),
            qmgr: (*qmgr != self.layout.qmgr).then(|| qmgr.clone()),
            recovery_points: changes_between(&self.structures, &edited.structures),
            queue_ids: changes_between(&self.queues, &edited.queues),
            floor: edited.floor,
            ids_issued: edited.ids_issued,
            key_proof: edited.key_proof.clone(),
            manifest_generations: edited.manifest_generations.clone(),
            forced_ends: Vec::new(),
        }
    }

    pub fn amend(&mut self, amendment: &Amendment) {
        amendment::apply(&mut self.layout.structures, &amendment.structures);
        amendment::apply(&mut self.layout.queues, &amendment.queues);
        amendment::apply(&mut self.layout.aliases, &amendment.aliases);
        amendment::apply(&mut self.layout.models, &amendment.models);
        amendment::apply(&mut self.layout.remotes, &amendment.remotes);
        amendment::apply(&mut self.page_sets, &amendment.page_sets);
        amendment::apply(&mut self.structures, &amendment.recovery_points);
        amendment::apply(&mut self.queues, &amendment.queue_ids);
        if let Some(qmgr) = &amendment.qmgr {
            self.layout.qmgr.clone_from(qmgr);
        }
        self.floor = amendment.floor;
        self.ids_issued = amendment.ids_issued;
        self.key_proof.clone_from(&amendment.key_proof);
        self.manifest_generations
            .clone_from(&amendment.manifest_generations);
        self.forced_ends.clone_from(&amendment.forced_ends);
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
    pub(super) fn match_key(
        &mut self,
        cipher: Option<&Cipher>,
        directory: &Path,
    ) -> Result<(), StorageError> {
        let path = directory.to_owned();
        self.key_proof = match (cipher, self.key_proof.take()) {
            _ if !self.layout.needs_key() => None,
            (None, _) => return Err(StorageError::MissingKey { path }),
            (Some(cipher), Some(proof)) if !cipher.accepts(&proof) => {
                return Err(StorageError::WrongKey { path });
            }
            (Some(cipher), proof) => proof.or_else(|| Some(cipher.proof())),
        };
        Ok(())
    }

    /// Gives ids to what the layout has gained, and forgets those of what it has lost.
    ///
    /// So taking a name out of `structures` or `queues` beforehand renews its id. Ids are never reused and replay
    /// ignores dead ones, which lets one write of the catalogue commit a deletion, a CLEAR or a purge.
    pub fn match_layout(&mut self, now: Lrsn) {
        let Self {
            layout,
            structures,
            queues,
            ids_issued,
            ..
        } = self;
        let mut issue = || {
            *ids_issued += 1;
            *ids_issued
        };
        structures.retain(|name, _| layout.structures.contains_key(name));
        queues.retain(|name, _| layout.queues.contains_key(name));
        for name in layout.structures.keys() {
            let fresh = || RecoveryPoint {
                id: StructureId(issue()),
                replay_from: now,
                backup: None,
            };
            structures.entry(name.clone()).or_insert_with(fresh);
        }
        for name in layout.queues.keys() {
            queues
                .entry(name.clone())
                .or_insert_with(|| QueueId(issue()));
        }
    }

    /// Lets a member log messages on its private queues from `now` on, unless it may already.
    pub fn add_page_set(&mut self, member: &MemberName, now: Lrsn) {
        if self.page_sets.contains_key(member) {
            return;
        }
        self.ids_issued += 1;
        let point = RecoveryPoint {
            id: StructureId(self.ids_issued),
            replay_from: now,
            backup: None,
        };
        self.page_sets.insert(member.clone(), point);
    }

    /// Raises the floor as far as the recoverable structures, the page sets and the oldest unit not yet applied allow.
    ///
    /// There is one for the whole group, since reclaiming log by log could let a prepare outlive its resolution.
    pub fn raise_floor(&mut self, oldest_unapplied: Lrsn) {
        let recoverable = self
            .structures
            .iter()
            .filter(|(name, _)| self.layout.structures[*name].recover);
        let needed = recoverable
            .map(|(_, point)| point)
            .chain(self.page_sets.values())
            .map(|point| point.replay_from)
            .fold(oldest_unapplied, Lrsn::min);
        self.floor = self.floor.max(needed);
    }
}
