//! Rebuilding lists from logs: (backup + committed puts since) - committed removals, in the original order.
//!
//! Those are operations on sets, so segments can be read in any order and on any core, and reading one twice changes
//! nothing. Messages stay where they lie; an entry only says where.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use super::{probe::Plant, stored::Stored};
use crate::{
    facility::{
        entry::{Entry, Hold, LOGGED_LONG_AGO, Links, Slot},
        list::List,
        space::Usage,
    },
    log::{
        catalogue::Lineage,
        error::StorageError,
        record::{Address, Logged, Put, Record},
        segment::{Extent, ScanBuffer, Span},
    },
    model::{
        cost::LogVolume,
        definition::IndexType,
        id::{Id, IdStem, IndexSet, Lrsn, QueueId},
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

/// What one core found in its share of the segments.
pub(super) struct Harvest {
    buffer: ScanBuffer,
    /// By place in [`Wanted::queues`].
    entries: Vec<Slab<Entry<Stored>>>,
    removed: Vec<Lrsn>,
    two_phase: BTreeMap<Lrsn, PreparedUnit>,
    tally: Tally,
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
    pub fn read(&self, platform: &Platform, extents: Vec<(usize, Extent)>) -> Result<Vec<Harvest>, StorageError> {
        let places: FxHashMap<_, _> = self.queues.iter().enumerate().map(|(place, queue)| (queue.id, place)).collect();
        let from = self.replay_from();
        platform.fold_in_parallel(
            extents,
            || Harvest::new(self),
            |harvest, (member, extent)| {
                let reader = Reader { wanted: self, places: &places, from, member, extent: &extent };
                let mut buffer = std::mem::take(&mut harvest.buffer);
                extent.scan(&mut buffer, |logged, span| reader.visit(harvest, logged, span))?;
                harvest.buffer = buffer;
                harvest.tally.real_bytes += u64::from(extent.length);
                Ok(())
            },
        )
    }

    pub fn rebuild(&self, platform: &Platform, harvests: Vec<Harvest>) -> Rebuilt {
        let (mut tally, mut units) = (Harvest::new(self).tally, BTreeMap::<Lrsn, PreparedUnit>::new());
        let mut removed = FxHashSet::default();
        removed.reserve(harvests.iter().map(|harvest| harvest.removed.len()).sum());
        let mut parts = Vec::new();
        for harvest in harvests {
            tally.absorb(&harvest.tally);
            removed.extend(harvest.removed);
            harvest.two_phase.into_iter().for_each(|(lrsn, part)| units.entry(lrsn).or_default().absorb(part));
            parts.extend(harvest.entries.into_iter().enumerate().filter(|(_, entries)| !entries.is_empty()));
        }
        let mut holds = FxHashMap::default();
        for unit in units.values() {
            for &(is_put, key) in &unit.operations {
                match unit.committed {
                    Some(committed) if committed != is_put => drop(removed.insert(key)),
                    Some(_) => {}
                    None => drop(holds.insert(key, if is_put { Hold::UncommittedPut } else { Hold::UncommittedGet })),
                }
            }
        }
        units.retain(|_, unit| unit.committed.is_none() && !unit.operations.is_empty());

        let mut by_queue: Vec<Vec<_>> = self.queues.iter().map(|_| Vec::new()).collect();
        let survivors = platform.map_in_parallel(parts, |(place, mut entries)| {
            if !removed.is_empty() {
                entries.retain(|_, entry| !removed.contains(&entry.key));
            }
            (place, entries)
        });
        survivors.into_iter().for_each(|(place, entries)| by_queue[place].push(entries));
        let queues = self.queues.iter().zip(by_queue).collect();
        let lists = platform.map_in_parallel(queues, |(queue, parts)| link(parts, queue.index_type, self.stem, &holds));
        Rebuilt { lists, in_doubt: units, tally }
    }
}

/// Makes one list of the parts that the cores found, moving as few entries as it can.
fn link(
    mut parts: Vec<Slab<Entry<Stored>>>,
    index_type: IndexType,
    stem: IdStem,
    holds: &FxHashMap<Lrsn, Hold>,
) -> RebuiltList {
    parts.sort_by_key(Slab::len);
    let mut entries = parts.pop().unwrap_or_default();
    entries.reserve(parts.iter().map(Slab::len).sum());
    for (_, entry) in parts.into_iter().flatten() {
        entries.insert(entry);
    }
    let mut list = List::from_entries(entries, index_type, stem);
    let (mut usage, mut held) = (Usage::default(), Vec::new());
    for (slot, entry) in list.entries() {
        usage.add(entry);
        if holds.contains_key(&entry.key) {
            held.push((entry.key, slot));
        }
    }
    held.iter().for_each(|(key, slot)| list.set_hold(*slot, holds[key]));
    RebuiltList { list, usage, held }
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
    fn visit(&self, harvest: &mut Harvest, logged: Logged<Ids>, span: Span) {
        let Logged { lrsn, prepared, .. } = logged;
        if lrsn < self.from {
            return;
        }
        if let Record::Put(put @ Put { backup: Some(backup), .. }, ids) = &logged.record
            && let Some(structure) = self.backed_up_by(*backup)
        {
            harvest.tally.backups[structure].add_put(put.length);
            harvest.tally.real_backup_bytes += u64::from(span.length);
            if let Some(place) = self.place_of(put.address, Lrsn::MAX) {
                harvest.entries[place].insert(self.entry(place, put, ids, LOGGED_LONG_AGO, span));
            }
            return;
        }
        logged.add_to(&mut harvest.tally.logs[self.member]);
        let (is_put, key) = match logged.record {
            Record::Put(put @ Put { backup: None, .. }, ids) => {
                let Some(place) = self.place_of(put.address, lrsn) else { return };
                harvest.entries[place].insert(self.entry(place, &put, &ids, lrsn, span));
                harvest.tally.puts_replayed += 1;
                (true, put.address.key)
            }
            Record::Removal(address) if self.place_of(address, lrsn).is_some() => (false, address.key),
            Record::Prepare { xid } => {
                return harvest.two_phase.entry(lrsn).or_default().origin = Some((xid, self.member));
            }
            Record::Resolution { unit, committed } => {
                return harvest.two_phase.entry(unit).or_default().committed = Some(committed);
            }
            _ => return,
        };
        harvest.tally.users.insert(self.member);
        if prepared {
            harvest.two_phase.entry(lrsn).or_default().operations.push((is_put, key));
        } else if !(is_put
            || Plant::ForgetARemoval.is_planted() && harvest.removed.len() == 3 && key.0.is_multiple_of(2))
        {
            harvest.removed.push(key);
        }
    }

    fn backed_up_by(&self, backup: Lrsn) -> Option<usize> {
        self.wanted
            .structures
            .iter()
            .position(|lineage| lineage.backup.as_ref().is_some_and(|record| record.id == backup))
    }

    /// The queue that a record concerns, unless an id is dead or the backup already covers the record.
    #[inline]
    fn place_of(&self, address: Address, lrsn: Lrsn) -> Option<usize> {
        let place = *self.places.get(&address.queue)?;
        let lineage = &self.wanted.structures[self.wanted.queues[place].structure];
        (lineage.id == address.structure && lrsn >= lineage.replay_from).then_some(place)
    }

    #[inline]
    fn entry(&self, place: usize, put: &Put, ids: &Ids, logged: Lrsn, span: Span) -> Entry<Stored> {
        let indexed = self.wanted.queues[place].index_type != IndexType::None;
        let selectable = ids.message != Id::NONE || indexed && ids.correl != Id::NONE;
        let content = Stored::InLog(self.extent.segment.locate(span), selectable.then(|| Box::new(*ids)));
        let Put { address: Address { key, .. }, length, level, backouts, residence, deadline, .. } = *put;
        Entry {
            key,
            logged,
            deadline,
            length,
            level,
            backouts,
            residence,
            hold: Hold::Available,
            links: Links::NONE,
            content,
        }
    }
}

impl Harvest {
    fn new(wanted: &Wanted) -> Self {
        let tally = Tally {
            logs: vec![LogVolume::default(); wanted.members],
            users: IndexSet::default(),
            backups: vec![LogVolume::default(); wanted.structures.len()],
            real_bytes: 0,
            real_backup_bytes: 0,
            puts_replayed: 0,
        };
        let entries = wanted.queues.iter().map(|_| Slab::new()).collect();
        Self { buffer: ScanBuffer::default(), entries, removed: Vec::new(), two_phase: BTreeMap::new(), tally }
    }
}

impl Tally {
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
