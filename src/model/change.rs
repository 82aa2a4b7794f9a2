//! One change to a layout, as a DEFINE, ALTER or DELETE makes it.

use super::{
    definition::{
        AliasDefinition, AttributeError, ManagerDefinition, QueueDefinition, RemoteDefinition,
        StructureDefinition,
    },
    layout::{Layout, LayoutError, blame},
    name::{QueueName, StructureName},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Structure(StructureName, StructureDefinition),
    Queue(QueueName, QueueDefinition),
    Alias(QueueName, AliasDefinition),
    Model(QueueName, QueueDefinition),
    Remote(QueueName, RemoteDefinition),
    Manager(ManagerDefinition),
    DeleteStructure(StructureName),
    /// Any kind of queue.
    DeleteQueue {
        name: QueueName,
        purge: bool,
    },
}

impl Change {
    /// The queue or alias that it concerns.
    pub fn queue_name(&self) -> Option<&QueueName> {
        match self {
            Self::Queue(name, _)
            | Self::Alias(name, _)
            | Self::Model(name, _)
            | Self::Remote(name, _)
            | Self::DeleteQueue { name, .. } => Some(name),
            Self::Structure(..) | Self::Manager(_) | Self::DeleteStructure(_) => None,
        }
    }

    /// Whether the new definition can stand beside the others. The limits on their numbers are checked apart.
    pub fn check(&self, layout: &Layout) -> Result<(), LayoutError> {
        match self {
            Self::Structure(name, structure) => layout.check_structure(name, structure),
            Self::Queue(name, queue) => {
                layout.check_queue(name, queue)?;
                self.check_structure_stays(layout)
                    .map_err(blame("queue", name))
            }
            Self::Alias(name, alias) => layout.check_alias(name, alias),
            Self::Model(name, model) => layout.check_model(name, model),
            Self::Remote(name, remote) => layout.check_remote(name, remote),
            Self::Manager(manager) => manager.check().map_err(blame("qmgr", "attributes")),
            Self::DeleteStructure(_) | Self::DeleteQueue { .. } => Ok(()),
        }
    }

    /// IBM's MQSC reference forbids changing a shared queue's CFSTRUCT, even while the queue is empty.
    pub fn check_structure_stays(&self, layout: &Layout) -> Result<(), AttributeError> {
        let Self::Queue(name, new) = self else {
            return Ok(());
        };
        let old = layout.queues.get(name).and_then(QueueDefinition::structure);
        match (old, new.structure()) {
            (Some(old), Some(new)) if old != new => Err(AttributeError::new(
                "cfstruct",
                format!(
                    "it cannot be changed from {old}; delete the queue, and define it again on {new}"
                ),
            )),
            _ => Ok(()),
        }
    }

    pub fn apply_to(self, layout: &mut Layout) {
        match self {
            Self::Structure(name, structure) => {
                layout.structures.insert(name, structure);
            }
            Self::Queue(name, queue) => {
                layout.queues.insert(name, queue);
            }
            Self::Alias(name, alias) => {
                layout.aliases.insert(name, alias);
            }
            Self::Model(name, model) => {
                layout.models.insert(name, model);
            }
            Self::Remote(name, remote) => {
                layout.remotes.insert(name, remote);
            }
            Self::Manager(manager) => layout.qmgr = manager,
            Self::DeleteStructure(name) => {
                layout.structures.remove(&name);
            }
            Self::DeleteQueue { name, .. } => layout.remove_queue(&name),
        }
    }
}
