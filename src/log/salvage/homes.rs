//! Which queue of the new directory a record belongs to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    log::{
        catalogue::Catalogue,
        record::{Address, Put},
        recovery_point::RecoveryPoint,
    },
    model::{
        definition::StructureDefinition,
        id::{Lrsn, QueueId, StructureId},
        layout::{Layout, LayoutError},
        name::{MemberName, QueueName, StructureName},
    },
};

/// The old catalogue's queues, and new ones for ids that it never issued.
pub(super) struct Homes {
    known: FxHashMap<(StructureId, QueueId), Home>,
    ids_issued: u32,
    catalogue: Catalogue,
    /// The new queues' structures, by their ids in the old logs.
    foster_structures: BTreeMap<StructureId, StructureName>,
}

#[derive(Clone)]
pub(super) struct Home {
    pub queue: QueueName,
    /// Its structure or page set, as a report names it.
    pub holder: String,
    /// Its recovery point in the old directory.
    pub point: RecoveryPoint,
    pub is_encrypted: bool,
    /// The ids that it has in the new directory.
    structure_id: StructureId,
    queue_id: QueueId,
}

impl Homes {
    /// `salt` is the new directory's.
    pub fn new(old: &Catalogue, salt: u64) -> Self {
        let mut catalogue = Catalogue::new(
            old.group.clone(),
            old.members.clone(),
            old.layout.clone(),
            salt,
        );
        catalogue.stated.clone_from(&old.stated);
        let mut known = FxHashMap::default();
        for (queue, &id) in &old.queues {
            if let Some((structure, _)) = old.layout.structure_of(queue)
                && let Some(point) = old.structures.get(structure)
            {
                known.insert(
                    (point.id, id),
                    Home::in_catalogue(&catalogue, queue, structure, point.clone()),
                );
            }
        }
        for (member, point) in &old.page_sets {
            catalogue.add_page_set(member, Lrsn::first_of(1));
            for (queue, definition) in &old.layout.queues {
                if definition.is_private_on(member) {
                    let home = Home::in_page_set(&catalogue, queue, member, point.clone());
                    known.insert((point.id, old.queues[queue]), home);
                }
            }
        }
        Self {
            known,
            ids_issued: old.ids_issued(),
            catalogue,
            foster_structures: BTreeMap::new(),
        }
    }

    pub fn find(&self, address: Address) -> Option<&Home> {
        self.known.get(&(address.structure, address.queue))
    }

    /// `None` if the put's queue was cleared or deleted, or its structure purged.
    pub fn find_or_define(&mut self, put: &Put) -> Result<Option<&Home>, LayoutError> {
        let Address {
            structure, queue, ..
        } = put.address;
        let is_newer = structure.0.max(queue.0) > self.ids_issued;
        if is_newer && self.find(put.address).is_none() {
            let home = self.define(put)?;
            self.known.insert((structure, queue), home);
        }
        Ok(self.find(put.address))
    }

    pub fn has_foster_queues(&self) -> bool {
        !self.foster_structures.is_empty()
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    fn define(&mut self, put: &Put) -> Result<Home, LayoutError> {
        let Address {
            structure: structure_id,
            queue: queue_id,
            ..
        } = put.address;
        let layout = &self.catalogue.layout;
        let structure = match self.foster_structures.get(&structure_id) {
            Some(name) => name.clone(),
            None => {
                first_unused("SALVAGED", |name| layout.structures.contains_key(name)).parse()?
            }
        };
        let stem = format!("SALVAGED.Q{}.", queue_id.0);
        let queue = first_unused(&stem, |name| layout.kind_of(name).is_some());
        let definition = StructureDefinition {
            encrypt: put.sealed,
            ..StructureDefinition::recoverable()
        };
        let layout = Layout::with_structure(layout.clone(), &structure, definition, &[&queue])?;
        layout.check_limits()?;
        self.catalogue.layout = layout;
        self.catalogue.match_layout(Lrsn::first_of(1));
        self.foster_structures
            .insert(structure_id, structure.clone());
        let point = RecoveryPoint {
            id: structure_id,
            replay_from: Lrsn::default(),
            backup: None,
        };
        Ok(Home::in_catalogue(
            &self.catalogue,
            &queue.parse()?,
            &structure,
            point,
        ))
    }
}

impl Home {
    fn in_catalogue(
        new: &Catalogue,
        queue: &QueueName,
        structure: &StructureName,
        point: RecoveryPoint,
    ) -> Self {
        Self {
            queue: queue.clone(),
            holder: structure.to_string(),
            point,
            is_encrypted: new.layout.structures[structure].encrypt,
            structure_id: new.structures[structure].id,
            queue_id: new.queues[queue],
        }
    }

    fn in_page_set(
        new: &Catalogue,
        queue: &QueueName,
        member: &MemberName,
        point: RecoveryPoint,
    ) -> Self {
        Self {
            queue: queue.clone(),
            holder: page_set_of(member),
            point,
            is_encrypted: false,
            structure_id: new.page_sets[member].id,
            queue_id: new.queues[queue],
        }
    }

    pub fn new_address(&self, key: Lrsn) -> Address {
        Address {
            structure: self.structure_id,
            queue: self.queue_id,
            key,
        }
    }
}

pub(super) fn page_set_of(member: &MemberName) -> String {
    format!("{member}'s private queues")
}

fn first_unused(stem: &str, is_used: impl Fn(&str) -> bool) -> String {
    let mut number = 1;
    while is_used(&format!("{stem}{number}")) {
        number += 1;
    }
    format!("{stem}{number}")
}
