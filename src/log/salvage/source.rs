//! What a damaged directory's small files still say: its catalogue, and which segments each log should have.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::result::{SalvageError, Unreadable};
use crate::{
    log::{
        catalogue::Catalogue,
        document::{self, Document, Found},
        error::{At, StorageError},
        forced::{KnownEnd, Marks},
        manifest::Manifest,
        names::{self, CATALOGUE},
        segment::{Segment, SegmentFiles},
    },
    model::{
        id::Lrsn,
        layout::Layout,
        name::{GroupName, MemberName},
    },
};

pub(super) struct Source {
    /// If it was lost, this one has only the members.
    pub catalogue: Catalogue,
    /// False if it was lost, or another file shows that there was a later one.
    pub catalogue_is_current: bool,
    pub logs: Vec<SourceLog>,
    pub unreadable: Vec<Unreadable>,
    pub notes: Vec<String>,
}

pub(super) struct SourceLog {
    pub member: MemberName,
    /// In the order that they were written.
    pub parts: Vec<Part>,
}

pub(super) enum Part {
    Segment(Arc<Segment>, End),
    /// One or more segments that are not there.
    Absent {
        name: String,
        bytes: Option<u32>,
        last_lrsn: Option<Lrsn>,
    },
    /// Segments that no recovery needed any more.
    Reclaimed,
    /// No file says where the log ended, so more may have followed.
    UnknownEnd,
}

/// What is known of where a segment's records end.
#[derive(Clone, Copy)]
pub(super) enum End {
    Sealed {
        length: u32,
        last_lrsn: Lrsn,
    },
    /// It was being written. Its file has `capacity` bytes, of which at least `forced` were durable.
    Active {
        capacity: u32,
        forced: u32,
    },
    Unknown {
        forced: u32,
    },
}

/// What is left of one member's manifest and mark.
struct LogFiles {
    member: MemberName,
    salt: Option<u64>,
    manifest: Option<Manifest>,
    manifest_is_current: bool,
    known: KnownEnd,
    numbers: BTreeSet<u64>,
}

impl Source {
    pub fn read(segment_files: &Arc<SegmentFiles>) -> Result<Self, SalvageError> {
        let directory = segment_files.disk.path("");
        let file_names = segment_files.disk.list().at(&directory)?;
        let mut unreadable = Vec::new();
        let found = read_document::<Catalogue>(segment_files, CATALOGUE, &mut unreadable)?;
        let members = match &found {
            Some(found) => found.value.members.clone(),
            None => members_named_in(&file_names),
        };
        let catalogue = found.as_ref().map(|found| &found.value);
        let recorded = catalogue.map_or(&[][..], |catalogue| &catalogue.forced_ends);
        let marks = Marks::read(&*segment_files.disk, &members, recorded);
        let mut logs = Vec::new();
        for (index, member) in members.iter().enumerate() {
            logs.push(LogFiles::read(
                segment_files,
                member,
                index,
                catalogue,
                &marks,
                &file_names,
                &mut unreadable,
            )?);
        }
        if logs.iter().all(|log| log.salt.is_none()) {
            return Err(SalvageError::NoGroup(directory));
        }

        let newest_known = logs
            .iter()
            .map(LogFiles::catalogue_generation)
            .max()
            .unwrap_or(0);
        let catalogue_is_current = found
            .as_ref()
            .is_some_and(|found| found.generation >= newest_known && found.cut_at.is_none());
        let mut notes = Vec::new();
        if found.is_none() {
            notes.push(LOST_CATALOGUE.to_owned());
        } else if !catalogue_is_current {
            notes.push(OLD_CATALOGUE.to_owned());
        }
        let catalogue = match found {
            Some(found) => found.value,
            None => Catalogue::new(GroupName::default(), members, Layout::default(), 0),
        };
        let logs = logs
            .into_iter()
            .map(|log| log.into_parts(segment_files, catalogue_is_current))
            .collect();
        Ok(Self {
            catalogue,
            catalogue_is_current,
            logs,
            unreadable,
            notes,
        })
    }
}

const LOST_CATALOGUE: &str = "The catalogue is lost, and with it every name and definition. The new group is named \
    QSG1; if the old one was not, the MsgIds that it had generated have changed.";
const OLD_CATALOGUE: &str = "The catalogue is older than the logs. Definitions made since are lost, and a queue that \
    was cleared or deleted since has its messages again.";

impl LogFiles {
    fn read(
        segment_files: &SegmentFiles,
        member: &MemberName,
        index: usize,
        catalogue: Option<&Catalogue>,
        marks: &Marks,
        file_names: &[String],
        unreadable: &mut Vec<Unreadable>,
    ) -> Result<Self, StorageError> {
        let name = names::manifest(member);
        let mut found = read_document::<Manifest>(segment_files, &name, unreadable)?;
        let salt = match catalogue {
            Some(catalogue) => Some(catalogue.salt_of_log(index)),
            None => found.as_ref().map(|found| found.value.salt),
        };
        if found
            .take_if(|found| Some(found.value.salt) != salt)
            .is_some()
        {
            unreadable.push(Unreadable::whole_file(&name, "it belongs to another log"));
        }
        let segments = file_names.iter().filter_map(|name| names::as_segment(name));
        let numbers: BTreeSet<_> = segments
            .filter(|(owner, _)| owner == member)
            .map(|(_, number)| number)
            .collect();
        let known = marks.about(member, salt.unwrap_or(0));
        let least_generation =
            catalogue.map_or(0, |catalogue| catalogue.manifest_generation(index));
        let manifest_is_current = found.as_ref().is_some_and(|found| {
            found.generation >= least_generation && found.value.segments_made >= known.end.segment
        });
        if found.is_some() && !manifest_is_current {
            unreadable.push(Unreadable::whole_file(
                &name,
                "it is older than the other files",
            ));
        }
        let manifest = found.map(|found| found.value);
        Ok(Self {
            member: member.clone(),
            salt,
            manifest,
            manifest_is_current,
            known,
            numbers,
        })
    }

