//! A group's directory, held by one process at a time: the catalogue and every member's log.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{
    catalogue::Catalogue,
    cipher::Cipher,
    document,
    error::{At, StorageError},
    member_log::MemberLog,
    segment::Shelf,
};
use crate::{model::id::Lrsn, platform::disk::Disk};

const CATALOGUE: &str = "catalogue";

pub(crate) struct Store {
    shelf: Arc<Shelf>,
    pub logs: Vec<MemberLog>,
    /// The lock on the directory, until the store is closed. Holding this mutex is the right to edit the catalogue.
    tenancy: Mutex<Option<Box<dyn Send>>>,
}

pub(crate) struct Opened {
    pub store: Store,
    pub catalogue: Catalogue,
    /// For each member, the bytes trimmed from its log.
    pub torn_bytes: Vec<u64>,
}

#[derive(Clone)]
pub(crate) struct StoreOptions {
    pub cipher: Option<Arc<Cipher>>,
    pub segment_bytes: u32,
    /// Empties every structure, so that no log is needed, and sets aside those that cannot be read.
    pub cold_start: bool,
}

/// The sole right to write the catalogue.
pub(crate) struct Editor<'a> {
    disk: &'a dyn Disk,
    _tenancy: MutexGuard<'a, Option<Box<dyn Send>>>,
}

pub(crate) enum WriteFailure {
    Unchanged(StorageError),
    /// The next opening may find either catalogue, so nothing more may be logged under the old one.
    Unknown(StorageError),
}

impl Store {
    /// Opens the directory, or fills an empty one from `seed`. Every log is read before any is trimmed.
    pub fn open(disk: Arc<dyn Disk>, seed: Option<Catalogue>, options: &StoreOptions) -> Result<Opened, StorageError> {
        let directory = disk.path("");
        let lock = disk.lock().at(&directory)?.ok_or_else(|| StorageError::InUse { path: directory.clone() })?;
        let names = disk.list().at(&directory)?;
        let (mut catalogue, is_new) = match (document::read::<Catalogue>(&*disk, CATALOGUE), seed) {
            (Err(StorageError::Missing { .. }), Some(seed)) if !names.iter().any(|name| is_segment(name)) => {
                (seed, true)
            }
            (found, _) => (found?, false),
        };
        if catalogue.openings >= Lrsn::MAX_OPENINGS {
            return Err(StorageError::Exhausted { path: directory });
        }
        // What a crashed process renamed may not be durable yet.
        disk.sync_directory().at(&directory)?;

        let shelf = Arc::new(Shelf::new(disk, options.cipher.clone()));
        let logs = (catalogue.members.iter().zip(0..))
            .map(|(member, index)| {
                MemberLog::new(
                    member.clone(),
                    Arc::clone(&shelf),
                    catalogue.salt.wrapping_add(index),
                    options.segment_bytes,
                )
            })
            .collect();
        let store = Self { shelf, logs, tenancy: Mutex::new(Some(lock)) };
        if options.cold_start {
            // Nothing that the old key encrypted will be read again.
            catalogue.key_proof = None;
        }
        store.match_key(&mut catalogue)?;
        if is_new {
            store.logs.iter().try_for_each(|log| log.start_empty(&names))?;
            store.edit()?.write(&catalogue)?;
        } else if options.cold_start {
            store.start_cold(&mut catalogue, &names)?;
        }
        let names = store.shelf.disk.list().at(&directory)?;
        let tails = store.logs.iter().map(|log| log.load(&names)).collect::<Result<Vec<_>, _>>()?;
        let endings = store.logs.iter().zip(tails).map(|(log, tail)| Ok(log.settle(tail, &names)?.torn_bytes));
        let torn_bytes = endings.collect::<Result<_, StorageError>>()?;
        Ok(Opened { store, catalogue, torn_bytes })
    }

    fn start_cold(&self, catalogue: &mut Catalogue, names: &[String]) -> Result<(), StorageError> {
        let next = Lrsn::first_of(catalogue.openings + 1);
        catalogue.structures.clear();
        catalogue.match_layout(next);
        catalogue.raise_floor(next);
        self.edit()?.write(catalogue)?;
        self.logs.iter().filter(|log| log.load(names).is_err()).try_for_each(|log| log.start_empty(names))
    }

    /// Checks the key against a catalogue that needs one, and binds it to one that has just come to.
    pub fn match_key(&self, catalogue: &mut Catalogue) -> Result<(), StorageError> {
        let path = || self.shelf.disk.path("");
        catalogue.key_proof = match (&self.shelf.cipher, catalogue.key_proof.take()) {
            _ if !catalogue.layout.needs_key() => None,
            (None, _) => return Err(StorageError::MissingKey { path: path() }),
            (Some(cipher), Some(proof)) if !cipher.accepts(&proof) => {
                return Err(StorageError::WrongKey { path: path() });
            }
            (Some(cipher), proof) => proof.or_else(|| Some(cipher.proof())),
        };
        Ok(())
    }

    pub fn edit(&self) -> Result<Editor<'_>, StorageError> {
        let tenancy = self.tenancy.lock();
        tenancy.as_ref().ok_or(StorageError::Stopped)?;
        Ok(Editor { disk: &*self.shelf.disk, _tenancy: tenancy })
    }

    /// Keeps out others who would open the directory in this closed store's place.
    pub fn exclusively(&self) -> impl Sized {
        self.tenancy.lock()
    }

    /// Removes what no log needs any more. `floor` must be durable in the catalogue.
    pub fn reclaim(&self, floor: Lrsn) -> Result<(), StorageError> {
        self.logs.iter().try_for_each(|log| log.reclaim(floor))
    }

    /// If the disk cannot say, puts go ahead, and a write that does not fit stops its member.
    pub fn free_bytes(&self) -> u64 {
        self.shelf.disk.free_bytes().unwrap_or(u64::MAX)
    }

    /// Waits for writes in progress, refuses all later ones, and lets go of the directory.
    pub fn close(&self) {
        let mut tenancy = self.tenancy.lock();
        self.logs.iter().for_each(MemberLog::close);
        *tenancy = None;
    }
}

impl Editor<'_> {
    pub fn write(&self, catalogue: &Catalogue) -> Result<(), WriteFailure> {
        let staged = document::stage(self.disk, CATALOGUE, catalogue).map_err(WriteFailure::Unchanged)?;
        staged.publish().map_err(WriteFailure::Unknown)
    }
}

impl From<WriteFailure> for StorageError {
    fn from((WriteFailure::Unchanged(error) | WriteFailure::Unknown(error)): WriteFailure) -> Self {
        error
    }
}

/// Whether a file is named as a segment of any member's log would be.
fn is_segment(name: &str) -> bool {
    let parts = name.strip_suffix(".log").and_then(|stem| stem.split_once('-'));
    parts.is_some_and(|(member, number)| member.len() <= 4 && number.len() >= 8 && number.parse::<u64>().is_ok())
}
