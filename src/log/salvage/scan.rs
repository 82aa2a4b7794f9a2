//! Reading a segment that may be damaged anywhere.
//!
//! A frame's check covers its place, so after damage the next intact frame can be found by trying each offset, and a
//! message's body never passes for one.

use std::ops::Range;

use super::source::End;
use crate::{
    log::{
        error::{At, StorageError},
        frame::{HEADER_BYTES, Header},
        record::{self, Logged},
        segment::{BAD_CHECKSUM, BAD_RECORD, CUT_SHORT, Segment},
        tail::without_trailing_zeros,
    },
    model::units::{GIB, MIB},
};

/// Above the longest segment, which holds one unit of work of the greatest size.
const MAX_SEGMENT_BYTES: u64 = 2 * GIB;
const SECTOR_BYTES: usize = 4096;
/// No catalogue is this many openings behind its logs. The bound spares most offsets of a damaged part their checksum.
const OPENINGS_MARGIN: u32 = 4096;

pub(super) struct Scanned {
    pub bytes: Vec<u8>,
    pub pieces: Vec<Piece>,
}

pub(super) enum Piece {
    /// With the place of its payload.
    Record(Logged<()>, Range<usize>),
    Damage(Damage),
    /// The end of a write that was never acknowledged.
    Torn(Range<usize>),
}

pub(super) struct Damage {
    pub offset: usize,
    /// `None` if the log may have gone on for any length.
    pub bytes: Option<usize>,
    /// Its header still leads exactly to the next frame.
    pub is_one_record: bool,
    pub fault: &'static str,
}

struct Scanner<'a> {
    segment: &'a Segment,
    bytes: &'a [u8],
    last_opening: u32,
    pieces: Vec<Piece>,
    /// Everything before the last stamp was forced.
    last_stamp: usize,
}

pub(super) fn scan(segment: &Segment, end: End, openings: u32) -> Result<Scanned, StorageError> {
    let mut bytes = read_what_can_be(segment)?;
    if let End::Sealed { length, .. } = end {
        bytes.truncate(length as usize);
    }
    let last_opening = openings.saturating_add(OPENINGS_MARGIN);
    let mut scanner = Scanner {
        segment,
        bytes: &bytes,
        last_opening,
        pieces: Vec::new(),
        last_stamp: 0,
    };
    let intact_end = scanner.read_frames();
    scanner.judge_end(intact_end, end);
    let pieces = scanner.pieces;
    Ok(Scanned { bytes, pieces })
}

/// A sector that the disk cannot read comes out as zeros, which no frame's check accepts.
fn read_what_can_be(segment: &Segment) -> Result<Vec<u8>, StorageError> {
    let path = segment.path();
    let file = segment
        .segment_files
        .disk
        .open_to_read(&segment.name)
        .at(&path)?;
    let mut bytes = vec![0; file.length().at(&path)?.min(MAX_SEGMENT_BYTES) as usize];
    for (block, start) in bytes
        .chunks_mut(MIB as usize)
        .zip((0..).step_by(MIB as usize))
    {
        if file.read_exact_at(block, start).is_ok() {
            continue;
        }
        for (sector, offset) in block
            .chunks_mut(SECTOR_BYTES)
            .zip((start..).step_by(SECTOR_BYTES))
        {
            if file.read_exact_at(sector, offset).is_err() {
                sector.fill(0);
            }
        }
    }
    Ok(bytes)
}

