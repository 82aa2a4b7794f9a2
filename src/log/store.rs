//! A group's directory, held by one process at a time: the catalogue and every member's log.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{
    amendment::Amendment,
    catalogue::Catalogue,
    cipher::Cipher,
    document::{self, FORMAT_VERSION, Found, Lengths, WriteFailure},
    error::{At, StorageError},
    forced::{ForcedEnd, Marks},
    member_log::MemberLog,
    names::{self, CATALOGUE},
    segment::SegmentFiles,
};
use crate::{model::id::Lrsn, platform::disk::Disk};

pub(crate) struct Store {
    segment_files: Arc<SegmentFiles>,
    logs: Vec<MemberLog>,
    /// Held across a write of the catalogue, so that closing waits for one.
    access: Mutex<Access>,
}

struct Access {
    /// `None` once the store is closed.
    directory_lock: Option<Box<dyn Send>>,
    /// The latest that a write has been given, whether or not it succeeded.
    generation: u64,
    /// `None` if the catalogue must next be written whole.
    lengths: Option<Lengths>,
}

pub(crate) struct Opened {
    pub store: Store,
    pub catalogue: Catalogue,
    /// For each member, the bytes trimmed from its log.
    pub torn_bytes: Vec<u64>,
    /// The copies of the catalogue and the manifests that were damaged, missing or older than their twins.
    pub bad_copies: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct StoreOptions {
    pub cipher: Option<Arc<Cipher>>,
    pub segment_bytes: u32,
    /// Empties every structure, so that no log is needed, and sets aside those that cannot be read.
    pub cold_start: bool,
    /// Forced marks only show up damage and older copies, which a modelled run's disk never has.
    pub keeps_marks: bool,
}

/// A directory whose catalogue has been read, and in which nothing has changed yet.
pub(crate) struct Unopened {
    disk: Arc<dyn Disk>,
    directory_lock: Box<dyn Send>,
    names: Vec<String>,
    found: Found<Catalogue>,
    is_new: bool,
}

impl Unopened {
    /// `seed` stands for the catalogue of a directory that has no group.
    pub fn read(disk: Arc<dyn Disk>, seed: Option<Catalogue>) -> Result<Self, StorageError> {
        let directory = disk.path("");
        let directory_lock = lock(&*disk)?;
        let names = disk.list().at(&directory)?;
        let has_segments = names.iter().any(|name| names::as_segment(name).is_some());
        let (found, is_new) = match (document::read::<Catalogue>(&*disk, CATALOGUE), seed) {
            (Err(StorageError::Missing { .. }), Some(value)) if !has_segments => (
                Found {
                    value,
                    generation: 0,
                    version: FORMAT_VERSION,
                    bad_copy: None,
                    is_amended: false,
                    cut_at: None,
                },
                true,
            ),
            (found, _) => (found?, false),
        };
        if found.value.openings >= Lrsn::MAX_OPENINGS {
            return Err(StorageError::Exhausted { path: directory });
        }
        Ok(Self {
            disk,
            directory_lock,
            names,
            found,
            is_new,
        })
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.found.value
    }

