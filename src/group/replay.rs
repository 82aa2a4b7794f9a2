//! Rebuilding lists from logs: (backup + committed puts since) - committed removals, in the original order.
//!
//! Those are operations on sets, so segments can be read in any order and on any core, and reading one twice changes
//! nothing. Messages stay where they lie; an entry only says where.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{probe::Plant, stored::Stored};
use crate::{
    facility::{
        entry::{Entry, Hold, LOGGED_LONG_AGO, Slot},
        list::List,
        pile::Pile,
        space::Usage,
    },
    log::{
        catalogue::Lineage,
        error::StorageError,
        record::{Address, Logged, Put, Record},
        segment::{Extent, ScanBuffer, Segment, Span},
    },
    model::{
        cost::LogVolume,
        definition::IndexType,
        id::{Id, IdStem, IndexSet, KeySet, Lrsn, QueueId},
        message::Ids,
    },
    platform::Platform,
};

/// What to rebuild. Records that name anything else are checked and passed over.
pub(super) struct Wanted {
    pub structures: Vec<Lineage>,
    pub queues: Vec<WantedQueue>,
    pub members: usize,
    pub stem: IdStem,
}

#[derive(Clone, Copy)]
pub(super) struct WantedQueue {
    pub id: QueueId,
    /// Its place in [`Wanted::structures`].
    pub structure: usize,
    pub index_type: IndexType,
}

/// What the segments read so far have held.
pub(super) struct Harvest {
    /// By place in [`Wanted::queues`]. Some may have been removed by records that were read after them.
    entries: Vec<Pile<Stored>>,
    removed: KeySet,
    two_phase: BTreeMap<Lrsn, PreparedUnit>,
    tally: Tally,
    /// Of a structure or a queue that any put names, with a segment that has it.
    highest_id: Option<(u32, Arc<Segment>)>,
}

/// What one core has found in the segment that it is reading. Its memory is reused, and so stays in the cache.
struct Batch {
    entries: Vec<(usize, Entry<Stored>)>,
    removed: Vec<Lrsn>,
    two_phase: BTreeMap<Lrsn, PreparedUnit>,
    tally: Tally,
    highest_id: u32,
}

/// What the logs say of a prepared unit.
#[derive(Default)]
pub(super) struct PreparedUnit {
    /// Its name and member, from its prepare record.
    pub origin: Option<(String, usize)>,
    /// Whether each is a put, and the key of its message.
    pub operations: Vec<(bool, Lrsn)>,
    committed: Option<bool>,
}

#[derive(Clone, Debug)]
pub(super) struct Tally {
    /// By member: the records in the range of the replay, without the backups being restored.
    pub logs: Vec<LogVolume>,
    /// The members that logged work on the structures.
    pub users: IndexSet,
    /// By structure.
    pub backups: Vec<LogVolume>,
    pub real_bytes: u64,
    pub real_backup_bytes: u64,
    pub puts_replayed: u64,
}

pub(super) struct Rebuilt {
    /// By place in [`Wanted::queues`].
    pub lists: Vec<RebuiltList>,
    /// By the LRSN of their prepare. Their entries are held.
    pub in_doubt: BTreeMap<Lrsn, PreparedUnit>,
    pub tally: Tally,
}

pub(super) struct RebuiltList {
    pub list: List<Stored>,
    pub usage: Usage,
    /// The keys and slots of the entries that in-doubt units hold.
    pub held: Vec<(Lrsn, Slot)>,
}

impl Wanted {
    pub fn replay_from(&self) -> Lrsn {
        self.structures.iter().map(|lineage| lineage.replay_from).min().unwrap_or(Lrsn::MAX)
    }