    fn catalogue_generation(&self) -> u64 {
        let of_manifest = self
            .manifest
            .as_ref()
            .map_or(0, |manifest| manifest.catalogue_generation);
        of_manifest.max(self.known.catalogue_generation.unwrap_or(0))
    }

    /// Every segment that is there or that some file says should be.
    fn expected(&self) -> BTreeMap<u64, End> {
        let mut expected = BTreeMap::new();
        let marked = (self.known.end.segment > 0).then_some(self.known.end.segment);
        let segments_made = self
            .manifest
            .as_ref()
            .map_or(0, |manifest| manifest.segments_made);
        for number in self.numbers.iter().copied().chain(marked) {
            // What the manifest has dropped is left over from a reclamation.
            if number > segments_made {
                expected.insert(
                    number,
                    End::Unknown {
                        forced: self.known.end.length_of(number),
                    },
                );
            }
        }
        let Some(manifest) = &self.manifest else {
            return expected;
        };
        for sealed in &manifest.sealed {
            expected.insert(
                sealed.number,
                End::Sealed {
                    length: sealed.length,
                    last_lrsn: sealed.last_lrsn,
                },
            );
        }
        if let Some(capacity) = manifest.active_capacity {
            let forced = self.known.end.length_of(segments_made);
            let is_last =
                self.manifest_is_current && expected.range(segments_made + 1..).next().is_none();
            let end = if is_last {
                End::Active { capacity, forced }
            } else {
                End::Unknown { forced }
            };
            expected.insert(segments_made, end);
        }
        expected
    }

    fn into_parts(
        self,
        segment_files: &Arc<SegmentFiles>,
        catalogue_is_current: bool,
    ) -> SourceLog {
        let segments_made = self
            .manifest
            .as_ref()
            .map_or(0, |manifest| manifest.segments_made);
        let absent = |number, bytes, last_lrsn| Part::Absent {
            name: names::segment(&self.member, number),
            bytes,
            last_lrsn,
        };
        let skipped = |first: u64, last: u64| {
            // An older catalogue needs log that a later one let go.
            if last <= segments_made && catalogue_is_current {
                Part::Reclaimed
            } else {
                absent(first, None, None)
            }
        };
        let mut parts = Vec::new();
        let mut next = 1;
        for (number, end) in self.expected() {
            if number > next {
                parts.push(skipped(next, number - 1));
            }
            next = number.saturating_add(1);
            parts.push(
                match (self.salt.filter(|_| self.numbers.contains(&number)), end) {
                    (Some(salt), _) => {
                        Part::Segment(segment_files.segment(&self.member, salt, number), end)
                    }
                    (None, End::Sealed { length, last_lrsn }) => {
                        absent(number, Some(length), Some(last_lrsn))
                    }
                    (None, _) => absent(number, None, None),
                },
            );
        }
        if segments_made >= next {
            parts.push(skipped(next, segments_made));
        }
        // Only the member's own mark is written after its every force.
        let has_own_mark = self.known.catalogue_generation.is_some() && self.known.end.segment > 0;
        if !self.manifest_is_current && !has_own_mark {
            parts.push(Part::UnknownEnd);
        }
        SourceLog {
            member: self.member,
            parts,
        }
    }
}

/// `None` if no copy can be used. A later release's file is no damage, so it stops the salvage.
fn read_document<T: Document>(
    segment_files: &SegmentFiles,
    name: &str,
    unreadable: &mut Vec<Unreadable>,
) -> Result<Option<Found<T>>, StorageError> {
    match document::read_any::<T>(&*segment_files.disk, name) {
        Ok(found) => {
            if let Some(copy) = &found.bad_copy {
                unreadable.push(Unreadable::whole_file(
                    copy,
                    "it is damaged, missing or old; its twin was used",
                ));
            }
            if found.cut_at.is_some() {
                unreadable.push(Unreadable::whole_file(
                    name,
                    "its latest changes are damaged; the rest was used",
                ));
            }
            Ok(Some(found))
        }
        Err(error @ (StorageError::NewerFormat { .. } | StorageError::UnknownField { .. })) => {
            Err(error)
        }
        Err(error) => {
            unreadable.push(Unreadable::whole_file(name, super::fault_of(&error)));
            Ok(None)
        }
    }
}

fn members_named_in(file_names: &[String]) -> Vec<MemberName> {
    let mut members = BTreeSet::new();
    for name in file_names {
        members.extend(names::as_manifest(name));
        members.extend(names::as_segment(name).map(|(member, _)| member));
    }
    members.into_iter().collect()
}
