//! One change to a layout, as a DEFINE, ALTER or DELETE makes it.

use super::{
    definition::{AliasDefinition, ManagerDefinition, QueueDefinition, StructureDefinition},
    layout::{Layout, LayoutError, blame},
    name::{QueueName, StructureName},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Structure(StructureName, StructureDefinition),
    Queue(QueueName, QueueDefinition),
    Alias(QueueName, AliasDefinition),
    Manager(ManagerDefinition),
    DeleteStructure(StructureName),
    /// A queue or an alias.
    DeleteQueue {
        name: QueueName,
        purge: bool,
    },
}

impl Layout {
    /// Whether the new definition can stand beside the others. The limits on their numbers are checked apart.
    pub(crate) fn check_change(&self, change: &Change) -> Result<(), LayoutError> {
        match change {
            Change::Structure(name, structure) => self.check_structure(name, structure),
            Change::Queue(name, queue) => self.check_queue(name, queue),
            Change::Alias(name, alias) => self.check_alias(name, alias),
            Change::Manager(manager) => manager.check().map_err(blame("qmgr", "attributes")),
            Change::DeleteStructure(_) | Change::DeleteQueue { .. } => Ok(()),
        }
    }

    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::Structure(name, structure) => drop(self.structures.insert(name, structure)),
            Change::Queue(name, queue) => drop(self.queues.insert(name, queue)),
            Change::Alias(name, alias) => drop(self.aliases.insert(name, alias)),
            Change::Manager(manager) => self.qmgr = manager,
            Change::DeleteStructure(name) => drop(self.structures.remove(&name)),
            Change::DeleteQueue { name, .. } => drop((self.queues.remove(&name), self.aliases.remove(&name))),
        }
    }
}
