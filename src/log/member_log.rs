//! One member's log: numbered segments, and a manifest that says which exist and how long each is.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::{Mutex, MutexGuard};

use super::{
    active::{Writer, encode_fitting},
    document,
    error::{At, StorageError},
    forced::{self, ForcedEnd, KnownEnd, Marks},
    manifest::Manifest,
    names::{self, CATALOGUE},
    record::PendingRecord,
    segment::{Extent, Location, Segment, SegmentFiles},
    spare::Spare,
    tail::Ending,
    tail::{self, Tail},
};
use crate::{
    model::{id::Lrsn, name::MemberName},
    platform::disk::File,
};

pub(crate) const DEFAULT_SEGMENT_BYTES: u32 = 16 << 20;
const KEPT_BUFFER_BYTES: usize = 4 << 20;

pub(crate) struct MemberLog {
    member: MemberName,
    segment_files: Arc<SegmentFiles>,
    salt: u64,
    segment_bytes: u32,
    spare: Spare,
    /// The manifest on disk is at least this new.
    generation: AtomicU64,
    /// Held across the disk calls of one step, so that fencing waits for a write in progress.
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    manifest: Manifest,
    /// The latest generation that a write of the manifest has been given, whether or not it succeeded.
    last_attempt: u64,
    /// The manifest is of an older format, or has only one good copy.
    needs_mending: bool,
    forced_mark: Option<Box<dyn File>>,
    /// One for each of the manifest's sealed segments, then one for its active segment.
    segments: Vec<Arc<Segment>>,
    writer: Option<Writer>,
    /// How much of the active segment is known to be forced, and the last unit there.
    forced: (u32, Lrsn),
    /// The latest epoch to have written, and the latest that may not.
    writing_epoch: u64,
    fenced_epoch: u64,
    closed: bool,
    buffer: Vec<u8>,
}

pub(super) struct Loaded {
    pub tail: Option<Tail>,
    /// A copy of the manifest that is damaged, missing or older than its twin.
    pub bad_copy: Option<String>,
}

