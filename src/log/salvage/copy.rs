//! The second pass over the logs: copying every message that nothing is known to have removed.

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    destination::Destination,
    doubts::{Doubts, LostCopies},
    homes::{Home, Homes},
    result::{SalvageError, SalvagedMessage, Unreadable},
    scan::{self, Piece},
    source::{Part, Source},
    survey::Survey,
};
use crate::{
    log::{
        error::StorageError,
        record::{self, Address, Logged, Put, Record},
        segment::Segment,
    },
    model::{
        id::{Id, IdStem, KeySet, Lrsn},
        message::Envelope,
    },
};

pub(super) struct Copier<'a> {
    source: &'a Source,
    survey: &'a Survey,
    homes: Homes,
    destination: Destination,
    copied: KeySet,
    /// The messages that units in doubt have got, with where they now are.
    held: FxHashMap<Lrsn, Option<Address>>,
    /// By the LRSN of their prepare.
    puts_in_doubt: BTreeMap<Lrsn, Vec<Record<Arc<Envelope>>>>,
    report: Copied,
}

/// What the second pass has to report.
pub(super) struct Copied {
    pub queues: BTreeMap<String, u64>,
    pub in_doubt: Vec<String>,
    pub unreadable: Vec<Unreadable>,
    pub doubts: Doubts,
    pub has_foster_queues: bool,
}

/// Which of the records of a structure are read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Those that a recovery would read.
    Recovery,
    /// Those that its backup replaced, since the backup has lost copies.
    BeforeBackup,
}

impl<'a> Copier<'a> {
    pub fn new(
        source: &'a Source,
        survey: &'a Survey,
        homes: Homes,
        destination: Destination,
    ) -> Self {
        let undecided = survey
            .prepared
            .values()
            .filter(|unit| unit.committed.is_none());
        let held = undecided
            .flat_map(|unit| &unit.gets)
            .map(|&key| (key, None))
            .collect();
        let report = Copied {
            queues: BTreeMap::new(),
            in_doubt: Vec::new(),
            unreadable: Vec::new(),
            doubts: Doubts::new(source, survey),
            has_foster_queues: false,
        };
        let copied = KeySet::default();
        Self {
            source,
            survey,
            homes,
            destination,
            copied,
            held,
            puts_in_doubt: BTreeMap::new(),
            report,
        }
    }

    pub fn run(mut self) -> Result<Copied, SalvageError> {
        self.copy_logs(Reach::Recovery)?;
        if !self.report.doubts.lost_copies.is_empty() {
            self.copy_logs(Reach::BeforeBackup)?;
        }
        self.copy_units_in_doubt()?;
        self.report.has_foster_queues = self.homes.has_foster_queues();
        self.destination.finish(self.homes.catalogue().clone())?;
        Ok(self.report)
    }