    /// Reads and checks every byte of the extents, each given with its member.
    pub fn read(&self, platform: &Platform, mut extents: Vec<(usize, Extent)>) -> Result<Harvest, StorageError> {
        // Newest first, as MQ reads: a put whose removal is already known then never takes memory.
        extents.sort_by_key(|(_, extent)| Reverse(extent.last_lrsn));
        let places: FxHashMap<_, _> = self.queues.iter().enumerate().map(|(place, queue)| (queue.id, place)).collect();
        let (from, entries) = (self.replay_from(), self.queues.iter().map(|_| Pile::new()).collect());
        let (removed, two_phase, tally) = (KeySet::default(), BTreeMap::new(), Tally::new(self));
        let harvest = Mutex::new(Harvest { entries, removed, two_phase, tally, highest_id: None });
        let batch = || Batch {
            entries: Vec::new(),
            removed: Vec::new(),
            two_phase: BTreeMap::new(),
            tally: Tally::new(self),
            highest_id: 0,
        };
        platform.fold_in_parallel(
            extents,
            || (batch(), ScanBuffer::default()),
            |(batch, buffer), (member, extent)| {
                let reader = Reader { wanted: self, places: &places, from, member, extent: &extent };
                batch.tally = Tally { real_bytes: extent.length.into(), ..Tally::new(self) };
                extent.scan(buffer, |logged, span| reader.visit(batch, logged, span))?;
                harvest.lock().absorb(batch, &extent.segment);
                Ok::<_, StorageError>(())
            },
        )?;
        Ok(harvest.into_inner())
    }

    pub fn rebuild(&self, platform: &Platform, harvest: Harvest) -> Rebuilt {
        let Harvest { entries, mut removed, two_phase: mut units, tally, .. } = harvest;
        let mut holds = FxHashMap::default();
        for unit in units.values() {
            for &(is_put, key) in &unit.operations {
                match unit.committed {
                    Some(committed) if committed != is_put => removed.insert(key),
                    Some(_) => {}
                    None => drop(holds.insert(key, if is_put { Hold::UncommittedPut } else { Hold::UncommittedGet })),
                }
            }
        }
        units.retain(|_, unit| unit.committed.is_none() && !unit.operations.is_empty());

        let lists = platform.map_in_parallel(self.queues.iter().zip(entries).collect(), |(queue, pile)| {
            let (mut usage, mut held) = (Usage::default(), Vec::new());
            let list = List::from_pile(pile, queue.index_type, self.stem, |slot, entry| {
                if removed.contains(entry.key) {
                    return false;
                }
                if let Some(&hold) = holds.get(&entry.key) {
                    entry.hold = hold;
                    held.push((entry.key, slot));
                }
                usage.add(entry);
                true
            });
            RebuiltList { list, usage, held }
        });
        Rebuilt { lists, in_doubt: units, tally }
    }
}

/// Reads one segment.
struct Reader<'a> {
    wanted: &'a Wanted,
    places: &'a FxHashMap<QueueId, usize>,
    from: Lrsn,
    member: usize,
    extent: &'a Extent,
}