impl MemberLog {
    /// A log that has read nothing yet.
    pub(super) fn new(
        member: MemberName,
        segment_files: Arc<SegmentFiles>,
        salt: u64,
        segment_bytes: u32,
        generation: u64,
    ) -> Self {
        let spare = Spare::named(names::spare(&member));
        segment_files.forced_ends.lock().push(ForcedEnd {
            salt,
            ..ForcedEnd::default()
        });
        Self {
            member,
            segment_files,
            salt,
            segment_bytes,
            spare,
            generation: generation.into(),
            files: Mutex::default(),
        }
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    /// Starts an empty log. Segments that were there are renamed, not removed.
    pub(super) fn start_empty(&self, names: &[String]) -> Result<(), StorageError> {
        let disk = &self.segment_files.disk;
        let found = || {
            names
                .iter()
                .filter_map(|name| Some((name, self.segment_number(name)?)))
        };
        for (name, _) in found() {
            disk.rename(name, &format!("{name}.abandoned"))
                .at(&disk.path(name))?;
        }
        let segments_made = found().map(|(_, number)| number).max().unwrap_or(0);
        let mut files = self.files.lock();
        *files = Files::default();
        self.record(
            &mut files,
            Manifest {
                salt: self.salt,
                segments_made,
                ..Manifest::default()
            },
        )
    }

    /// Reads the manifest and the tail, and changes nothing. `openings` is the catalogue's count.
    pub(super) fn load(
        &self,
        names: &[String],
        marks: &Marks,
        openings: u32,
    ) -> Result<Loaded, StorageError> {
        let disk = &*self.segment_files.disk;
        let found = document::read::<Manifest>(disk, &self.manifest_name())?;
        if found.value.salt != self.salt {
            return Err(self.manifest_fault("it belongs to another log"));
        }
        let known = marks.about(&self.member, self.salt);
        self.check_ages(&found.value, found.generation, &known, names)?;
        self.generation.store(found.generation, Relaxed);

        let mut files = self.files.lock();
        files.needs_mending = found.needs_writing();
        let manifest = found.value;
        let numbers = manifest
            .sealed
            .iter()
            .map(|sealed| sealed.number)
            .chain(manifest.active());
        files.segments = numbers.map(|number| self.segment(number)).collect();
        files.forced = (
            0,
            manifest
                .sealed
                .last()
                .map(|sealed| sealed.last_lrsn)
                .unwrap_or_default(),
        );
        files.manifest = manifest;
        let tail = self.inspect_tail(&files, known.end.length_of(files.manifest.segments_made))?;
        let last_lrsn = tail
            .as_ref()
            .and_then(|tail| tail.last_lrsn)
            .unwrap_or(files.forced.1);
        if let Some(segment) = files
            .segments
            .last()
            .filter(|_| last_lrsn.opening() > openings)
        {
            return Err(segment.newer_than_catalogue());
        }
        Ok(Loaded {
            tail,
            bad_copy: found.bad_copy,
        })
    }

    /// Each file says how new the others were when it was written.
    fn check_ages(
        &self,
        manifest: &Manifest,
        generation: u64,
        known: &KnownEnd,
        names: &[String],
    ) -> Result<(), StorageError> {
        let manifest_name = self.manifest_name();
        let mark_name = names::forced_mark(&self.member);
        if generation < self.generation() {
            return Err(self.segment_files.different_ages(&manifest_name, CATALOGUE));
        }
        if manifest.catalogue_generation > self.segment_files.catalogue_generation() {
            return Err(self.segment_files.different_ages(CATALOGUE, &manifest_name));
        }
        if known.catalogue_generation > Some(self.segment_files.catalogue_generation()) {
            return Err(self.segment_files.different_ages(CATALOGUE, &mark_name));
        }
        if known.end.segment > manifest.segments_made {
            return Err(self
                .segment_files
                .different_ages(&manifest_name, &known.said_by));
        }
        // A crash can leave a segment that the manifest does not list yet, but never one with records in it.
        for later in names
            .iter()
            .filter(|name| self.segment_number(name) > Some(manifest.segments_made))
        {
            if tail::has_begun(&*self.segment_files.disk, later)? {
                return Err(self.segment_files.different_ages(&manifest_name, later));
            }
        }
        Ok(())
    }

    pub(super) fn mend_manifest(&self) -> Result<(), StorageError> {
        let mut files = self.open_files()?;
        if !files.needs_mending {
            return Ok(());
        }
        let manifest = files.manifest.clone();
        self.record(&mut files, manifest)
    }

    /// Notes the catalogue's generation, so that an older catalogue is refused though nothing is logged after a change.
    pub(super) fn mark_catalogue(&self) {
        let mut files = self.files.lock();
        self.create_mark(&mut files);
        self.write_mark(&files);
    }

    /// A log does without a mark that cannot be made.
    fn create_mark(&self, files: &mut Files) {
        if files.forced_mark.is_none() && self.segment_files.keeps_marks {
            let name = names::forced_mark(&self.member);
            files.forced_mark = self.segment_files.disk.create(&name).ok();
        }
    }

    fn write_mark(&self, files: &Files) {
        let mut ends = self.segment_files.forced_ends.lock();
        if let Some(segment) = files.manifest.active()
            && let Some(own) = ends.iter_mut().find(|end| end.salt == self.salt)
        {
            own.segment = segment;
            own.length = files.forced.0;
        }
        let Some(file) = &files.forced_mark else {
            return;
        };
        let bytes = forced::encode_mark(self.segment_files.catalogue_generation(), &ends);
        drop(ends);
        forced::write_mark(&**file, &bytes);
    }

    /// A sealed log needs none. One that stays is still true.
    pub(super) fn remove_forced_mark(&self) {
        self.files.lock().forced_mark = None;
        let _ = self
            .segment_files
            .disk
            .remove(&names::forced_mark(&self.member));
    }

    /// Finishes [`load`](Self::load): trims the tail, and removes what an interrupted reclamation left.
    pub(super) fn settle(
        &self,
        tail: Option<Tail>,
        names: &[String],
    ) -> Result<Ending, StorageError> {
        let mut files = self.files.lock();
        let ending = self.seal_at(&mut files, tail)?;
        let listed = |number| {
            files
                .manifest
                .sealed
                .binary_search_by_key(&number, |sealed| sealed.number)
                .is_ok()
        };
        for name in names.iter().filter(|name| {
            self.segment_number(name)
                .is_some_and(|number| !listed(number))
        }) {
            self.discard(name);
        }
        self.spare.remove_if_among(&*self.segment_files.disk, names);
        Ok(ending)
    }

    /// Writes whole units without forcing them, and adds to `copies` where each backup copy went. Returns the bytes.
    ///
    /// After an error the log takes nothing more from this epoch.
    pub fn write(
        &self,
        epoch: u64,
        records: &[PendingRecord],
        copies: &mut Vec<Location>,
    ) -> Result<u64, StorageError> {
        let mut files = self.files_for(epoch)?;
        let outcome = self.write_units(&mut files, records, copies);
        if files.buffer.capacity() > KEPT_BUFFER_BYTES {
            files.buffer = Vec::new();
        }
        outcome.inspect_err(|_| files.fenced_epoch = epoch)
    }

    /// Makes what was written durable. A failed sync is never retried, since the kernel may have dropped the pages.
    ///
    /// Once in a segment of short writes, it says that [`make_spare`](Self::make_spare) would pay.
    pub fn force(&self, epoch: u64) -> Result<bool, StorageError> {
        let mut files = self.files_for(epoch)?;
        files.force().inspect_err(|_| files.fenced_epoch = epoch)?;
        if self.segment_files.keeps_marks {
            self.write_mark(&files);
        }
        Ok(files
            .writer
            .as_mut()
            .is_some_and(|writer| writer.wants_spare(self.segment_bytes)))
    }

    /// Blocks, but holds up no write.
    pub fn make_spare(&self) {
        self.spare
            .make(&*self.segment_files.disk, self.segment_bytes);
    }

    /// Shuts out the writer of `epoch`, then trims and syncs what it left. Anyone may do so, any number of times.
    pub fn fence_and_seal(&self, epoch: u64) -> Result<Ending, StorageError> {
        let mut files = self.open_files()?;
        if files.writing_epoch > epoch {
            return Err(StorageError::Stopped);
        }
        files.fenced_epoch = files.fenced_epoch.max(epoch);
        files.writer = None;
        let tail = self.inspect_tail(&files, files.forced.0)?;
        self.seal_at(&mut files, tail)
    }

    /// How far it has been forced, as a segment's number and an offset of 32 bits; and how many segments it has.
    pub fn position(&self) -> (u64, usize) {
        let files = self.files.lock();
        let segment = files
            .manifest
            .active()
            .unwrap_or(files.manifest.segments_made + 1);
        (
            segment << 32 | u64::from(files.forced.0),
            files.segments.len(),
        )
    }

    /// Everything forced that may hold records from `from` on. The extents pin their segments.
    pub fn extents_from(&self, from: Lrsn) -> Result<Vec<Extent>, StorageError> {
        let files = self.open_files()?;
        let sealed = files
            .manifest
            .sealed
            .iter()
            .map(|sealed| (sealed.length, sealed.last_lrsn));
        Ok((files.segments.iter().zip(sealed.chain([files.forced])))
            .filter(|&(_, (length, last_lrsn))| length > 0 && last_lrsn >= from)
            .map(|(segment, (length, last_lrsn))| Extent {
                segment: Arc::clone(segment),
                length,
                last_lrsn,
            })
            .collect())
    }

    /// Removes the sealed segments that lie wholly below `floor` and that nothing pins.
    pub(super) fn reclaim(&self, floor: Lrsn) -> Result<(), StorageError> {
        let mut files = self.open_files()?;
        let pairs = files.manifest.sealed.iter().zip(&files.segments);
        let (spent, names): (Vec<_>, Vec<_>) = pairs
            .filter(|(sealed, segment)| sealed.last_lrsn < floor && Arc::strong_count(segment) == 1)
            .map(|(sealed, segment)| (sealed.number, segment.name.clone()))
            .unzip();
        if spent.is_empty() {
            return Ok(());
        }
        let mut manifest = files.manifest.clone();
        manifest
            .sealed
            .retain(|sealed| spent.binary_search(&sealed.number).is_err());
        self.record(&mut files, manifest)?;
        files
            .segments
            .retain(|segment| !names.contains(&segment.name));
        drop(files);
        for name in names.iter() {
            self.discard(name);
        }
        Ok(())
    }

    pub fn manifest_fault(&self, fault: &'static str) -> StorageError {
        StorageError::damaged(
            &self.segment_files.disk.path(&self.manifest_name()),
            0_u64,
            fault,
        )
    }

    /// Waits for a step in progress, and refuses every later one.
    pub(super) fn close(&self) {
        let mut files = self.files.lock();
        files.closed = true;
        files.writer = None;
        files.forced_mark = None;
        self.spare.close(&*self.segment_files.disk);
    }

    fn open_files(&self) -> Result<MutexGuard<'_, Files>, StorageError> {
        Some(self.files.lock())
            .filter(|files| !files.closed)
            .ok_or(StorageError::Stopped)
    }

