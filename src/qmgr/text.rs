//! The words of the events that a forecast reports too.

use bytesize::ByteSize;

use super::error::AdminError;
use crate::model::{space::Room, text::counted};

pub(crate) fn nearly_full(structure: &str, fullness: f64) -> String {
    format!("structure {structure} is {:.0}% full", fullness * 100.0)
}

pub(crate) fn altered(structure: &str, bytes: u64, room: Room) -> String {
    let size = ByteSize(bytes);
    format!(
        "structure {structure} is now {size}, with {} entries and {} elements",
        room.entries, room.elements
    )
}

pub(crate) fn backup_started(structure: &str, member: &str) -> String {
    format!("{member} is backing up structure {structure}")
}

pub(crate) fn logs_pinned(structure: &str) -> String {
    format!(
        "structure {structure} is failed and cannot be backed up, so the logs grow until it is recovered or purged"
    )
}

pub(crate) fn backed_up(structure: &str, messages: u64, bytes: u64) -> String {
    format!(
        "structure {structure} is backed up: {}, {}",
        counted(messages, "message"),
        ByteSize(bytes)
    )
}

pub(crate) fn backup_failed(structure: &str, error: &AdminError) -> String {
    format!("the backup of structure {structure} failed: {error}")
}
