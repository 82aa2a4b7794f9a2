//! BACKUP CFSTRUCT: a fuzzy copy of a structure's persistent messages into one member's log.

use std::{sync::Arc, time::Duration};

use tokio::sync::oneshot;
use tracing::Instrument;

use super::{
    AdminError, EventKind, Group, StructureState,
    probe::{Mark, Plant},
    sequence::MAX_EXCLINT,
    shared::Shared,
    state::{MemberKey, State, StructureKey},
    stored::Stored,
    text,
};
use crate::{
    facility::{admin::ListKey, entry::Slot, list::CursorKey},
    log::{
        catalogue::BackupRecord,
        error::StorageError,
        record::{Address, Put, Record},
        segment::Location,
    },
    model::{
        cost::{BACKUP_PIECE_BYTES, BACKUP_PIECE_ENTRIES, LogVolume},
        id::Lrsn,
        name::{MemberName, StructureName, matches_generic},
    },
};

const DEFAULT_EXCLINT: Duration = Duration::from_secs(30);
/// While applications are committing to a real disk. Such a piece takes little longer to force than a commit alone.
const BUSY_PIECE_BYTES: u64 = 48 << 10;

/// What to back up, and how. A name or pattern converts to one with the defaults.
#[derive(Debug)]
#[must_use]
pub struct BackupRequest {
    pattern: String,
    exclint: Duration,
    member: Option<String>,
    gate: Option<Gate>,
}

/// Holds one structure's backup just before it would count: it says that it has arrived, and waits to be let through.
type Gate = (StructureName, oneshot::Sender<()>, oneshot::Receiver<()>);

/// A backup that counts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backup {
    /// What was backed up.
    pub structure: StructureName,
    /// The member whose log holds it.
    pub member: MemberName,
    /// How many messages it holds.
    pub messages: u64,
    /// Its size: real bytes for a live group, and z/OS's for a simulated one.
    pub bytes: u64,
    /// When it was finished, on the clock of [`Group::now`].
    pub finished: Duration,
}

impl BackupRequest {
    /// The structure of that name or, with a trailing `*`, every recoverable one that matches.
    pub fn of(pattern: &str) -> Self {
        Self { pattern: pattern.to_owned(), exclint: DEFAULT_EXCLINT, member: None, gate: None }
    }

    /// Leaves the messages logged this recently, up to 600 s, to the log instead of copying them. The default is 30 s.
    pub fn exclint(mut self, interval: Duration) -> Self {
        self.exclint = interval.min(MAX_EXCLINT);
        self
    }

    /// Writes to this member's log instead of the first active one's.
    pub fn on(mut self, member: &str) -> Self {
        self.member = Some(member.to_owned());
        self
    }

    pub(crate) fn gated(
        mut self,
        structure: StructureName,
        arrived: oneshot::Sender<()>,
        released: oneshot::Receiver<()>,
    ) -> Self {
        self.gate = Some((structure, arrived, released));
        self
    }
}

impl From<&str> for BackupRequest {
    fn from(pattern: &str) -> Self {
        Self::of(pattern)
    }
}

impl Group {
    /// Backs up structures one after another while applications keep running, then reclaims the log that no recovery
    /// needs any more.
    ///
    /// # Errors
    /// The first refusal or failure. The other structures are still backed up, and earlier backups still count.
    pub async fn backup(&self, request: impl Into<BackupRequest>) -> Result<Vec<Backup>, AdminError> {
        self.platform().finish(Arc::clone(self.shared()).back_up(request.into())).await
    }
}

/// One structure's backup, under way.
struct Copying {
    structure: StructureKey,
    name: StructureName,
    member: MemberKey,
    member_name: MemberName,
    id: Lrsn,
    /// It holds what was logged before this. A recovery replays the rest.
    replay_point: Lrsn,
    /// The lists still to copy, last first, and the cursor in the last.
    lists: Vec<ListKey>,
    cursor: Option<CursorKey>,
    volume: LogVolume,
    real_bytes: u64,
    /// Copied entries that lie in an older part of a log, and where their copies are.
    moved: Vec<(ListKey, Slot, Lrsn, Location)>,
}

struct Copy {
    list: ListKey,
    slot: Slot,
    put: Put,
    content: Stored,
}

impl Shared {
    pub async fn back_up_every(self: Arc<Self>, interval: Duration) {
        let mut due = self.platform.now() + interval;
        while self.nap_until(due).await {
            // A failure is published, and the next round tries again.
            let _ = Arc::clone(&self).back_up(BackupRequest::of("*")).await;
            due = (due + interval).max(self.platform.now());
        }
    }

    async fn back_up(self: Arc<Self>, mut request: BackupRequest) -> Result<Vec<Backup>, AdminError> {
        let _guard = self.halt_on_panic();
        let names = self.lock().structures_to_back_up(&request.pattern)?;
        let mut outcomes = Vec::new();
        for name in names {
            let gate = request.gate.take_if(|(structure, ..)| *structure == name);
            let span = tracing::info_span!("backup", structure = %name);
            outcomes.push(self.back_up_one(&name, &request, gate).instrument(span).await);
        }
        outcomes.into_iter().collect()
    }

