//! Copying what is intact in a damaged directory to a new one.
//!
//! A recovery stops at the first damage. A salvage reads past it, in two passes: one for what was removed and what
//! cannot be read, and one to copy the rest.

mod copy;
mod destination;
mod doubts;
mod homes;
mod result;
mod scan;
mod source;
mod survey;

use std::{path::Path, sync::Arc};

pub use self::result::{MissingMessages, Salvage, SalvageError, SalvagedMessage, Unreadable};
use self::{copy::Copier, destination::Destination, homes::Homes, source::Source, survey::Survey};
use super::{
    cipher::Cipher,
    error::{At, StorageError},
    segment::SegmentFiles,
    store,
};
use crate::{
    model::{JSON_SCHEMA, id::Lrsn, key::Key},
    platform::{
        disk::Disk,
        live::{self, RealDisk},
    },
};

const FOSTER_QUEUES: &str =
    "Messages whose queues the catalogue does not know are on new queues named SALVAGED.*.";
const LOST_RESOLUTIONS: &str = "A unit in doubt may have been decided by a record that could not be read. Ask its \
    coordinator before you resolve it.";

/// Copies the definitions and every intact message of the group in `directory` to `out`, which then opens as any
/// group's directory does. Messages keep their ids and their order, and prepared units of work stay in doubt.
///
/// It blocks, and never changes `directory`. A group with encrypted structures needs its `key`.
///
/// # Errors
/// If the directory is in use, holds no group, or needs another key or a newer plexq; or if `out` has files in it or
/// cannot be written.
pub fn salvage(
    directory: impl AsRef<Path>,
    out: impl AsRef<Path>,
    key: Option<&Key>,
) -> Result<Salvage, SalvageError> {
    let directory = directory.as_ref();
    let out = out.as_ref();
    let disk =
        RealDisk::existing(directory).map_err(|_| SalvageError::NoGroup(directory.to_owned()))?;
    let _directory_lock = store::lock(&disk)?;
    let cipher = key
        .map(Cipher::with_random_stem)
        .transpose()
        .at(directory)?
        .map(Arc::new);
    let segment_files = Arc::new(SegmentFiles::new(Arc::new(disk), cipher.clone()));
    let source = Source::read(&segment_files)?;
    source
        .catalogue
        .clone()
        .match_key(cipher.as_deref(), directory)?;

    let new_disk = empty_directory(out, &segment_files.disk.path(""))?;
    let survey = Survey::of(&source);
    let opening = source.catalogue.openings.max(survey.last_lrsn.opening()) + 1;
    if opening >= Lrsn::MAX_OPENINGS {
        return Err(StorageError::Exhausted {
            path: directory.to_owned(),
        }
        .into());
    }
    let homes = Homes::new(&source.catalogue, live::random());
    let destination =
        Destination::create(Arc::clone(&new_disk), cipher, homes.catalogue(), opening)?;
    let copied = Copier::new(&source, &survey, homes, destination).run();
    let copied = copied.inspect_err(|_| remove_unfinished(&*new_disk))?;

    let may_be_missing = copied.doubts.may_be_missing(&source);
    let mut notes = source.notes;
    if copied.has_foster_queues {
        notes.push(FOSTER_QUEUES.to_owned());
    }
    if !copied.in_doubt.is_empty() && !survey.gaps.is_empty() {
        notes.push(LOST_RESOLUTIONS.to_owned());
    }
    Ok(Salvage {
        schema: JSON_SCHEMA,
        directory: directory.to_owned(),
        out: out.to_owned(),
        queues: copied.queues,
        in_doubt: copied.in_doubt,
        unreadable: [source.unreadable, survey.unreadable, copied.unreadable].concat(),
        may_be_missing,
        may_have_come_back: copied.doubts.may_have_come_back,
        notes,
    })
}

fn empty_directory(out: &Path, source: &Path) -> Result<Arc<dyn Disk>, SalvageError> {
    let absolute = std::path::absolute(out).at(out)?;
    let nearest = absolute
        .ancestors()
        .find_map(|ancestor| RealDisk::existing(ancestor).ok());
    if nearest.is_some_and(|nearest| nearest.path("").starts_with(source)) {
        return Err(SalvageError::BadDestination(out.to_owned()));
    }
    let disk = RealDisk::at(out).at(out)?;
    if !disk.list().at(out)?.is_empty() {
        return Err(SalvageError::BadDestination(out.to_owned()));
    }
    Ok(Arc::new(disk))
}

/// The directory was empty, so everything in it is this salvage's.
fn remove_unfinished(disk: &dyn Disk) {
    for name in disk.list().unwrap_or_default() {
        // What stays has no catalogue, so it cannot pass for a group.
        let _ = disk.remove(&name);
    }
}

/// An error's cause, without its path and its advice to salvage.
fn fault_of(error: &StorageError) -> String {
    match error {
        StorageError::Damaged { fault, .. } => (*fault).to_owned(),
        StorageError::Missing { .. } => "it is missing".to_owned(),
        StorageError::Io { error, .. } => error.to_string(),
        other => other.to_string(),
    }
}
