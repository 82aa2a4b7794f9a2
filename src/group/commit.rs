//! Units of work: gathering operations, appending their records, and applying the outcome.

use tokio::sync::oneshot;

use super::{CommitError, StructureState, probe::Mark, state::State, stored::Stored};
use crate::{
    facility::{
        admin::{Operation, Phase, UnitKey},
        entry::{Entry, Hold, Slot},
    },
    log::{
        cipher::SEAL_BYTES,
        record::{Address, Draft, Put, Record},
        segment::Location,
    },
    model::{id::Lrsn, message::Envelope, reason::Reason, time::Time, units::GIB},
};

/// The most that a put's record takes beside the message's length.
pub(super) const PUT_RECORD_BYTES: u64 = 192 + 2 * SEAL_BYTES as u64;
/// The most that a removal's record takes, with a stamp of its own.
pub(super) const REMOVAL_RECORD_BYTES: u64 = 48;
/// A unit's records are encoded together and lie in one segment.
const MAX_UNIT_BYTES: u64 = GIB;

pub(super) type NewRecord = Record<std::sync::Arc<Envelope>>;

/// Ready once an append has been forced and applied, with where its backup copies went. An error means that its
/// member ended first.
pub(super) type Forced = oneshot::Receiver<Vec<Location>>;

/// An append that its log has not forced yet.
pub(super) struct Appended {
    pub lrsn: Lrsn,
    pub at: Time,
    pub unit: Option<UnitKey>,
    /// How many backup copies it holds.
    pub copies: usize,
    pub reply: Option<oneshot::Sender<Vec<Location>>>,
}

impl State {
    pub fn check_room_in_unit(&self, session: usize, log_bytes: u64) -> Result<(), Reason> {
        let session = &self.sessions[session];
        if session.prepared.is_some() {
            return Err(Reason::SyncpointNotAvailable);
        }
        let full = session.unit.map(|unit| &self.units[unit]).is_some_and(|unit| {
            unit.operations.len() >= self.catalogue.layout.qmgr.maxumsgs as usize
                || unit.unlogged_bytes + log_bytes > MAX_UNIT_BYTES
        });
        if full { Err(Reason::SyncpointLimitReached) } else { Ok(()) }
    }

    /// Adds an operation to the session's unit or, outside syncpoint, commits it as a unit of its own.
    pub fn enlist(
        &mut self,
        session: usize,
        operation: Operation,
        log_bytes: u64,
        in_syncpoint: bool,
    ) -> Option<Forced> {
        let session = &mut self.sessions[session];
        let key = match session.unit {
            Some(open) if in_syncpoint => open,
            _ => self.units.begin(session.member),
        };
        let unit = &mut self.units[key];
        unit.counts_back_outs = session.counts_back_outs;
        unit.operations.push(operation);
        unit.structures.insert(self.queues[operation.list.queue].structure);
        unit.unlogged_bytes += log_bytes;
        self.disk.promised_bytes += log_bytes;
        if in_syncpoint {
            session.unit = Some(key);
            None
        } else {
            Some(self.append_unit(key, Phase::Committing, None))
        }
    }

    /// Makes the open unit of `from` part of that of `into`, its sibling. If a failure has undone one, it dooms both.
    pub fn merge_units(&mut self, into: usize, from: usize) -> Result<(), Reason> {
        self.member_of(into).and(self.member_of(from))?;
        if let (Some(kept), Some(merged)) = (self.sessions[into].unit, self.sessions[from].unit) {
            self.check_room_in_unit(into, self.units[merged].unlogged_bytes)?;
            let merged = self.units.remove(merged);
            let kept = &mut self.units[kept];
            kept.operations.extend(merged.operations);
            merged.structures.iter().for_each(|structure| kept.structures.insert(structure));
            kept.unlogged_bytes += merged.unlogged_bytes;
        }
        let from = &mut self.sessions[from];
        let (unit, doomed) = (from.unit.take(), std::mem::take(&mut from.doomed));
        let into = &mut self.sessions[into];
        (into.unit, into.doomed) = (into.unit.or(unit), into.doomed || doomed);
        Ok(())
    }

