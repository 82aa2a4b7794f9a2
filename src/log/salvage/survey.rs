//! The first pass over the logs: every removal and resolution, and every gap.

use std::collections::BTreeMap;

use super::{
    result::Unreadable,
    scan::{self, Damage, Piece},
    source::{End, Part, Source},
};
use crate::{
    log::{
        frame::HEADER_BYTES,
        record::{Logged, REMOVAL_BYTES, Record, SHORTEST_PUT_BYTES},
    },
    model::id::{KeySet, Lrsn},
};

#[derive(Default)]
pub(super) struct Survey {
    /// The keys of the messages that are surely gone.
    removed: KeySet,
    /// By the LRSN of their prepare.
    pub prepared: BTreeMap<Lrsn, PreparedUnit>,
    /// How many of each backup's copies are intact.
    pub copies: BTreeMap<Lrsn, u64>,
    /// Only those that a recovery would have read.
    pub gaps: Vec<Gap>,
    /// Removals whose puts must have been in a gap.
    pub puts_accounted_for: u64,
    /// Whether a removal from before the backups may have gone unread.
    pub lacks_old_removals: bool,
    pub last_lrsn: Lrsn,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Default)]
pub(super) struct PreparedUnit {
    pub xid: Option<String>,
    pub member: usize,
    pub committed: Option<bool>,
    /// The keys of the messages that it got.
    pub gets: Vec<Lrsn>,
}

/// A part of a log that cannot be read.
pub(super) struct Gap {
    pub member: usize,
    /// Its records had LRSNs within these, both included.
    pub first_lrsn: Lrsn,
    pub last_lrsn: Lrsn,
    /// `None` if there is no telling.
    pub most_puts: Option<u64>,
    pub may_hide_removals: bool,
}

/// Reads one member's log.
struct Surveyor<'a> {
    survey: &'a mut Survey,
    member: usize,
    last_lrsn: Lrsn,
    /// The gaps from here on end at the next record.
    first_open_gap: usize,
    puts: &'a mut KeySet,
    removals: &'a mut Vec<Lrsn>,
}

impl Survey {
    pub fn of(source: &Source) -> Self {
        let mut survey = Self::default();
        let mut puts = KeySet::default();
        let mut removals = Vec::new();
        for (member, log) in source.logs.iter().enumerate() {
            let first_open_gap = survey.gaps.len();
            let mut surveyor = Surveyor {
                survey: &mut survey,
                member,
                last_lrsn: Lrsn::default(),
                first_open_gap,
                puts: &mut puts,
                removals: &mut removals,
            };
            for part in &log.parts {
                surveyor.read_part(part, source);
            }
        }
        survey
            .gaps
            .retain(|gap| gap.last_lrsn >= source.catalogue.floor);
        for unit in survey
            .prepared
            .values()
            .filter(|unit| unit.committed == Some(true))
        {
            removals.extend(&unit.gets);
        }
        for key in removals {
            // A put is logged after its key is drawn, so this one was logged where nothing has been reclaimed.
            if !survey.removed.contains(key) && key >= source.catalogue.floor && !puts.contains(key)
            {
                survey.puts_accounted_for += 1;
            }
            survey.removed.insert(key);
        }
        survey
    }

    pub fn is_removed(&self, key: Lrsn) -> bool {
        self.removed.contains(key)
    }
}

impl Surveyor<'_> {
    fn read_part(&mut self, part: &Part, source: &Source) {
        match part {
            Part::Reclaimed => self.survey.lacks_old_removals = true,
            Part::UnknownEnd => self.note_gap(None, false),
            Part::Absent {
                name,
                bytes,
                last_lrsn,
            } => {
                self.note_gap(bytes.map(|bytes| bytes as usize), false);
                self.close_gaps_at(*last_lrsn);
                if last_lrsn.is_none_or(|last_lrsn| last_lrsn >= source.catalogue.floor) {
                    self.survey
                        .unreadable
                        .push(Unreadable::whole_file(name, "it is missing"));
                }
            }
            Part::Segment(segment, end) => {
                match scan::scan(segment, *end, source.catalogue.openings) {
                    Ok(scanned) => {
                        for piece in scanned.pieces {
                            self.read_piece(piece, &segment.name);
                        }
                    }
                    Err(error) => {
                        self.note_gap(None, false);
                        self.survey.unreadable.push(Unreadable::whole_file(
                            &segment.name,
                            super::fault_of(&error),
                        ));
                    }
                }
                if let End::Sealed { last_lrsn, .. } = *end {
                    self.close_gaps_at(Some(last_lrsn));
                }
            }
        }
    }

    fn read_piece(&mut self, piece: Piece, file: &str) {
        let (offset, bytes, fault) = match piece {
            Piece::Record(logged, _) => return self.read_record(logged),
            Piece::Damage(Damage {
                offset,
                bytes,
                is_one_record,
                fault,
            }) => {
                self.note_gap(bytes, is_one_record);
                (offset, bytes, fault)
            }
            Piece::Torn(range) => (
                range.start,
                Some(range.len()),
                "a write that was never acknowledged is unfinished",
            ),
        };
        self.survey.unreadable.push(Unreadable {
            file: file.to_owned(),
            offset: Some(offset as u64),
            bytes: bytes.map(|bytes| bytes as u64),
            fault: fault.to_owned(),
        });
    }

    fn read_record(&mut self, logged: Logged<()>) {
        self.close_gaps_at(Some(logged.lrsn));
        self.survey.last_lrsn = self.survey.last_lrsn.max(logged.lrsn);
        if logged.prepared {
            self.survey.prepared.entry(logged.lrsn).or_default().member = self.member;
        }
        let prepared = &mut self.survey.prepared;
        match logged.record {
            Record::Put(put, _) => {
                self.puts.insert(put.address.key);
                if let Some(backup) = put.backup {
                    *self.survey.copies.entry(backup).or_default() += 1;
                }
            }
            Record::Removal(address) if logged.prepared => prepared
                .entry(logged.lrsn)
                .or_default()
                .gets
                .push(address.key),
            Record::Removal(address) => self.removals.push(address.key),
            Record::Prepare { xid } => prepared.entry(logged.lrsn).or_default().xid = Some(xid),
            Record::Resolution { unit, committed } => {
                prepared.entry(unit).or_default().committed = Some(committed)
            }
            Record::Other { .. } => {}
        }
    }

    fn note_gap(&mut self, bytes: Option<usize>, is_one_record: bool) {
        let payload = bytes.map(|bytes| bytes.saturating_sub(HEADER_BYTES));
        let most_puts = match bytes {
            Some(_) if is_one_record => Some(u64::from(payload >= Some(SHORTEST_PUT_BYTES))),
            Some(bytes) => Some((bytes / (HEADER_BYTES + SHORTEST_PUT_BYTES)) as u64),
            None => None,
        };
        let may_hide_removals = match payload {
            Some(payload) if is_one_record => payload == REMOVAL_BYTES,
            Some(payload) => payload >= REMOVAL_BYTES,
            None => true,
        };
        self.survey.lacks_old_removals |= may_hide_removals;
        self.survey.gaps.push(Gap {
            member: self.member,
            first_lrsn: self.last_lrsn,
            last_lrsn: Lrsn::MAX,
            most_puts,
            may_hide_removals,
        });
    }

    fn close_gaps_at(&mut self, lrsn: Option<Lrsn>) {
        let Some(lrsn) = lrsn else { return };
        for gap in &mut self.survey.gaps[self.first_open_gap..] {
            gap.last_lrsn = lrsn;
        }
        self.first_open_gap = self.survey.gaps.len();
        self.last_lrsn = lrsn;
    }
}