impl Scanner<'_> {
    /// Returns where the last intact frame ends.
    fn read_frames(&mut self) -> usize {
        let written = without_trailing_zeros(self.bytes);
        let mut offset = 0;
        while offset < written {
            let rest = &self.bytes[offset..];
            if self.segment.framing.header(rest, offset) == Header::Stamp {
                self.last_stamp = offset;
                offset += HEADER_BYTES;
            } else if let Some(payload) = self.segment.framing.payload(rest, offset) {
                let end = offset + HEADER_BYTES + payload.len();
                match record::decode(payload).map(Logged::without_message) {
                    Some(logged) => self
                        .pieces
                        .push(Piece::Record(logged, offset + HEADER_BYTES..end)),
                    None => self.note_damage(offset..end, BAD_RECORD),
                }
                offset = end;
            } else if let Some(next) = (offset + 1..written).find(|&next| self.starts_frame(next)) {
                self.note_damage(offset..next, BAD_CHECKSUM);
                offset = next;
            } else {
                break;
            }
        }
        offset
    }

    fn starts_frame(&self, offset: usize) -> bool {
        let rest = &self.bytes[offset..];
        match self.segment.framing.header(rest, offset) {
            Header::Stamp => true,
            Header::Record { length, .. } => {
                let logged = rest
                    .get(HEADER_BYTES..HEADER_BYTES + length)
                    .and_then(record::decode);
                let is_plausible = logged
                    .is_some_and(|logged| (1..=self.last_opening).contains(&logged.lrsn.opening()));
                is_plausible && self.segment.framing.payload(rest, offset).is_some()
            }
            Header::Invalid => false,
        }
    }

    fn note_damage(&mut self, range: Range<usize>, fault: &'static str) {
        let header = self
            .segment
            .framing
            .header(&self.bytes[range.start..], range.start);
        let is_one_record =
            matches!(header, Header::Record { length, .. } if HEADER_BYTES + length == range.len());
        self.pieces.push(Piece::Damage(Damage {
            offset: range.start,
            bytes: Some(range.len()),
            is_one_record,
            fault,
        }));
    }

    fn note_unknown_rest(&mut self, offset: usize, fault: &'static str) {
        self.pieces.push(Piece::Damage(Damage {
            offset,
            bytes: None,
            is_one_record: false,
            fault,
        }));
    }

    fn judge_end(&mut self, intact_end: usize, end: End) {
        let written = without_trailing_zeros(self.bytes).max(intact_end);
        match end {
            End::Sealed { length, .. } if intact_end < length as usize => {
                let fault = if self.bytes.len() < length as usize {
                    CUT_SHORT
                } else {
                    BAD_CHECKSUM
                };
                self.note_damage(intact_end..length as usize, fault);
            }
            End::Sealed { .. } => {}
            // A file that is cut after the log's own end has lost nothing.
            End::Active { capacity, forced } if self.bytes.len() < capacity as usize => {
                let shows_end =
                    written == intact_end && self.bytes.len() >= intact_end + HEADER_BYTES;
                if !shows_end || intact_end < forced as usize {
                    self.note_unknown_rest(intact_end, CUT_SHORT);
                }
            }
            // An older copy of the file. The marks may be old too, so the log may have gone on beyond them.
            End::Active { forced, .. } | End::Unknown { forced }
                if written == intact_end && intact_end < forced as usize =>
            {
                self.note_unknown_rest(intact_end, CUT_SHORT);
            }
            End::Active { forced, .. } | End::Unknown { forced }
                if intact_end < forced as usize =>
            {
                self.note_damage(intact_end..written.max(forced as usize), BAD_CHECKSUM);
            }
            End::Active { forced, .. } => {
                self.drop_torn_write(self.last_stamp.max(forced as usize), written)
            }
            End::Unknown { .. } if intact_end < written => {
                self.note_unknown_rest(intact_end, BAD_CHECKSUM)
            }
            End::Unknown { .. } => {}
        }
    }

    /// Beyond what was forced, the log ends with the last whole unit before any damage, as at an opening.
    fn drop_torn_write(&mut self, forced: usize, written: usize) {
        let start_of = |piece: &Piece| match piece {
            Piece::Record(_, payload) => payload.start - HEADER_BYTES,
            Piece::Damage(damage) => damage.offset,
            Piece::Torn(range) => range.start,
        };
        let unforced = self
            .pieces
            .partition_point(|piece| start_of(piece) < forced);
        let mut kept = unforced;
        let mut kept_end = forced;
        for (place, piece) in self.pieces.iter().enumerate().skip(unforced) {
            let Piece::Record(logged, payload) = piece else {
                break;
            };
            if logged.last {
                kept = place + 1;
                kept_end = payload.end;
            }
        }
        self.pieces.truncate(kept);
        if kept_end < written {
            self.pieces.push(Piece::Torn(kept_end..written));
        }
    }
}