    async fn back_up_one(
        self: &Arc<Self>,
        name: &str,
        request: &BackupRequest,
        gate: Option<Gate>,
    ) -> Result<Backup, AdminError> {
        let mut copying = self.lock().begin_backup(name, request)?;
        let mut outcome = self.copy(&mut copying).await;
        if let Some((_, arrived, released)) = gate {
            // Either side going away opens the gate.
            let _ = arrived.send(());
            let _ = released.await;
        }
        let copying = Arc::new(copying);
        let record = BackupRecord {
            id: copying.id,
            member: copying.member.index,
            messages: copying.volume.puts,
            bytes: self.reported_bytes(copying.real_bytes, copying.volume),
            finished: self.platform.now(),
        };
        if outcome.is_ok() {
            outcome = self.commit_backup(Arc::clone(&copying), record.clone()).await;
        }
        self.lock().end_backup(&copying, outcome.map(|()| record))
    }

    async fn copy(self: &Arc<Self>, copying: &mut Copying) -> Result<(), AdminError> {
        let mut committing = self.lock().commit_times.total;
        while !copying.lists.is_empty() {
            self.platform.spend(|costs| costs.request).await;
            let piece = {
                let mut state = self.lock();
                let is_busy = std::mem::replace(&mut committing, state.commit_times.total) < committing;
                let makes_way = is_busy && self.platform.costs().is_none();
                state.next_piece(copying, if makes_way { BUSY_PIECE_BYTES } else { BACKUP_PIECE_BYTES })?
            };
            if piece.is_empty() {
                continue;
            }
            let reads_disk = piece.iter().any(|copy| copy.content.is_in_log());
            let load = move || {
                let records = piece.iter().map(|copy| Ok(Record::Put(copy.put, copy.content.load()?)));
                records.collect::<Result<Vec<_>, StorageError>>().map(|records| (records, piece))
            };
            let (records, piece) = if reads_disk { self.platform.blocking(load).await } else { load() }?;
            let forced = {
                let mut state = self.lock();
                state.check_backup(copying)?;
                state.append(copying.member.index, records, None)
            };
            let locations = forced.await.map_err(|_| AdminError::Interrupted(copying.member_name.clone()))?;
            for (copy, location) in piece.into_iter().zip(locations) {
                copying.volume.add_put(copy.put.length);
                copying.real_bytes += location.frame_bytes();
                if copy.content.is_in_log() {
                    copying.moved.push((copy.list, copy.slot, copy.put.address.key, location));
                }
            }
        }
        Ok(())
    }

    /// Catalogues the backup, points old entries at their copies, and removes the log that nothing needs.
    async fn commit_backup(self: &Arc<Self>, copying: Arc<Copying>, record: BackupRecord) -> Result<(), AdminError> {
        let finished = Arc::clone(&copying);
        self.edit_catalogue(move |state, catalogue| {
            state.check_backup(&copying)?;
            let lineage = catalogue.structures.get_mut(&copying.name).ok_or(StorageError::Stopped)?;
            lineage.replay_from = if Plant::ReplayFromTooLate.is_planted() { copying.id } else { copying.replay_point };
            lineage.backup = Some(record);
            Ok(())
        })
        .await?;
        let shared = Arc::clone(self);
        self.platform.blocking(move || shared.reclaim_log(&finished)).await;
        Ok(())
    }

    fn reclaim_log(self: &Arc<Self>, copying: &Copying) {
        copying.moved.chunks(BACKUP_PIECE_ENTRIES).for_each(|moved| self.lock().repoint(moved));
        let (store, floor) = {
            let state = self.lock();
            (Arc::clone(&state.store), state.catalogue.floor)
        };
        if let Err(error) = store.reclaim(floor) {
            tracing::warn!(%error, "spent log stays until the next backup");
        }
        self.measure_disk();
    }
}

impl State {
    fn structures_to_back_up(&self, pattern: &str) -> Result<Vec<StructureName>, AdminError> {
        let generic = pattern.ends_with('*');
        if !generic {
            self.known_structure(pattern)?;
        }
        let structures = self.catalogue.layout.structures.iter();
        let matching =
            structures.filter(|(name, structure)| matches_generic(pattern, name) && (structure.recover || !generic));
        Ok(matching.map(|(name, _)| name.clone()).collect())
    }

