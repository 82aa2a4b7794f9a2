//! Rebuilding lists from logs: (backup + committed puts since) - committed removals, in the original order.
//!
//! Those are operations on sets, so segments can be read in any order and on any core, and reading one twice changes
//! nothing. Messages stay where they lie; an entry only says where.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    facility::{Entry, Hold, LOGGED_LONG_AGO, List, UnsortedEntries, Usage},
    log::{
        error::StorageError,
        ids::LoggedIds,
        record::{Address, Logged, Put, Record},
        segment::{Extent, ScanBuffer, Segment, Span},
    },
    model::{
        cost::LogVolume,
        id::{KeySet, Lrsn, QueueId, StructureId},
        index::{Index, IndexSet, MemberIndex},
    },
    platform::Platform,
    qmgr::{
        Stored,
        operations::recovery::{Rebuilt, RebuiltList, RebuiltUnit, ReplayPlan},
        tables::units::OperationKind,
    },
};

/// What the segments read so far have held.
pub(super) struct ReplayResult {
    /// By place in [`ReplayPlan::queues`]. Some may have been removed by records that were read after them.
    entries: Vec<UnsortedEntries<Stored>>,
    removed: KeySet,
    two_phase: BTreeMap<Lrsn, PreparedUnit>,
    totals: ReplayTotals,
    /// Of a structure or a queue that any put names, with a segment that has it.
    highest_id: Option<(u32, Arc<Segment>)>,
}

/// What one core has found in the segment that it is reading. Its memory is reused, and so stays in the cache.
struct SegmentResult {
    entries: Vec<(usize, Entry<Stored>)>,
    removed: Vec<Lrsn>,
    two_phase: BTreeMap<Lrsn, PreparedUnit>,
    totals: ReplayTotals,
    highest_id: u32,
}

/// What the logs say of a prepared unit.
#[derive(Default)]
struct PreparedUnit {
    /// Its name and member, from its prepare record.
    origin: Option<(String, MemberIndex)>,
    /// Each with the key of its message.
    operations: Vec<(OperationKind, Lrsn)>,
    committed: Option<bool>,
}

#[derive(Clone, Debug)]
pub(super) struct ReplayTotals {
    /// By member: the records in the range of the replay, without the backups being restored.
    pub logs: Vec<LogVolume>,
    /// The members that logged work on the structures.
    pub users: IndexSet<MemberIndex>,
    /// By structure.
    pub backups: Vec<LogVolume>,
    pub real_bytes: u64,
    pub real_backup_bytes: u64,
    pub puts_replayed: u64,
}

/// Reads one segment.
struct Reader<'a> {
    plan: &'a ReplayPlan,
    places: &'a FxHashMap<(StructureId, QueueId), usize>,
    from: Lrsn,
    member: MemberIndex,
    extent: &'a Extent,
}

/// The earliest record that any of the structures needs.
pub(super) fn start_of(plan: &ReplayPlan) -> Lrsn {
    plan.structures
        .iter()
        .map(|point| point.replay_from)
        .min()
        .unwrap_or(Lrsn::MAX)
}

/// Reads and checks every byte of the extents, each given with its member.
pub(super) fn read(
    plan: &ReplayPlan,
    platform: &Platform,
    mut extents: Vec<(MemberIndex, Extent)>,
) -> Result<ReplayResult, StorageError> {
    // Newest first, as MQ reads: a put whose removal is already known then never takes memory.
    extents.sort_by_key(|(_, extent)| Reverse(extent.last_lrsn));
    let places: FxHashMap<_, _> = plan
        .queues
        .iter()
        .enumerate()
        .map(|(place, queue)| ((plan.structures[queue.structure].id, queue.id), place))
        .collect();
    let from = start_of(plan);
    let result = Mutex::new(ReplayResult::new(plan));
    let for_each_core = || (SegmentResult::new(plan), ScanBuffer::default());
    platform.fold_in_parallel(
        extents,
        for_each_core,
        |(found, buffer), (member, extent)| {
            let reader = Reader {
                plan,
                places: &places,
                from,
                member,
                extent: &extent,
            };
            found.totals = ReplayTotals::new(plan);
            found.totals.real_bytes = extent.length.into();
            extent.scan(buffer, |logged, span| reader.visit(found, logged, span))?;
            result.lock().absorb(found, &extent.segment);
            Ok::<_, StorageError>(())
        },
    )?;
    Ok(result.into_inner())
}