    /// Makes the get that `from` made last a unit of `into`, a sibling that has none.
    pub fn split_last_get(&mut self, into: usize, from: usize) -> Result<(), Reason> {
        let Some(unit) = self.sessions[from].unit.filter(|&unit| self.units[unit].operations.len() > 1) else {
            self.sessions[into].doomed = self.sessions[from].doomed;
            self.sessions[into].unit = self.sessions[from].unit.take();
            return self.member_of(from).map(drop);
        };
        let get = self.units[unit].operations.pop().expect("it has several");
        let log_bytes = if get.persistent { REMOVAL_RECORD_BYTES } else { 0 };
        self.units[unit].unlogged_bytes -= log_bytes;
        self.disk.promised_bytes -= log_bytes;
        self.enlist(into, get, log_bytes, true);
        Ok(())
    }

    /// The session's open unit, if it has one that may go forward.
    pub fn take_open_unit(&mut self, session: usize) -> Result<Option<UnitKey>, CommitError> {
        self.member_of(session).map_err(CommitError::BackedOut)?;
        if self.sessions[session].doomed {
            self.back_out_open_unit(session);
            return Err(CommitError::BackedOut(Reason::BackedOut));
        }
        Ok(self.sessions[session].unit.take())
    }

    pub fn commit(&mut self, session: usize) -> Result<Option<Forced>, CommitError> {
        Ok(match self.take_open_unit(session)? {
            Some(unit) if self.units[unit].is_persistent() => Some(self.append_unit(unit, Phase::Committing, None)),
            Some(unit) => {
                self.finish(unit, true);
                None
            }
            None => None,
        })
    }

    pub fn back_out_open_unit(&mut self, session: usize) {
        self.sessions[session].doomed = false;
        if let Some(unit) = self.sessions[session].unit.take() {
            self.finish(unit, false);
        }
    }

    /// Backs out the open units that `affected` picks by member and structure. Their commits will say so.
    pub fn doom_open_units(&mut self, affected: impl Fn(&Self, usize, usize) -> bool) {
        let doomed = self.sessions.iter().filter(|(_, session)| {
            let structures = session.unit.map(|unit| self.units[unit].structures).unwrap_or_default();
            structures.iter().any(|structure| affected(self, session.member, structure))
        });
        for session in doomed.map(|(index, _)| index).collect::<Vec<_>>() {
            self.back_out_open_unit(session);
            self.sessions[session].doomed = true;
            self.mark(Mark::OpenUnitDoomed);
        }
    }

    /// Appends a unit's persistent operations, and `closing` after them.
    ///
    /// An open unit is backed out the moment its member is fenced or one of its structures fails, and this runs under
    /// the same lock, so the check of the epochs, the LRSN and the append are one step.
    pub fn append_unit(&mut self, key: UnitKey, phase: Phase, closing: Option<NewRecord>) -> Forced {
        let lrsn = self.sequence.next_lrsn(self.now);
        let (unit, prepared) = (&mut self.units[key], phase == Phase::Preparing);
        unit.phase = phase;
        let records = unit.operations.iter().filter(|operation| operation.persistent).map(|operation| {
            let queue = &mut self.queues[operation.list.queue];
            let entry = &mut queue.list[operation.slot];
            let structure = &self.structures[queue.structure];
            let address = Address { structure: structure.id, queue: queue.id, key: entry.key };
            match &entry.content {
                Stored::InMemory(envelope) if operation.is_put => {
                    let envelope = envelope.clone();
                    entry.logged = lrsn;
                    Record::Put(entry.as_put(address, None, structure.definition.encrypt), envelope)
                }
                _ => Record::Removal(address),
            }
        });
        let member = unit.member;
        let drafts = records.chain(closing).map(|record| Draft { lrsn, prepared, last: false, record });
        self.members[member].unwritten.extend(drafts);
        self.hand_to_writer(member, lrsn, Some(key), 0)
    }

