//! A message's identity and timing, which travel in its CorrelId so that its body can be only a length.

use bytes::{Buf, BufMut};

use crate::{
    experiment::ledger::Serial,
    model::{id::Id, time::Time},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag {
    pub flow: usize,
    pub serial: Serial,
    /// When it was due to be put. [`Time::NEVER`] for a message that set the scene, whose latency is not counted.
    pub due: Time,
    /// The same for the message at the head of its chain.
    pub chain_due: Time,
}

impl From<Tag> for Id {
    fn from(tag: Tag) -> Self {
        let mut id = Self::NONE;
        let mut out = &mut id.0[..];
        out.put_u16_le(tag.flow as u16);
        out.put_u16_le(tag.serial.head);
        out.put_u32_le(tag.serial.number);
        out.put_u64_le(tag.due.0);
        out.put_u64_le(tag.chain_due.0);
        id
    }
}

impl From<Id> for Tag {
    fn from(id: Id) -> Self {
        let mut bytes = &id.0[..];
        let flow = bytes.get_u16_le().into();
        let serial = Serial {
            head: bytes.get_u16_le(),
            number: bytes.get_u32_le(),
        };
        Self {
            flow,
            serial,
            due: Time(bytes.get_u64_le()),
            chain_due: Time(bytes.get_u64_le()),
        }
    }
}
