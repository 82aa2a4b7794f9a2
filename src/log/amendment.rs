//! A change to the catalogue. It holds only what differs, so writing it takes no longer as the catalogue grows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{forced::ForcedEnd, recovery_point::RecoveryPoint};
use crate::model::{
    definition::{
        AliasDefinition, ManagerDefinition, QueueDefinition, RemoteDefinition, StructureDefinition,
    },
    id::{Lrsn, QueueId},
    name::{MemberName, QueueName, StructureName},
};

/// In each table, `None` deletes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Amendment {
    pub structures: Changes<StructureName, StructureDefinition>,
    pub queues: Changes<QueueName, QueueDefinition>,
    pub aliases: Changes<QueueName, AliasDefinition>,
    #[serde(default)]
    pub models: Changes<QueueName, QueueDefinition>,
    #[serde(default)]
    pub remotes: Changes<QueueName, RemoteDefinition>,
    #[serde(default)]
    pub page_sets: Changes<MemberName, RecoveryPoint>,
    pub qmgr: Option<ManagerDefinition>,
    pub recovery_points: Changes<StructureName, RecoveryPoint>,
    pub queue_ids: Changes<QueueName, QueueId>,
    pub floor: Lrsn,
    pub(super) ids_issued: u32,
    pub(super) key_proof: Option<String>,
    pub(super) manifest_generations: Vec<u64>,
    #[serde(default)]
    pub(super) forced_ends: Vec<ForcedEnd>,
}

pub(super) type Changes<N, V> = BTreeMap<N, Option<V>>;

impl Amendment {
    pub fn changes_definitions(&self) -> bool {
        !(self.structures.is_empty()
            && self.queues.is_empty()
            && self.aliases.is_empty()
            && self.models.is_empty()
            && self.remotes.is_empty()
            && self.qmgr.is_none())
    }
}

pub(super) fn changes_between<N, V>(
    before: &BTreeMap<N, V>,
    after: &BTreeMap<N, V>,
) -> Changes<N, V>
where
    N: Ord + Clone,
    V: PartialEq + Clone,
{
    let names = before.keys().chain(after.keys());
    let changed = names.filter(|name| before.get(name) != after.get(name));
    changed
        .map(|name| (name.clone(), after.get(name).cloned()))
        .collect()
}

pub(super) fn apply<N: Ord + Clone, V: Clone>(table: &mut BTreeMap<N, V>, changes: &Changes<N, V>) {
    for (name, value) in changes {
        match value {
            Some(value) => table.insert(name.clone(), value.clone()),
            None => table.remove(name),
        };
    }
}