    /// Every log is read before any is trimmed.
    pub fn open(self, options: &StoreOptions) -> Result<Opened, StorageError> {
        let Self {
            disk,
            directory_lock,
            names,
            found,
            is_new,
        } = self;
        let Found {
            value: mut catalogue,
            generation,
            version,
            bad_copy,
            is_amended,
            ..
        } = found;
        let directory = disk.path("");
        // What a crashed process renamed may not be durable yet.
        disk.sync_directory().at(&directory)?;

        let store = Store::new(disk, directory_lock, &catalogue, generation, options);
        if options.cold_start {
            // Nothing that the old key encrypted will be read again.
            catalogue.key_proof = None;
        }
        store.match_key(&mut catalogue)?;
        if version < FORMAT_VERSION && catalogue.layout.needs_key() {
            catalogue.clear_ids_before = Lrsn::first_of(catalogue.openings + 1);
        }
        if is_new {
            store.remove_marks();
            for log in &store.logs {
                log.start_empty(&names)?;
            }
            store.write_catalogue(&mut catalogue)?;
        } else if options.cold_start {
            store.start_cold(&mut catalogue, &names)?;
        }
        let names = store.segment_files.disk.list().at(&directory)?;
        let mut bad_copies = Vec::from_iter(bad_copy);
        let mut tails = Vec::new();
        let marks = store.read_marks(&catalogue);
        for log in &store.logs {
            let loaded = log.load(&names, &marks, catalogue.openings)?;
            bad_copies.extend(loaded.bad_copy);
            tails.push(loaded.tail);
        }
        if is_amended {
            // What a crashed process appended may not be durable yet.
            store.write_catalogue(&mut catalogue)?;
        }
        let mut torn_bytes = Vec::new();
        for (log, tail) in store.logs.iter().zip(tails) {
            torn_bytes.push(log.settle(tail, &names)?.torn_bytes);
        }
        Ok(Opened {
            store,
            catalogue,
            torn_bytes,
            bad_copies,
        })
    }
}

impl Store {
    /// A store that has read no log yet.
    pub(super) fn new(
        disk: Arc<dyn Disk>,
        directory_lock: Box<dyn Send>,
        catalogue: &Catalogue,
        generation: u64,
        options: &StoreOptions,
    ) -> Self {
        let mut segment_files = SegmentFiles::new(disk, options.cipher.clone());
        segment_files.keeps_marks = options.keeps_marks;
        let segment_files = Arc::new(segment_files);
        segment_files.set_catalogue_generation(generation);
        let mut logs = Vec::new();
        for (index, member) in catalogue.members.iter().enumerate() {
            let salt = catalogue.salt_of_log(index);
            let least_generation = catalogue.manifest_generation(index);
            logs.push(MemberLog::new(
                member.clone(),
                Arc::clone(&segment_files),
                salt,
                options.segment_bytes,
                least_generation,
            ));
        }
        let access = Mutex::new(Access {
            directory_lock: Some(directory_lock),
            generation,
            lengths: None,
        });
        Self {
            segment_files,
            logs,
            access,
        }
    }

    pub(super) fn logs(&self) -> &[MemberLog] {
        &self.logs
    }

    pub fn log(&self, member: usize) -> &MemberLog {
        &self.logs[member]
    }

    /// The forced bytes in all the logs that may hold records from `from` on.
    pub fn bytes_from(&self, from: Lrsn) -> Result<u64, StorageError> {
        let mut bytes = 0;
        for log in &self.logs {
            for extent in log.extents_from(from)? {
                bytes += u64::from(extent.length);
            }
        }
        Ok(bytes)
    }

    fn start_cold(&self, catalogue: &mut Catalogue, names: &[String]) -> Result<(), StorageError> {
        let marks = self.read_marks(catalogue);
        let unreadable: Vec<_> = self
            .logs
            .iter()
            .filter(|log| log.load(names, &marks, catalogue.openings).is_err())
            .collect();
        let next = Lrsn::first_of(catalogue.openings + 1);
        catalogue.structures.clear();
        catalogue.page_sets.clear();
        catalogue.match_layout(next);
        catalogue.raise_floor(next);
        // They may speak of segments whose numbers will be used again.
        catalogue.forced_ends.clear();
        self.remove_marks();
        self.write_catalogue(catalogue)?;
        unreadable
            .into_iter()
            .try_for_each(|log| log.start_empty(names))
    }

    fn read_marks(&self, catalogue: &Catalogue) -> Marks {
        let disk = &*self.segment_files.disk;
        Marks::read(disk, &catalogue.members, &catalogue.forced_ends)
    }

    fn remove_marks(&self) {
        for log in &self.logs {
            log.remove_forced_mark();
        }
    }

    /// Checks the key against a catalogue that needs one, and binds it to one that has just come to.
    pub fn match_key(&self, catalogue: &mut Catalogue) -> Result<(), StorageError> {
        catalogue.match_key(
            self.segment_files.cipher.as_deref(),
            &self.segment_files.disk.path(""),
        )
    }

    /// Counts this opening, which must be durable before anything is appended. It also brings every document to the
    /// current format with both its copies, and keeps other users out of the files.
    pub fn count_opening(&self, catalogue: &mut Catalogue) -> Result<(), StorageError> {
        catalogue.openings += 1;
        self.make_private()?;
        self.logs.iter().try_for_each(MemberLog::mend_manifest)?;
        Ok(self.write_catalogue(catalogue)?)
    }

    /// After [`WriteFailure::Unknown`], nothing more may be logged under the old catalogue.
    pub fn write_catalogue(&self, catalogue: &mut Catalogue) -> Result<(), WriteFailure> {
        let mut access = self.open_access().map_err(WriteFailure::Unchanged)?;
        catalogue.manifest_generations = self.logs.iter().map(MemberLog::generation).collect();
        catalogue.forced_ends = self.forced_ends_since(&catalogue.forced_ends);
        access.generation += 1;
        access.lengths = None;
        access.lengths = Some(document::write(
            &*self.segment_files.disk,
            CATALOGUE,
            access.generation,
            catalogue,
        )?);
        self.segment_files
            .set_catalogue_generation(access.generation);
        Ok(())
    }