    /// Appends records that stand or fall together, to the log of an active member. There must be at least one.
    pub fn append(&mut self, member: usize, records: Vec<NewRecord>, unit: Option<UnitKey>) -> Forced {
        let lrsn = self.sequence.next_lrsn(self.now);
        let copies =
            records.iter().filter(|record| matches!(record, Record::Put(Put { backup: Some(_), .. }, _))).count();
        let drafts = records.into_iter().map(|record| Draft { lrsn, prepared: false, last: false, record });
        self.members[member].unwritten.extend(drafts);
        self.hand_to_writer(member, lrsn, unit, copies)
    }

    fn hand_to_writer(&mut self, member: usize, lrsn: Lrsn, unit: Option<UnitKey>, copies: usize) -> Forced {
        assert!(lrsn.opening() <= self.catalogue.openings, "an opening is counted before it appends");
        let member = &mut self.members[member];
        assert!(member.is_active(), "only an active member appends");
        member.unwritten.last_mut().filter(|draft| draft.lrsn == lrsn).expect("an append has records").last = true;
        let (reply, forced) = oneshot::channel();
        member.unforced.push_back(Appended { lrsn, at: self.now, unit, copies, reply: Some(reply) });
        self.effects.wakers.extend(member.idle_writer.take());
        forced
    }

    /// Moves a unit on, now that its log has said whether its latest append is durable.
    pub fn decide(&mut self, key: UnitKey, durable: bool) {
        let unit = &mut self.units[key];
        match (unit.phase, durable) {
            (Phase::Committing, _) => self.finish(key, durable),
            (Phase::Preparing, false) => self.finish(key, false),
            (Phase::Resolving { commit }, true) => self.finish(key, commit),
            (Phase::Preparing, true) | (Phase::Resolving { .. }, false) => {
                unit.phase = Phase::InDoubt;
                self.disk.promised_bytes -= std::mem::take(&mut unit.unlogged_bytes);
            }
            (Phase::InFlight | Phase::InDoubt, _) => unreachable!("such a unit has no append outstanding"),
        }
    }

    /// Makes a unit's outcome visible, on every list that is still in the epoch that the unit knew.
    pub fn finish(&mut self, key: UnitKey, committed: bool) {
        let unit = self.units.remove(key);
        self.disk.promised_bytes -= unit.unlogged_bytes;
        for &operation in &unit.operations {
            if self.current_queue(operation.list).is_some() {
                self.apply(operation, committed, unit.counts_back_outs);
            } else if committed {
                self.mark(Mark::CommitOutlivedStructure);
            }
        }
        if let Some(lrsn) = unit.prepared.and_then(|prepared| prepared.logged) {
            for (_, structure) in self.structures.iter_mut().filter(|(_, s)| s.state == StructureState::Recovering) {
                structure.resolved_meanwhile.insert(lrsn, committed);
            }
        }
    }

    pub fn apply(&mut self, Operation { is_put, list, slot, .. }: Operation, committed: bool, is_counted: bool) {
        if is_put != committed {
            self.remove(list.queue, slot);
            return;
        }
        let entries = &mut self.queues[list.queue].list;
        entries[slot].backouts = entries[slot].backouts.saturating_add((!is_put && is_counted).into());
        entries.set_hold(slot, Hold::Available);
        self.announce(list.queue, slot);
    }

    pub fn remove(&mut self, queue: usize, slot: Slot) -> Entry<Stored> {
        let queue = &mut self.queues[queue];
        let entry = queue.list.remove(slot);
        self.structures[queue.structure].space.used.subtract(&entry);
        entry
    }

    /// The first record of any unit that is appended and not yet applied, in-doubt ones too; else the next LRSN.
    pub fn oldest_unapplied(&self) -> Lrsn {
        let unforced = self.members.iter().filter_map(|member| Some(member.unforced.front()?.lrsn));
        let in_doubt = self.units.prepared().filter_map(|(_, prepared)| prepared.logged);
        unforced.chain(in_doubt).fold(self.sequence.peek(), Lrsn::min)
    }
}

impl Entry<Stored> {
    pub(super) fn as_put(&self, address: Address, backup: Option<Lrsn>, sealed: bool) -> Put {
        let Self { length, level, backouts, residence, deadline, .. } = *self;
        Put { address, length, level, backouts, residence, deadline, backup, sealed }
    }
}
