//! Finding where a log ends after its writer stopped without warning.

use std::ops::Range;

use super::{
    error::{At, StorageError},
    frame::{HEADER_BYTES, Header, STAMP},
    record,
    segment::{BAD_CHECKSUM, BAD_RECORD, Segment},
};
use crate::{
    model::id::Lrsn,
    platform::disk::{Disk, File},
};

/// What follows the part of a segment that is known to be forced.
pub(super) struct Tail {
    /// The end of the last whole unit.
    pub end: u32,
    pub last_lrsn: Option<Lrsn>,
    /// What lies beyond `end`: part of a write that was never acknowledged.
    pub torn_bytes: u64,
    /// The bytes just before `end` that no later stamp vouches for. They may exist only in the page cache.
    pub unproven: Vec<u8>,
}

/// How a fenced log ended.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ending {
    /// Units up to this one are durable. Later ones never will be.
    pub last_lrsn: Lrsn,
    pub torn_bytes: u64,
}

/// Reads `range` of a segment, whose first `forced` bytes are known to have been whole. It changes nothing.
pub(super) fn inspect(
    segment: &Segment,
    file: &dyn File,
    range: Range<u32>,
    forced: u32,
) -> Result<Tail, StorageError> {
    let base = range.start as usize;
    let framing = segment.framing;
    let mut bytes = vec![0; range.len()];
    segment.read(file, &mut bytes, base)?;

    let mut at = 0;
    let mut proven = 0;
    let mut end = 0;
    let mut last_lrsn = None;
    loop {
        if framing.header(&bytes[at..], base + at) == Header::Stamp {
            proven = at;
            at += HEADER_BYTES;
        } else if let Some(payload) = framing.payload(&bytes[at..], base + at) {
            let logged =
                record::decode(payload).ok_or_else(|| segment.damaged(base + at, BAD_RECORD))?;
            at += HEADER_BYTES + payload.len();
            if logged.last {
                (end, last_lrsn) = (at, Some(logged.lrsn));
            }
        } else {
            break;
        }
    }

    // The sectors of one write land in any order, so a later valid record proves nothing. A later stamp does: it was
    // written only after the broken frame had been forced.
    let check_bytes = HEADER_BYTES - STAMP.len();
    let written = bytes
        .len()
        .min(at + without_trailing_zeros(&bytes[at..]) + STAMP.len());
    let mut stamps = memchr::memmem::find_iter(&bytes[at..written], &STAMP)
        .filter_map(|found| found.checked_sub(check_bytes));
    if stamps.any(|start| framing.header(&bytes[at + start..], base + at + start) == Header::Stamp)
    {
        return Err(segment.damaged(base + at, BAD_CHECKSUM));
    }
    let torn_bytes = without_trailing_zeros(&bytes[end..]) as u64;
    if base + end < forced as usize {
        let fault = if torn_bytes == 0 {
            "it ends before its last commit, as an older copy would"
        } else {
            BAD_CHECKSUM
        };
        return Err(segment.damaged(base + at, fault));
    }
    Ok(Tail {
        end: (base + end) as u32,
        last_lrsn,
        torn_bytes,
        unproven: bytes[proven.min(end)..end].to_vec(),
    })
}

/// Whether anything has been written to the segment of that name.
pub(super) fn has_begun(disk: &dyn Disk, name: &str) -> Result<bool, StorageError> {
    let mut start = [0; HEADER_BYTES];
    let file = disk.open_to_read(name).at(&disk.path(name))?;
    Ok(file.read_exact_at(&mut start, 0).is_ok() && start != [0; HEADER_BYTES])
}

pub(super) fn without_trailing_zeros(mut bytes: &[u8]) -> usize {
    // Most of a tail is a hole, so go a page at a time first.
    while let Some(rest) = bytes.strip_suffix(&[0; 4096]) {
        bytes = rest;
    }
    bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1)
}