    fn files_for(&self, epoch: u64) -> Result<MutexGuard<'_, Files>, StorageError> {
        let mut files = self.open_files()?;
        if epoch <= files.fenced_epoch {
            return Err(StorageError::Stopped);
        }
        files.writing_epoch = epoch;
        Ok(files)
    }

    fn write_units(
        &self,
        files: &mut Files,
        mut records: &[PendingRecord],
        copies: &mut Vec<Location>,
    ) -> Result<u64, StorageError> {
        let mut total = 0;
        loop {
            let mut needed = 0;
            if let (Some(writer), Some(segment), Some(capacity)) = (
                &mut files.writer,
                files.segments.last(),
                files.manifest.active_capacity,
            ) {
                let buffer = &mut files.buffer;
                let copies_before = copies.len();
                let taken;
                (taken, needed) =
                    encode_fitting(segment, writer.written.0, capacity, records, buffer, copies);
                if let Some(last) = records[..taken].last() {
                    writer
                        .append(buffer, last.lrsn, capacity, copies.len() > copies_before)
                        .map_err(|error| StorageError::io(&segment.path(), error))?;
                    total += buffer.len() as u64;
                }
                records = &records[taken..];
            }
            if records.is_empty() {
                return Ok(total);
            }
            self.start_segment(files, self.segment_bytes.max(needed))?;
        }
    }

    /// Seals the active segment, if there is one, and starts the next.
    fn start_segment(&self, files: &mut Files, capacity: u32) -> Result<(), StorageError> {
        files.force()?;
        let mut manifest = files.manifest.sealed_at(files.forced);
        manifest.segments_made += 1;
        manifest.active_capacity = Some(capacity);
        let disk = &self.segment_files.disk;
        let segment = self.segment(manifest.segments_made);
        self.create_mark(files);
        let create = || {
            if capacity == self.segment_bytes
                && let Some(file) = self.spare.take_as(&**disk, &segment.name)?
            {
                return Ok((file, capacity));
            }
            let file = disk.create(&segment.name)?;
            file.set_length(capacity.into())?;
            file.sync().map(|()| (file, 0))
        };
        let (file, prewritten) = create()
            .and_then(|made| disk.sync_directory().map(|()| made))
            .at(&segment.path())?;
        self.replace_active(files, manifest)?;
        files.segments.push(segment);
        files.writer = Some(Writer::new(file, files.forced.1, prewritten));
        Ok(())
    }

    fn inspect_tail(&self, files: &Files, forced: u32) -> Result<Option<Tail>, StorageError> {
        let Some((capacity, segment)) = files.manifest.active_capacity.zip(files.segments.last())
        else {
            return Ok(None);
        };
        let file = self
            .segment_files
            .disk
            .open_to_read(&segment.name)
            .at(&segment.path())?;
        tail::inspect(segment, &*file, files.forced.0..capacity, forced).map(Some)
    }

    fn seal_at(&self, files: &mut Files, tail: Option<Tail>) -> Result<Ending, StorageError> {
        let mut torn_bytes = 0;
        if let Some((tail, segment)) = tail.zip(files.segments.last()) {
            // After a failed sync the cache shows pages that the disk never got, and only writing them again helps.
            let rewrite = || {
                let file = self.segment_files.disk.open_to_write(&segment.name)?;
                file.write_all_at(
                    &tail.unproven,
                    u64::from(tail.end) - tail.unproven.len() as u64,
                )?;
                file.sync()
            };
            rewrite().at(&segment.path())?;
            files.forced = (tail.end, tail.last_lrsn.unwrap_or(files.forced.1));
            torn_bytes = tail.torn_bytes;
            let manifest = files.manifest.sealed_at(files.forced);
            self.replace_active(files, manifest)?;
        }
        Ok(Ending {
            last_lrsn: files.forced.1,
            torn_bytes,
        })
    }

    /// Records a manifest in which the active segment is sealed, then gives back the space that it did not use.
    fn replace_active(&self, files: &mut Files, manifest: Manifest) -> Result<(), StorageError> {
        let was_active = files
            .manifest
            .active_capacity
            .and(files.segments.last().cloned());
        self.record(files, manifest)?;
        match (was_active, std::mem::take(&mut files.forced.0)) {
            (None, _) => {}
            (Some(empty), 0) => {
                files.segments.pop();
                self.discard(&empty.name);
            }
            (Some(sealed), length) => {
                let cut = self
                    .segment_files
                    .disk
                    .open_to_write(&sealed.name)
                    .and_then(|file| file.set_length(length.into()));
                if let Err(error) = cut {
                    tracing::debug!(%error, segment = sealed.name, "a sealed segment keeps its unused end");
                }
            }
        }
        Ok(())
    }

    fn record(&self, files: &mut Files, mut manifest: Manifest) -> Result<(), StorageError> {
        manifest.catalogue_generation = self.segment_files.catalogue_generation();
        files.last_attempt = files.last_attempt.max(self.generation()) + 1;
        document::write(
            &*self.segment_files.disk,
            &self.manifest_name(),
            files.last_attempt,
            &manifest,
        )?;
        self.generation.store(files.last_attempt, Relaxed);
        files.needs_mending = false;
        files.manifest = manifest;
        Ok(())
    }

    /// Removes a file that no manifest lists. One that stays is only wasted space, and the next opening tries again.
    fn discard(&self, name: &str) {
        if let Err(error) = self.segment_files.remove(name) {
            tracing::debug!(%error, "a spent segment stays");
        }
    }

    fn manifest_name(&self) -> String {
        names::manifest(&self.member)
    }

    fn segment(&self, number: u64) -> Arc<Segment> {
        self.segment_files.segment(&self.member, self.salt, number)
    }

    fn segment_number(&self, name: &str) -> Option<u64> {
        names::as_segment(name)
            .filter(|(member, _)| *member == self.member)
            .map(|(_, number)| number)
    }
}

impl Files {
    fn force(&mut self) -> Result<(), StorageError> {
        if let Some((writer, segment)) = self.writer.as_ref().zip(self.segments.last())
            && writer.written != self.forced
        {
            writer
                .file
                .sync()
                .map_err(|error| StorageError::io(&segment.path(), error))?;
            self.forced = writer.written;
        }
        Ok(())
    }
}