    fn begin_backup(&mut self, name: &str, request: &BackupRequest) -> Result<Copying, AdminError> {
        let index = self.known_structure(name)?;
        let wanted = request.member.as_deref().map(|member| self.known_member(member)).transpose()?;
        let (structure, name) = (&self.structures[index], self.structures[index].name.clone());
        if !structure.definition.recover {
            return Err(AdminError::NotRecoverable(name));
        }
        if structure.backing_up || structure.frozen || structure.state == StructureState::Recovering {
            return Err(AdminError::Busy(name));
        }
        if structure.state != StructureState::Active || !structure.space.failed_data_sets.is_empty() {
            return Err(AdminError::Failed(name));
        }
        let member = structure.reachable_by.iter().find(|&member| wanted.is_none_or(|wanted| wanted == member));
        let member = self.member_key(member.ok_or(AdminError::NoMember)?);
        let lists = structure.queues.iter().rev().map(|&queue| self.list_key(queue)).collect();

        let (excluded, unapplied) = (self.sequence.as_of(self.now - request.exclint), self.oldest_unapplied());
        if unapplied < excluded {
            self.mark(Mark::BackupHeldBack);
        }
        // The log before the last backup's replay point may be gone.
        let replay_point = excluded.min(unapplied).max(self.catalogue.structures[&name].replay_from);
        self.structures[index].backing_up = true;
        let member_name = self.members[member.index].name.clone();
        self.publish(EventKind::BackupStarted, &name, text::backup_started(&name, &member_name));
        Ok(Copying {
            structure: self.structure_key(index),
            name,
            member,
            member_name,
            id: self.sequence.next_lrsn(self.now),
            replay_point,
            lists,
            cursor: None,
            volume: LogVolume::default(),
            real_bytes: 0,
            moved: Vec::new(),
        })
    }

    fn check_backup(&mut self, copying: &Copying) -> Result<(), AdminError> {
        let running = self.is_running(copying.member) && !self.stopped;
        match self.current_structure(copying.structure) {
            Some(structure) if running && structure.reachable_by.contains(copying.member.index) => Ok(()),
            _ => Err(AdminError::Interrupted(copying.member_name.clone())),
        }
    }

    /// The next few entries that were logged before the replay point, locked or not.
    fn next_piece(&mut self, copying: &mut Copying, piece_bytes: u64) -> Result<Vec<Copy>, AdminError> {
        self.check_backup(copying)?;
        let structure = &self.structures[copying.structure.index];
        let (structure, sealed) = (structure.id, structure.definition.encrypt && !Plant::SkipEncryption.is_planted());
        let (mut piece, mut bytes, mut visited) = (Vec::new(), 0, 0);
        while let Some(&list) = copying.lists.last() {
            // A queue that has been cleared or deleted has nothing left to copy.
            if let Some(queue) = self.current_queue(list) {
                let cursor = *copying.cursor.get_or_insert_with(|| queue.list.open_cursor());
                let paused_at = queue.list.beyond(cursor, copying.replay_point).find(|&slot| {
                    let entry = &queue.list[slot];
                    if entry.is_persistent() && entry.logged < copying.replay_point {
                        let put = entry.as_put(
                            Address { structure, queue: queue.id, key: entry.key },
                            Some(copying.id),
                            sealed,
                        );
                        piece.push(Copy { list, slot, put, content: entry.content.clone() });
                        bytes += u64::from(entry.length);
                    }
                    visited += 1;
                    bytes >= piece_bytes || visited >= BACKUP_PIECE_ENTRIES
                });
                match paused_at {
                    Some(slot) => {
                        queue.list.move_cursor(cursor, slot);
                        break;
                    }
                    None => queue.list.close_cursor(cursor),
                }
            }
            copying.lists.pop();
            copying.cursor = None;
        }
        Ok(piece)
    }

    fn repoint(&mut self, moved: &[(ListKey, Slot, Lrsn, Location)]) {
        for (list, slot, key, copy) in moved {
            if let Some(queue) = self.current_queue(*list)
                && queue.list.get(*slot, *key).is_some()
                && let Stored::InLog(location, _) = &mut queue.list[*slot].content
            {
                *location = copy.clone();
                self.mark(Mark::Repointed);
            }
        }
    }

    fn end_backup(
        &mut self,
        copying: &Copying,
        outcome: Result<BackupRecord, AdminError>,
    ) -> Result<Backup, AdminError> {
        if let Some((&list, cursor)) = copying.lists.last().zip(copying.cursor)
            && let Some(queue) = self.current_queue(list)
        {
            queue.list.close_cursor(cursor);
        }
        let name = &copying.name;
        if let Some(index) = self.structure_named(name) {
            self.structures[index].backing_up = false;
        }
        let backup = outcome.map(|record| self.backup_of(name, &record));
        match &backup {
            Ok(Backup { messages, bytes, .. }) => {
                self.publish(EventKind::BackedUp, name, text::backed_up(name, *messages, *bytes));
            }
            Err(error) => {
                self.mark(Mark::BackupInterrupted);
                self.publish(EventKind::BackupFailed, name, text::backup_failed(name, error));
            }
        }
        backup
    }

    pub fn backup_of(&self, structure: &StructureName, record: &BackupRecord) -> Backup {
        let (member, finished) = (self.members[record.member].name.clone(), record.finished.since_zero());
        Backup { structure: structure.clone(), member, messages: record.messages, bytes: record.bytes, finished }
    }
}