impl Reader<'_> {
    #[inline]
    fn visit(&self, batch: &mut Batch, logged: Logged<Ids>, span: Span) {
        let Logged { lrsn, prepared, .. } = logged;
        if lrsn < self.from {
            return;
        }
        if let Record::Put(Put { address, .. }, _) = &logged.record {
            batch.highest_id = batch.highest_id.max(address.queue.0).max(address.structure.0);
        }
        if let Record::Put(put @ Put { backup: Some(backup), .. }, ids) = &logged.record
            && let Some(structure) = self.backed_up_by(*backup)
        {
            batch.tally.backups[structure].add_put(put.length);
            batch.tally.real_backup_bytes += u64::from(span.length);
            if let Some(place) = self.place_of(put.address, Lrsn::MAX) {
                batch.entries.push((place, self.entry(place, put, ids, LOGGED_LONG_AGO, span)));
            }
            return;
        }
        logged.add_to(&mut batch.tally.logs[self.member]);
        let (is_put, key) = match logged.record {
            Record::Put(put @ Put { backup: None, .. }, ids) => {
                let Some(place) = self.place_of(put.address, lrsn) else { return };
                batch.entries.push((place, self.entry(place, &put, &ids, lrsn, span)));
                batch.tally.puts_replayed += 1;
                (true, put.address.key)
            }
            Record::Removal(address) if self.place_of(address, lrsn).is_some() => (false, address.key),
            Record::Prepare { xid } => {
                return batch.two_phase.entry(lrsn).or_default().origin = Some((xid, self.member));
            }
            Record::Resolution { unit, committed } => {
                return batch.two_phase.entry(unit).or_default().committed = Some(committed);
            }
            _ => return,
        };
        batch.tally.users.insert(self.member);
        if prepared {
            batch.two_phase.entry(lrsn).or_default().operations.push((is_put, key));
        } else if !(is_put || Plant::ForgetARemoval.is_planted() && batch.removed.len() == 3 && key.0.is_multiple_of(2))
        {
            batch.removed.push(key);
        }
    }

    fn backed_up_by(&self, backup: Lrsn) -> Option<usize> {
        self.wanted
            .structures
            .iter()
            .position(|lineage| lineage.backup.as_ref().is_some_and(|record| record.id == backup))
    }

    /// The queue that a record concerns, unless an id is dead or the backup already covers the record.
    #[inline(always)]
    fn place_of(&self, address: Address, lrsn: Lrsn) -> Option<usize> {
        let place = *self.places.get(&address.queue)?;
        let lineage = &self.wanted.structures[self.wanted.queues[place].structure];
        (lineage.id == address.structure && lrsn >= lineage.replay_from).then_some(place)
    }

    #[inline(always)]
    fn entry(&self, place: usize, put: &Put, ids: &Ids, logged: Lrsn, span: Span) -> Entry<Stored> {
        let indexed = self.wanted.queues[place].index_type != IndexType::None;
        let selectable = ids.message != Id::NONE || indexed && ids.correl != Id::NONE;
        let content = Stored::InLog(self.extent.segment.locate(span), selectable.then(|| Box::new(*ids)));
        let Put { address: Address { key, .. }, length, level, backouts, residence, deadline, .. } = *put;
        Entry { key, logged, deadline, length, level, backouts, residence, hold: Hold::Available, content }
    }
}

impl Harvest {
    pub fn highest_id(&self) -> Option<(u32, &Segment)> {
        self.highest_id.as_ref().map(|(id, segment)| (*id, &**segment))
    }

    fn absorb(&mut self, batch: &mut Batch, segment: &Arc<Segment>) {
        if self.highest_id.as_ref().is_none_or(|(id, _)| batch.highest_id > *id) {
            self.highest_id = Some((batch.highest_id, Arc::clone(segment)));
        }
        batch.removed.drain(..).for_each(|key| self.removed.insert(key));
        for (place, entry) in batch.entries.drain(..).filter(|(_, entry)| !self.removed.contains(entry.key)) {
            self.entries[place].push(entry);
        }
        for (lrsn, part) in std::mem::take(&mut batch.two_phase) {
            self.two_phase.entry(lrsn).or_default().absorb(part);
        }
        self.tally.absorb(&batch.tally);
    }
}

impl Tally {
    fn new(wanted: &Wanted) -> Self {
        Self {
            logs: vec![LogVolume::default(); wanted.members],
            users: IndexSet::default(),
            backups: vec![LogVolume::default(); wanted.structures.len()],
            real_bytes: 0,
            real_backup_bytes: 0,
            puts_replayed: 0,
        }
    }

    fn absorb(&mut self, other: &Self) {
        let volumes = self.logs.iter_mut().zip(&other.logs).chain(self.backups.iter_mut().zip(&other.backups));
        volumes.for_each(|(total, part)| *total += *part);
        other.users.iter().for_each(|member| self.users.insert(member));
        self.real_bytes += other.real_bytes;
        self.real_backup_bytes += other.real_backup_bytes;
        self.puts_replayed += other.puts_replayed;
    }
}

impl PreparedUnit {
    fn absorb(&mut self, other: Self) {
        self.origin = self.origin.take().or(other.origin);
        self.operations.extend(other.operations);
        self.committed = self.committed.or(other.committed);
    }
}
