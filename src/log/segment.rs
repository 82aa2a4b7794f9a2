//! Reading one file of a log: every record in order, or one message where it lies.

use std::{
    collections::VecDeque,
    io::ErrorKind,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;

use super::{
    cipher::Cipher,
    error::{At, StorageError},
    forced::ForcedEnd,
    frame::{Framing, HEADER_BYTES, Header, Payload, first_damaged},
    ids::LoggedIds,
    names,
    record::{self, HEAD_BYTES, Logged},
};
use crate::{
    model::{
        id::Lrsn,
        message::{Envelope, Ids},
    },
    platform::disk::{Disk, File},
};

/// Small enough to stay in a core's cache between the read and the checksum.
const SCAN_BUFFER_BYTES: usize = 256 << 10;
const OPEN_FILES: usize = 64;

pub(super) const BAD_CHECKSUM: &str = "a record's checksum does not match";
pub(super) const BAD_RECORD: &str = "a record is of no known form";
pub(super) const CUT_SHORT: &str = "the file ends early";

/// The directory, and the segments most recently opened to read messages. A deep queue spans more segments than a
/// process may have open.
pub(super) struct SegmentFiles {
    pub disk: Arc<dyn Disk>,
    pub cipher: Option<Arc<Cipher>>,
    /// Of the latest write that is known to be durable.
    catalogue_generation: AtomicU64,
    pub keeps_marks: bool,
    /// Of each log, in this opening.
    pub forced_ends: Mutex<Vec<ForcedEnd>>,
    open: Mutex<VecDeque<(String, Arc<dyn File>)>>,
}

/// A segment is not reclaimed while anything but its log holds it.
pub(crate) struct Segment {
    pub(super) segment_files: Arc<SegmentFiles>,
    pub(super) name: String,
    pub(super) framing: Framing,
}

/// Where a put's frame lies.
#[derive(Clone)]
pub(crate) struct Location {
    segment: Arc<Segment>,
    span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub offset: u32,
    pub length: u32,
}

/// The forced part of a segment, which holds only whole units.
pub(crate) struct Extent {
    pub segment: Arc<Segment>,
    pub length: u32,
    pub last_lrsn: Lrsn,
}

/// A buffer to reuse between scans.
#[derive(Default)]
pub(crate) struct ScanBuffer {
    bytes: Vec<u8>,
    records: Vec<Payload>,
}

impl Span {
    pub(super) fn of(offset: usize, payload_bytes: usize) -> Self {
        Self {
            offset: offset as u32,
            length: (HEADER_BYTES + payload_bytes) as u32,
        }
    }
}

impl SegmentFiles {
    pub fn new(disk: Arc<dyn Disk>, cipher: Option<Arc<Cipher>>) -> Self {
        Self {
            disk,
            cipher,
            catalogue_generation: AtomicU64::new(0),
            keeps_marks: true,
            forced_ends: Mutex::default(),
            open: Mutex::default(),
        }
    }

    pub fn catalogue_generation(&self) -> u64 {
        self.catalogue_generation.load(Relaxed)
    }

    pub fn set_catalogue_generation(&self, generation: u64) {
        self.catalogue_generation.store(generation, Relaxed);
    }

    pub fn different_ages(&self, older: &str, newer: &str) -> StorageError {
        StorageError::DifferentAges {
            older: self.disk.path(older),
            newer: self.disk.path(newer),
        }
    }

    pub fn segment(self: &Arc<Self>, member: &str, salt: u64, number: u64) -> Arc<Segment> {
        let name = names::segment(member, number);
        Arc::new(Segment {
            segment_files: Arc::clone(self),
            name,
            framing: Framing::new(salt, number),
        })
    }

    pub fn remove(&self, name: &str) -> Result<(), StorageError> {
        self.open.lock().retain(|(open, _)| open != name);
        self.disk.remove(name).at(&self.disk.path(name))
    }

    /// Makes the next read open the file again, in case it has been replaced by a good copy.
    fn forget(&self, name: &str) {
        self.open.lock().retain(|(open, _)| open != name);
    }

    fn file(&self, name: &str) -> std::io::Result<Arc<dyn File>> {
        let mut open = self.open.lock();
        if let Some((_, file)) = open.iter().find(|(open, _)| open == name) {
            return Ok(Arc::clone(file));
        }
        let file = Arc::from(self.disk.open_to_read(name)?);
        open.truncate(OPEN_FILES - 1);
        open.push_front((name.to_owned(), Arc::clone(&file)));
        Ok(file)
    }
}

impl Segment {
    pub(super) fn path(&self) -> PathBuf {
        self.segment_files.disk.path(&self.name)
    }

    pub(super) fn damaged(&self, offset: usize, fault: &'static str) -> StorageError {
        StorageError::damaged(&self.path(), offset as u64, fault)
    }

    pub(super) fn read(
        &self,
        file: &dyn File,
        buffer: &mut [u8],
        offset: usize,
    ) -> Result<(), StorageError> {
        file.read_exact_at(buffer, offset as u64)
            .map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => {
                    self.damaged(file.length().map_or(offset, |end| end as usize), CUT_SHORT)
                }
                _ => StorageError::io(&self.path(), error),
            })
    }

    /// The error for a record here that only a later catalogue can have allowed.
    pub fn newer_than_catalogue(&self) -> StorageError {
        self.segment_files
            .different_ages(names::CATALOGUE, &self.name)
    }

    /// Ids that the key cannot open come out as none. Reading their message will fail.
    pub fn read_ids(&self, ids: LoggedIds<'_>) -> Ids {
        let cipher = self.segment_files.cipher.as_deref();
        ids.read(cipher).unwrap_or_default()
    }

    pub fn locate(self: &Arc<Self>, span: Span) -> Location {
        Location {
            segment: Arc::clone(self),
            span,
        }
    }
}