    fn copy_logs(&mut self, reach: Reach) -> Result<(), SalvageError> {
        for (member, log) in self.source.logs.iter().enumerate() {
            for part in &log.parts {
                let Part::Segment(segment, end) = part else {
                    continue;
                };
                // The survey has reported a file that cannot be opened.
                let Ok(scanned) = scan::scan(segment, *end, self.source.catalogue.openings) else {
                    continue;
                };
                for piece in scanned.pieces {
                    if let Piece::Record(logged, place) = piece {
                        let record = SourceRecord {
                            member,
                            segment,
                            offset: place.start,
                            payload: &scanned.bytes[place],
                        };
                        self.copy_record(&logged, &record, reach)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn copy_record(
        &mut self,
        logged: &Logged<()>,
        record: &SourceRecord,
        reach: Reach,
    ) -> Result<(), SalvageError> {
        let Record::Put(put, _) = &logged.record else {
            return Ok(());
        };
        let key = put.address.key;
        let Some(home) = self.homes.find_or_define(put)?.cloned() else {
            return Ok(());
        };
        let is_in_reach = match reach {
            Reach::Recovery => is_read_by_recovery(&home, logged.lrsn, put),
            Reach::BeforeBackup => {
                let has_lost_copies = self.report.doubts.lost_copies.contains_key(&home.holder);
                has_lost_copies && !is_read_by_recovery(&home, logged.lrsn, put)
            }
        };
        let committed = match self.survey.prepared.get(&logged.lrsn) {
            Some(unit) if logged.prepared => unit.committed,
            _ => Some(true),
        };
        // A unit that was prepared before the backup had been decided by then.
        let may_stand = committed == Some(true) || committed.is_none() && reach == Reach::Recovery;
        let is_wanted =
            is_in_reach && may_stand && !self.survey.is_removed(key) && !self.copied.contains(key);
        let borders_gap = reach == Reach::Recovery
            && put.backup.is_none()
            && self
                .report
                .doubts
                .wants_landmark(record.member, logged.lrsn);
        if !is_wanted && !borders_gap {
            return Ok(());
        }
        let Some(envelope) = record.read(put)? else {
            if is_wanted {
                self.report.unreadable.push(record.unreadable());
                self.report.doubts.note_unreadable_message(record.member);
            }
            return Ok(());
        };
        let stem = IdStem::of(&self.source.catalogue.group);
        let describe = || SalvagedMessage {
            queue: home.queue.to_string(),
            id: if envelope.ids.message == Id::NONE {
                stem.id_of(key)
            } else {
                envelope.ids.message
            }
            .to_string(),
            put_at_s: envelope.put_at.since_zero().as_secs_f64(),
        };
        if borders_gap {
            self.report
                .doubts
                .note_landmark(record.member, logged.lrsn, describe());
        }
        if !is_wanted {
            return Ok(());
        }
        let doubts = &mut self.report.doubts;
        if doubts.may_have_been_removed(key)
            || reach == Reach::BeforeBackup && self.survey.lacks_old_removals
        {
            doubts.may_have_come_back.push(describe());
        }
        if reach == Reach::BeforeBackup
            && let Some(LostCopies {
                found_elsewhere, ..
            }) = doubts.lost_copies.get_mut(&home.holder)
        {
            *found_elsewhere += 1;
        }
        self.keep(
            &home,
            put,
            envelope,
            committed.is_none().then_some(logged.lrsn),
        )
    }

    fn keep(
        &mut self,
        home: &Home,
        put: &Put,
        envelope: Envelope,
        prepared: Option<Lrsn>,
    ) -> Result<(), SalvageError> {
        let key = put.address.key;
        let address = home.new_address(key);
        self.copied.insert(key);
        self.held
            .entry(key)
            .and_modify(|held| *held = Some(address));
        *self
            .report
            .queues
            .entry(home.queue.to_string())
            .or_default() += 1;
        let bytes = envelope.body.len();
        let put = Put {
            address,
            backup: None,
            sealed: home.is_encrypted,
            ..*put
        };
        let record = Record::Put(put, Arc::new(envelope));
        match prepared {
            Some(unit) => self.puts_in_doubt.entry(unit).or_default().push(record),
            None => self.destination.add(record, bytes)?,
        }
        Ok(())
    }

    fn copy_units_in_doubt(&mut self) -> Result<(), StorageError> {
        for (lrsn, unit) in &self.survey.prepared {
            if unit.committed.is_some() || *lrsn < self.source.catalogue.floor {
                continue;
            }
            let mut records = self.puts_in_doubt.remove(lrsn).unwrap_or_default();
            for key in &unit.gets {
                records.extend(self.held.get(key).copied().flatten().map(Record::Removal));
            }
            if !records.is_empty() {
                let xid = unit
                    .xid
                    .clone()
                    .unwrap_or_else(|| format!("salvaged-{}", lrsn.0));
                self.report.in_doubt.push(xid.clone());
                self.destination.add_in_doubt(unit.member, xid, records)?;
            }
        }
        Ok(())
    }
}

/// A later backup than the catalogued one counts too: whatever removed one of its messages is after the replay point.
fn is_read_by_recovery(home: &Home, lrsn: Lrsn, put: &Put) -> bool {
    match (put.backup, &home.point.backup) {
        (Some(backup), Some(catalogued)) => backup >= catalogued.id,
        (Some(backup), None) => backup >= home.point.replay_from,
        (None, _) => lrsn >= home.point.replay_from,
    }
}

struct SourceRecord<'a> {
    member: usize,
    segment: &'a Segment,
    offset: usize,
    payload: &'a [u8],
}

impl SourceRecord<'_> {
    fn read(&self, put: &Put) -> Result<Option<Envelope>, StorageError> {
        let segment_files = &self.segment.segment_files;
        if put.sealed && segment_files.cipher.is_none() {
            return Err(StorageError::MissingKey {
                path: segment_files.disk.path(""),
            });
        }
        Ok(record::decode_envelope(
            self.payload.into(),
            segment_files.cipher.as_deref(),
        ))
    }

    fn unreadable(&self) -> Unreadable {
        Unreadable {
            file: self.segment.name.clone(),
            offset: Some(self.offset as u64),
            bytes: Some(self.payload.len() as u64),
            fault: "a message was encrypted with another key, or written by a later release"
                .to_owned(),
        }
    }
}
