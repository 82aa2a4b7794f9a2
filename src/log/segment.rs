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
        mut visit: impl FnMut(Logged<Ids>, Span),
    ) -> Result<(), StorageError> {
        let segment = &*self.segment;
        let end = self.length as usize;
        let file = segment
            .segment_files
            .disk
            .open_to_read(&segment.name)
            .at(&segment.path())?;
        let cipher = segment.segment_files.cipher.as_deref();
        let ScanBuffer {
            bytes: buffer,
            records,
        } = buffer;
        buffer.resize(buffer.len().max(end.min(SCAN_BUFFER_BYTES)), 0);

        let mut offset = 0;
        while offset < end {
            // Each read starts at a frame. Reading a cut frame's first part again costs less than moving it.
            let start = offset;
            let filled = buffer.len().min(end - offset);
            segment.read(&*file, &mut buffer[..filled], start)?;
            records.clear();
            while offset < start + filled {
                let rest = &buffer[offset - start..filled];
                let (length, crc) = match segment.framing.header(rest, offset) {
                    Header::Stamp => {
                        offset += HEADER_BYTES;
                        continue;
                    }
                    Header::Record { length, crc } if offset + HEADER_BYTES + length <= end => {
                        (length, crc)
                    }
                    // The records before it are checked first, so that the earliest damage is the one reported.
                    _ if offset > start => break,
                    _ => return Err(segment.damaged(offset, BAD_CHECKSUM)),
                };
                if HEADER_BYTES + length <= rest.len() {
                    let first = offset - start + HEADER_BYTES;
                    records.push(Payload {
                        place: first..first + length,
                        crc,
                    });
                } else if offset > start {
                    break;
                } else {
                    let (found, logged) = self.check_long_record(&*file, buffer, offset, length)?;
                    if found != crc {
                        return Err(segment.damaged(offset, BAD_CHECKSUM));
                    }
                    visit(
                        logged.ok_or_else(|| segment.damaged(offset, BAD_RECORD))?,
                        Span::of(offset, length),
                    );
                }
                offset += HEADER_BYTES + length;
            }
            let frame_of = |payload: &Payload| start + payload.place.start - HEADER_BYTES;
            if let Some(damaged) = first_damaged(buffer, records) {
                return Err(segment.damaged(frame_of(damaged), BAD_CHECKSUM));
            }
            for payload in &*records {
                let logged = record::decode(&buffer[payload.place.clone()], cipher);
                let logged =
                    logged.ok_or_else(|| segment.damaged(frame_of(payload), BAD_RECORD))?;
                visit(logged, Span::of(frame_of(payload), payload.place.len()));
            }
        }
        Ok(())
    }

    /// Checksums, piece by piece, a record that starts the full buffer and runs past it.
    #[cold]
    fn check_long_record(
        &self,
        file: &dyn File,
        buffer: &mut [u8],
        offset: usize,
        length: usize,
    ) -> Result<(u32, Option<Logged<Ids>>), StorageError> {
        let logged = record::decode(
            &buffer[HEADER_BYTES..HEADER_BYTES + HEAD_BYTES],
            self.segment.segment_files.cipher.as_deref(),
        );
        let mut crc = crc32fast::Hasher::new();
        let end = offset + HEADER_BYTES + length;
        let step = buffer.len();
        crc.update(&buffer[HEADER_BYTES..]);
        for start in (offset + step..end).step_by(step) {
            let piece = &mut buffer[..step.min(end - start)];
            self.segment.read(file, piece, start)?;
            crc.update(piece);
        }
        Ok((crc.finalize(), logged))
    }
}