impl Location {
    pub fn frame_bytes(&self) -> u64 {
        self.span.length.into()
    }

    /// Reads the message and checks it again.
    pub fn read(&self) -> Result<Envelope, StorageError> {
        let segment = &*self.segment;
        let offset = self.span.offset as usize;
        let read = || {
            let file = segment
                .segment_files
                .file(&segment.name)
                .map_err(|error| StorageError::io(&segment.path(), error))?;
            let mut frame = BytesMut::zeroed(self.span.length as usize);
            segment.read(&*file, &mut frame, offset)?;
            segment
                .framing
                .payload(&frame, offset)
                .ok_or_else(|| segment.damaged(offset, BAD_CHECKSUM))?;
            frame.advance(HEADER_BYTES);
            record::decode_envelope(frame, segment.segment_files.cipher.as_deref())
                .ok_or_else(|| segment.damaged(offset, BAD_RECORD))
        };
        read().inspect_err(|_| segment.segment_files.forget(&segment.name))
    }
}

impl Extent {
    /// Checks every byte and shows `visit` each record. Any fault is damage, since all of it was once forced.
    pub fn scan(
        &self,
        buffer: &mut ScanBuffer,
        mut visit: impl FnMut(Logged<LoggedIds<'_>>, Span),
    ) -> Result<(), StorageError> {
        let segment = &*self.segment;
        let end = self.length as usize;
        let file = segment
            .segment_files
            .disk
            .open_to_read(&segment.name)
            .at(&segment.path())?;
        let room = buffer.bytes.len().max(end.min(SCAN_BUFFER_BYTES));
        buffer.bytes.resize(room, 0);

        let mut start = 0;
        while start < end {
            let next = self.read_and_check(&*file, buffer, start)?;
            for Payload { place, .. } in &buffer.records {
                let offset = start + place.start - HEADER_BYTES;
                let head_end = place.end.min(place.start + HEAD_BYTES);
                let Some(logged) = record::decode(&buffer.bytes[place.start..head_end]) else {
                    return Err(segment.damaged(offset, BAD_RECORD));
                };
                visit(logged, Span::of(offset, place.len()));
            }
            start = next;
        }
        Ok(())
    }

    /// Fills `buffer` with intact records from the frame at `start` on. Returns where the next frame is.
    ///
    /// A frame that the buffer cuts is left for the next read, which costs less than moving its first part.
    fn read_and_check(
        &self,
        file: &dyn File,
        buffer: &mut ScanBuffer,
        start: usize,
    ) -> Result<usize, StorageError> {
        let segment = &*self.segment;
        let end = self.length as usize;
        let ScanBuffer { bytes, records } = buffer;
        let filled = bytes.len().min(end - start);
        segment.read(file, &mut bytes[..filled], start)?;
        records.clear();

        let mut at = 0;
        while at < filled {
            let first = at + HEADER_BYTES;
            let payload = match segment.framing.header(&bytes[at..filled], start + at) {
                Header::Stamp => {
                    at = first;
                    continue;
                }
                Header::Record { length, crc } if start + first + length <= end => Payload {
                    place: first..first + length,
                    crc,
                },
                // The records before it are checked first, so that the earliest damage is the one reported.
                _ if at > 0 => break,
                _ => return Err(segment.damaged(start, BAD_CHECKSUM)),
            };
            let frame_end = payload.place.end;
            if frame_end > filled {
                if at > 0 {
                    break;
                }
                self.check_long_record(file, bytes, start, &payload)?;
                records.push(payload);
                return Ok(start + frame_end);
            }
            records.push(payload);
            at = frame_end;
        }
        match first_damaged(bytes, records) {
            Some(Payload { place, .. }) => {
                Err(segment.damaged(start + place.start - HEADER_BYTES, BAD_CHECKSUM))
            }
            None => Ok(start + at),
        }
    }

    /// Checks, piece by piece, a record that starts the full buffer and runs past it. Its head stays there.
    #[cold]
    fn check_long_record(
        &self,
        file: &dyn File,
        buffer: &mut [u8],
        offset: usize,
        payload: &Payload,
    ) -> Result<(), StorageError> {
        let mut crc = crc32fast::Hasher::new();
        crc.update(&buffer[HEADER_BYTES..]);
        let unread = offset + buffer.len()..offset + payload.place.end;
        let spare = &mut buffer[HEADER_BYTES + HEAD_BYTES..];
        let step = spare.len();
        for start in unread.clone().step_by(step) {
            let piece = &mut spare[..step.min(unread.end - start)];
            self.segment.read(file, piece, start)?;
            crc.update(piece);
        }
        if crc.finalize() != payload.crc {
            return Err(self.segment.damaged(offset, BAD_CHECKSUM));
        }
        Ok(())
    }
}