impl Reader<'_> {
    #[inline]
    fn visit(&self, found: &mut SegmentResult, logged: Logged<LoggedIds<'_>>, span: Span) {
        let lrsn = logged.lrsn;
        if lrsn < self.from {
            return;
        }
        if let Record::Put(put, ids) = &logged.record {
            found.highest_id = found
                .highest_id
                .max(put.address.queue.0)
                .max(put.address.structure.0);
            if let Some(structure) = put.backup.and_then(|backup| self.backed_up_by(backup)) {
                return self.visit_copy(found, structure, put, *ids, span);
            }
        }
        logged.add_to(&mut found.totals.logs[self.member.get()]);
        let (kind, key) = match logged.record {
            Record::Put(put @ Put { backup: None, .. }, ids) => {
                let Some(place) = self.place_of(put.address, lrsn) else {
                    return;
                };
                found
                    .entries
                    .push((place, self.entry(place, &put, ids, lrsn, span)));
                found.totals.puts_replayed += 1;
                (OperationKind::Put, put.address.key)
            }
            Record::Removal(address) if self.place_of(address, lrsn).is_some() => {
                (OperationKind::Get, address.key)
            }
            Record::Prepare { xid } => {
                found.two_phase.entry(lrsn).or_default().origin = Some((xid, self.member));
                return;
            }
            Record::Resolution { unit, committed } => {
                found.two_phase.entry(unit).or_default().committed = Some(committed);
                return;
            }
            _ => return,
        };
        found.totals.users.insert(self.member);
        if logged.prepared {
            found
                .two_phase
                .entry(lrsn)
                .or_default()
                .operations
                .push((kind, key));
        } else if kind == OperationKind::Get {
            found.removed.push(key);
        }
    }

    /// A record of the backup that `structure` is being restored from.
    fn visit_copy(
        &self,
        found: &mut SegmentResult,
        structure: usize,
        put: &Put,
        ids: LoggedIds<'_>,
        span: Span,
    ) {
        found.totals.backups[structure].add_put(put.length);
        found.totals.real_backup_bytes += u64::from(span.length);
        if let Some(place) = self.place_of(put.address, Lrsn::MAX) {
            found
                .entries
                .push((place, self.entry(place, put, ids, LOGGED_LONG_AGO, span)));
        }
    }

    fn backed_up_by(&self, backup: Lrsn) -> Option<usize> {
        let mut points = self.plan.structures.iter();
        points.position(|point| {
            point
                .backup
                .as_ref()
                .is_some_and(|record| record.id == backup)
        })
    }

    /// The queue that a record concerns, unless an id is dead or the backup already covers the record.
    #[inline(always)]
    fn place_of(&self, address: Address, lrsn: Lrsn) -> Option<usize> {
        let place = *self.places.get(&(address.structure, address.queue))?;
        let point = &self.plan.structures[self.plan.queues[place].structure];
        (lrsn >= point.replay_from).then_some(place)
    }

    #[inline(always)]
    fn entry(
        &self,
        place: usize,
        put: &Put,
        ids: LoggedIds<'_>,
        logged: Lrsn,
        span: Span,
    ) -> Entry<Stored> {
        let by_correl_id = self.plan.queues[place].selects_by_correl_id;
        let is_selectable = ids.has_message_id() || by_correl_id && ids.has_correl_id();
        let segment = &self.extent.segment;
        Entry {
            key: put.address.key,
            logged,
            deadline: put.deadline,
            length: put.length,
            level: put.level,
            backouts: put.backouts,
            residence: put.residence,
            hold: Hold::Available,
            content: Stored::InLog(
                segment.locate(span),
                is_selectable.then(|| Box::new(segment.read_ids(ids))),
            ),
        }
    }
}

impl ReplayResult {
    fn new(plan: &ReplayPlan) -> Self {
        Self {
            entries: plan.queues.iter().map(|_| UnsortedEntries::new()).collect(),
            removed: KeySet::default(),
            two_phase: BTreeMap::new(),
            totals: ReplayTotals::new(plan),
            highest_id: None,
        }
    }

    pub fn highest_id(&self) -> Option<(u32, &Segment)> {
        self.highest_id
            .as_ref()
            .map(|(id, segment)| (*id, &**segment))
    }

