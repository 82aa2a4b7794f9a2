//! Writing a log's active segment.

use std::{io, sync::Arc};

use super::{
    frame::HEADER_BYTES,
    record::PendingRecord,
    segment::{Location, Segment, Span},
};
use crate::{model::id::Lrsn, platform::disk::File};

/// How far ahead of small writes a segment is filled with zeros. A sync that allocates no block is twice as fast.
pub(crate) const PREWRITE_BYTES: u32 = 1 << 20;
/// A write this long gains less from zeros ahead of it than they cost.
const LONG_WRITE_BYTES: usize = 128 << 10;

pub(super) struct Writer {
    pub file: Box<dyn File>,
    /// Its length so far, and the last unit there.
    pub written: (u32, Lrsn),
    prewritten: u32,
    last_was_long: bool,
    /// What short writes have taken, until that is enough to be worth a spare.
    short_bytes: Option<u32>,
}

impl Writer {
    pub fn new(file: Box<dyn File>, last_lrsn: Lrsn, prewritten: u32) -> Self {
        Self {
            file,
            written: (0, last_lrsn),
            prewritten,
            last_was_long: false,
            short_bytes: Some(0),
        }
    }

    pub fn append(
        &mut self,
        bytes: &[u8],
        last_lrsn: Lrsn,
        capacity: u32,
        is_backup: bool,
    ) -> io::Result<()> {
        let end = self.written.0 + bytes.len() as u32;
        self.file.write_all_at(bytes, self.written.0.into())?;
        self.written = (end, last_lrsn);
        let is_long = bytes.len() >= LONG_WRITE_BYTES;
        let follows_long = std::mem::replace(&mut self.last_was_long, is_long);
        if is_backup {
            // Its next piece would use up the zeros, so the commits in between wait for none.
            self.prewritten = self.prewritten.max(end + LONG_WRITE_BYTES as u32);
        } else if !is_long {
            self.short_bytes = self.short_bytes.map(|earlier| earlier + bytes.len() as u32);
            // Where long and short writes take turns, zeros would double the bytes written to speed up one sync.
            if end > self.prewritten && !follows_long {
                self.prewritten = capacity.min(end + PREWRITE_BYTES);
                self.file
                    .prewrite(end.into(), (self.prewritten - end) as usize)?;
            }
        }
        Ok(())
    }

    /// True once, when short writes have taken an eighth of a segment.
    pub fn wants_spare(&mut self, segment_bytes: u32) -> bool {
        self.short_bytes
            .take_if(|bytes| *bytes >= segment_bytes / 8)
            .is_some()
    }
}

/// Encodes a stamp and as many whole units as fit between `base` and `capacity`. A unit never spans segments.
///
/// Returns how many records that took, and the size of segment that the first unit left out would need.
pub(super) fn encode_fitting(
    segment: &Arc<Segment>,
    base: u32,
    capacity: u32,
    records: &[PendingRecord],
    buffer: &mut Vec<u8>,
    copies: &mut Vec<Location>,
) -> (usize, u32) {
    buffer.clear();
    segment.framing.push_stamp(buffer, base);
    let mut taken = 0;
    for unit in records.split_inclusive(|record| record.last) {
        let unit_start = buffer.len();
        let copies_before = copies.len();
        for record in unit {
            let start = buffer.len();
            segment.framing.push_record(buffer, base, |buffer| {
                record.encode(buffer, segment.segment_files.cipher.as_deref())
            });
            if record.is_copy() {
                copies.push(segment.locate(Span {
                    offset: base + start as u32,
                    length: (buffer.len() - start) as u32,
                }));
            }
        }
        if base as usize + buffer.len() > capacity as usize {
            let needed = HEADER_BYTES + buffer.len() - unit_start;
            buffer.truncate(unit_start);
            copies.truncate(copies_before);
            return (taken, needed as u32);
        }
        taken += unit.len();
    }
    (taken, 0)
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    const CAPACITY: u32 = 16 << 20;

    /// Keeps only how many zeros it was given.
    struct ZeroCounter(Arc<Mutex<usize>>);

    impl File for ZeroCounter {
        fn prewrite(&self, _offset: u64, length: usize) -> io::Result<()> {
            *self.0.lock() += length;
            Ok(())
        }

        fn write_all_at(&self, _bytes: &[u8], _offset: u64) -> io::Result<()> {
            Ok(())
        }

        fn length(&self) -> io::Result<u64> {
            Err(io::ErrorKind::Unsupported.into())
        }

        fn set_length(&self, _length: u64) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        fn read_exact_at(&self, _buffer: &mut [u8], _offset: u64) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        fn sync(&self) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    fn zeros_for(lengths: &[usize]) -> usize {
        let zeros = Arc::default();
        let mut writer = Writer::new(Box::new(ZeroCounter(Arc::clone(&zeros))), Lrsn(0), 0);
        for &length in lengths.iter() {
            writer
                .append(&vec![1; length], Lrsn(1), CAPACITY, false)
                .unwrap();
        }
        *zeros.lock()
    }

    #[test]
    fn zeros_go_ahead_of_a_run_of_short_writes_but_not_between_long_ones() {
        let long = 1 << 20;
        let short = 30 << 10;
        let step = PREWRITE_BYTES as usize;
        assert_eq!(zeros_for(&[short; 50]), 2 * step);
        assert_eq!(zeros_for(&[long, short].repeat(10)), 0);
        assert_eq!(zeros_for(&[&[long], &[short; 10][..]].concat()), step);
        assert_eq!(zeros_for(&[long, short, short].repeat(3)), 3 * step);
    }
}