    /// Makes an amendment of `current` durable.
    pub fn amend_catalogue(
        &self,
        current: &Catalogue,
        amendment: &mut Amendment,
    ) -> Result<(), WriteFailure> {
        amendment.manifest_generations = self.logs.iter().map(MemberLog::generation).collect();
        amendment.forced_ends = self.forced_ends_since(&current.forced_ends);
        if !self.try_append(amendment)? {
            let mut amended = current.clone();
            amended.amend(amendment);
            self.write_catalogue(&mut amended)?;
            amendment.manifest_generations = amended.manifest_generations;
        }
        self.logs[0].mark_catalogue();
        Ok(())
    }

    /// False if the catalogue must be written whole instead.
    fn try_append(&self, amendment: &Amendment) -> Result<bool, WriteFailure> {
        let disk = &*self.segment_files.disk;
        let mut access = self.open_access().map_err(WriteFailure::Unchanged)?;
        let Some(lengths) = access.lengths.take() else {
            return Ok(false);
        };
        if !lengths.has_room_to_amend() || !document::has_lengths(disk, CATALOGUE, lengths) {
            return Ok(false);
        }
        access.generation += 1;
        let lengths = document::append(disk, CATALOGUE, lengths, access.generation, amendment)?;
        access.lengths = Some(lengths);
        self.segment_files
            .set_catalogue_generation(access.generation);
        Ok(true)
    }

    /// How far each log has been forced. One that has not been in this opening keeps what was `recorded`.
    fn forced_ends_since(&self, recorded: &[ForcedEnd]) -> Vec<ForcedEnd> {
        let mut ends = self.segment_files.forced_ends.lock().clone();
        for end in &mut ends {
            if let Some(&earlier) = recorded.iter().find(|earlier| earlier.salt == end.salt) {
                *end = earlier.max(*end);
            }
        }
        ends
    }

    /// Removes what no log needs any more. `floor` must be durable in the catalogue.
    pub fn reclaim(&self, floor: Lrsn) -> Result<(), StorageError> {
        self.logs.iter().try_for_each(|log| log.reclaim(floor))
    }

    /// If the disk cannot say, puts go ahead, and a write that does not fit stops its member.
    pub fn free_bytes(&self) -> u64 {
        self.segment_files.disk.free_bytes().unwrap_or(u64::MAX)
    }

    /// Seals every log, and records in the catalogue how each ended, so that no older copy of one can pass for it.
    pub fn seal(&self, catalogue: &mut Catalogue) -> Result<(), StorageError> {
        let mut outcome = Ok(());
        for log in &self.logs {
            outcome = outcome.and(log.fence_and_seal(u64::MAX).map(drop));
        }
        outcome?;
        if !self
            .logs
            .iter()
            .map(MemberLog::generation)
            .eq(catalogue.manifest_generations.iter().copied())
        {
            self.write_catalogue(catalogue)?;
        }
        self.remove_marks();
        Ok(())
    }

    /// Waits for writes in progress, refuses all later ones, and lets go of the directory.
    pub fn close(&self) {
        let mut access = self.access.lock();
        self.logs.iter().for_each(MemberLog::close);
        access.directory_lock = None;
    }

    fn open_access(&self) -> Result<MutexGuard<'_, Access>, StorageError> {
        Some(self.access.lock())
            .filter(|access| access.directory_lock.is_some())
            .ok_or(StorageError::Stopped)
    }

    /// A directory that also holds others' files, such as a home directory, keeps its permissions.
    pub(super) fn make_private(&self) -> Result<(), StorageError> {
        let disk = &*self.segment_files.disk;
        let (mut own, others): (Vec<_>, Vec<_>) = disk
            .list()
            .at(&disk.path(""))?
            .into_iter()
            .partition(|name| names::is_own(name));
        if others.is_empty() {
            own.push(String::new());
        }
        for name in own {
            // Only its owner may do this, and some file systems have no permissions.
            if let Err(error) = disk.make_private(&name) {
                tracing::warn!(%error, path = %disk.path(&name).display(), "it cannot be made private");
            }
        }
        Ok(())
    }
}

pub(super) fn lock(disk: &dyn Disk) -> Result<Box<dyn Send>, StorageError> {
    let path = disk.path("");
    disk.lock().at(&path)?.ok_or(StorageError::InUse { path })
}
