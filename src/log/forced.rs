//! Small files that say how far every log has been forced.
//!
//! After a crash they tell damage in the last write from a torn write, and an older copy of the active segment from a
//! short log. Each member writes its own after each force and never syncs it, so one may say too little but never too
//! much. It speaks of the other members' logs too, which shows up a member whose files were all put back together.
//!
//! A mark is the catalogue's generation (8 bytes); each log's salt (8), segment (8) and length (4); and their CRC-32.

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::names::{self, CATALOGUE};
use crate::{
    model::{name::MemberName, units::KIB},
    platform::disk::{Disk, File},
};

const GENERATION_BYTES: usize = 8;
const END_BYTES: usize = 20;
const CHECK_BYTES: usize = 4;
/// Several times the mark of the largest group.
const MAX_BYTES: u64 = 4 * KIB;

/// How far one log has been forced. Segments are numbered from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ForcedEnd {
    /// Names the log.
    pub salt: u64,
    pub segment: u64,
    pub length: u32,
}

/// The most that a directory's files say about one log.
#[derive(Clone, Debug, Default)]
pub(super) struct KnownEnd {
    pub end: ForcedEnd,
    /// The file that says so.
    pub said_by: String,
    /// By the member's own mark, if that is intact: the catalogue was at least this new.
    pub catalogue_generation: Option<u64>,
}

/// The intact marks of a directory, and the ends that its catalogue recorded.
pub(super) struct Marks {
    marks: Vec<Mark>,
}

struct Mark {
    file_name: String,
    catalogue_generation: u64,
    ends: Vec<ForcedEnd>,
}

impl ForcedEnd {
    /// How much of that segment is known to have been forced.
    pub fn length_of(self, segment: u64) -> u32 {
        if segment == self.segment {
            self.length
        } else {
            0
        }
    }
}

impl Marks {
    /// A mark that is missing or damaged says nothing.
    pub fn read(disk: &dyn Disk, members: &[MemberName], recorded: &[ForcedEnd]) -> Self {
        let mut marks = vec![Mark {
            file_name: CATALOGUE.to_owned(),
            catalogue_generation: 0,
            ends: recorded.to_vec(),
        }];
        for member in members {
            marks.extend(read_mark(disk, names::forced_mark(member)));
        }
        Self { marks }
    }

    /// What they say about that member's log. Those of another directory say nothing, since its salts differ.
    pub fn about(&self, member: &str, salt: u64) -> KnownEnd {
        let own_name = names::forced_mark(member);
        let mut known = KnownEnd::default();
        for mark in &self.marks {
            let Some(&end) = mark.ends.iter().find(|end| end.salt == salt) else {
                continue;
            };
            if mark.file_name == own_name {
                known.catalogue_generation = Some(mark.catalogue_generation);
            }
            if end > known.end {
                known.end = end;
                known.said_by.clone_from(&mark.file_name);
            }
        }
        known
    }
}

pub(super) fn write_mark(file: &dyn File, bytes: &[u8]) {
    if let Err(error) = file.write_all_at(bytes, 0) {
        tracing::debug!(%error, "a log's forced mark stays behind");
    }
}

pub(super) fn encode_mark(catalogue_generation: u64, ends: &[ForcedEnd]) -> SmallVec<[u8; 128]> {
    let field_bytes = GENERATION_BYTES + ends.len() * END_BYTES;
    let mut bytes = SmallVec::from_elem(0, field_bytes + CHECK_BYTES);
    let (mut fields, _) = bytes.split_at_mut(field_bytes);
    fields.put_u64_le(catalogue_generation);
    for end in ends {
        fields.put_u64_le(end.salt);
        fields.put_u64_le(end.segment);
        fields.put_u32_le(end.length);
    }
    let crc = crc32fast::hash(&bytes[..field_bytes]);
    bytes[field_bytes..].copy_from_slice(&crc.to_le_bytes());
    bytes
}

fn read_mark(disk: &dyn Disk, file_name: String) -> Option<Mark> {
    let file = disk.open_to_read(&file_name).ok()?;
    let length = file.length().ok().filter(|&length| length <= MAX_BYTES)?;
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0).ok()?;
    let mut fields = &bytes[..];
    let catalogue_generation = fields.try_get_u64_le().ok()?;
    let mut ends = Vec::new();
    while fields.len() >= END_BYTES {
        ends.push(ForcedEnd {
            salt: fields.get_u64_le(),
            segment: fields.get_u64_le(),
            length: fields.get_u32_le(),
        });
    }
    let is_intact = encode_mark(catalogue_generation, &ends)[..] == bytes;
    is_intact.then_some(Mark {
        file_name,
        catalogue_generation,
        ends,
    })
}
