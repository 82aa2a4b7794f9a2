//! An emulator of IBM MQ for z/OS shared queues.

pub mod experiment;
mod model;

pub use model::{
    definition::{
        AliasDefinition, AttributeError, ConnectivityLoss, Delivery, Duplex, FacilityDefinition, IndexType,
        InputSharing, ManagerDefinition, Offload, QueueDefinition, StructureDefinition,
    },
    id::Id,
    layout::{Layout, LayoutError},
    message::{Message, Property, Received},
    name::{FacilityName, GroupName, MemberName, NameError, QueueName, StructureName},
    reason::Reason,
    target::{Target, TargetError},
};