    /// Links the entries that survive, on all the cores.
    pub fn rebuild(mut self, plan: &ReplayPlan, platform: &Platform) -> (Rebuilt, ReplayTotals) {
        let (in_doubt, holds) = self.settle_prepared_units();
        let removed = &self.removed;
        let lists = platform.map_in_parallel(
            plan.queues.iter().zip(self.entries).collect(),
            |(queue, entries)| {
                let mut used = Usage::default();
                let mut held = Vec::new();
                let list =
                    List::from_unsorted(entries, queue.index_type, plan.stem, |slot, entry| {
                        if removed.contains(entry.key) {
                            return false;
                        }
                        if let Some(&hold) = holds.get(&entry.key) {
                            entry.hold = hold;
                            held.push((entry.key, slot));
                        }
                        used.add(entry);
                        true
                    });
                RebuiltList {
                    key: queue.list,
                    list,
                    used,
                    held,
                }
            },
        );
        (Rebuilt { lists, in_doubt }, self.totals)
    }

    /// Removes what the decided ones removed. Gives the others, and how they hold each message.
    fn settle_prepared_units(&mut self) -> (Vec<RebuiltUnit>, FxHashMap<Lrsn, Hold>) {
        let mut in_doubt = Vec::new();
        let mut holds = FxHashMap::default();
        for (prepared_at, unit) in std::mem::take(&mut self.two_phase) {
            for &(kind, key) in &unit.operations {
                match (kind, unit.committed) {
                    (OperationKind::Put, Some(false)) | (OperationKind::Get, Some(true)) => {
                        self.removed.insert(key)
                    }
                    (_, Some(_)) => {}
                    (OperationKind::Put, None) => _ = holds.insert(key, Hold::UncommittedPut),
                    (OperationKind::Get, None) => _ = holds.insert(key, Hold::UncommittedGet),
                }
            }
            if unit.committed.is_none() && !unit.operations.is_empty() {
                let (xid, member) = unit
                    .origin
                    .expect("a unit's records lie together in one checked segment");
                in_doubt.push(RebuiltUnit {
                    prepared_at,
                    xid,
                    member,
                    operations: unit.operations,
                });
            }
        }
        (in_doubt, holds)
    }

    fn absorb(&mut self, found: &mut SegmentResult, segment: &Arc<Segment>) {
        #[cfg(test)]
        if Plant::ForgetARemoval.is_planted() && found.removed.len() > 3 {
            found.removed.remove(3);
        }
        if self
            .highest_id
            .as_ref()
            .is_none_or(|(id, _)| found.highest_id > *id)
        {
            self.highest_id = Some((found.highest_id, Arc::clone(segment)));
        }
        for key in found.removed.drain(..) {
            self.removed.insert(key);
        }
        for (place, entry) in found.entries.drain(..) {
            if !self.removed.contains(entry.key) {
                self.entries[place].push(entry);
            }
        }
        for (lrsn, part) in std::mem::take(&mut found.two_phase) {
            let unit = self.two_phase.entry(lrsn).or_default();
            unit.origin = unit.origin.take().or(part.origin);
            unit.operations.extend(part.operations);
            unit.committed = unit.committed.or(part.committed);
        }
        self.totals.absorb(&found.totals);
    }
}

impl SegmentResult {
    fn new(plan: &ReplayPlan) -> Self {
        Self {
            entries: Vec::new(),
            removed: Vec::new(),
            two_phase: BTreeMap::new(),
            totals: ReplayTotals::new(plan),
            highest_id: 0,
        }
    }
}

impl ReplayTotals {
    fn new(plan: &ReplayPlan) -> Self {
        Self {
            logs: vec![LogVolume::default(); plan.members],
            users: IndexSet::default(),
            backups: vec![LogVolume::default(); plan.structures.len()],
            real_bytes: 0,
            real_backup_bytes: 0,
            puts_replayed: 0,
        }
    }

    fn absorb(&mut self, other: &Self) {
        for (total, part) in self.logs.iter_mut().zip(&other.logs) {
            *total += *part;
        }
        for (total, part) in self.backups.iter_mut().zip(&other.backups) {
            *total += *part;
        }
        self.users = self.users.either(other.users);
        self.real_bytes += other.real_bytes;
        self.real_backup_bytes += other.real_backup_bytes;
        self.puts_replayed += other.puts_replayed;
    }
}
