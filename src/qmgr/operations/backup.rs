//! The steps of BACKUP CFSTRUCT: a fuzzy copy of a structure's persistent messages into one member's log.

use std::time::Duration;

#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    facility::{CursorKey, EntryRef, ListKey, StructureKey},
    log::{
        catalogue::Catalogue,
        error::StorageError,
        record::{Put, Record},
        recovery_point::BackupRecord,
        segment::Location,
    },
    model::{
        cost::BACKUP_PIECE_ENTRIES,
        id::Lrsn,
        index::{Index, MemberIndex, StructureIndex},
        name::{MemberName, StructureName, matches_generic},
    },
    qmgr::{
        calls::log::{self, NewRecord},
        error::AdminError,
        event::EventKind,
        marks::Mark,
        results::{Backup, StructureState},
        state::State,
        stored::{Stored, put_record},
        tables::{log_queue::Force, members::MemberKey},
        text,
    },
};

/// One structure's backup, under way.
#[derive(Clone)]
pub(crate) struct BackupAttempt {
    structure: StructureKey,
    name: StructureName,
    /// It is of its member's page set, and so is not announced.
    is_checkpoint: bool,
    member: MemberKey,
    member_name: MemberName,
    id: Lrsn,
    /// It holds what was logged before this. A recovery replays the rest.
    replay_point: Lrsn,
    /// The lists still to copy, last first, and the cursor in the last.
    lists: Vec<ListKey>,
    cursor: Option<CursorKey>,
}

/// An entry that a backup copies.
pub(crate) struct EntryCopy {
    pub entry: EntryRef,
    pub put: Put,
    pub content: Stored,
}

impl BackupAttempt {
    pub fn id(&self) -> Lrsn {
        self.id
    }

    pub fn member(&self) -> MemberIndex {
        self.member.index
    }

    pub fn has_more(&self) -> bool {
        !self.lists.is_empty()
    }

    pub fn interrupted(&self) -> AdminError {
        AdminError::Interrupted(self.member_name.clone())
    }
}

impl EntryCopy {
    /// May read the disk.
    pub fn load(&self) -> Result<NewRecord, StorageError> {
        Ok(Record::Put(self.put, self.content.load()?))
    }
}

/// The structure of that name or, with a trailing `*`, every recoverable one that matches.
pub(crate) fn structures_matching(
    state: &State,
    pattern: &str,
) -> Result<Vec<StructureName>, AdminError> {
    if !pattern.ends_with('*') {
        return Ok(vec![
            state.structures[state.known_structure(pattern)?]
                .name()
                .clone(),
        ]);
    }
    let structures = state.objects.layout().structures.iter();
    let matching =
        structures.filter(|(name, structure)| structure.recover && matches_generic(pattern, name));
    Ok(matching.map(|(name, _)| name.clone()).collect())
}

/// On `member`, or else on the first that can reach the structure.
pub(crate) fn begin(
    state: &mut State,
    name: &StructureName,
    member: Option<&str>,
    exclint: Duration,
) -> Result<BackupAttempt, AdminError> {
    let index = state.known_structure(name)?;
    let wanted = member
        .map(|member| state.known_member(member))
        .transpose()?;
    let structure = state.facility.structure(index);
    let status = state.structures[index].state();
    if !structure.policy().recover {
        return Err(AdminError::NotRecoverable(name.clone()));
    }
    if state.structures.is_backing_up(index)
        || state.structures.is_frozen(index)
        || status == StructureState::Recovering
    {
        return Err(AdminError::Busy(name.clone()));
    }
    if status != StructureState::Active || !structure.space().failed_data_sets().is_empty() {
        if status == StructureState::Failed
            && state
                .structures
                .note_missed_backup(index, structure.epoch())
        {
            state.publish(EventKind::LogsPinned, name, text::logs_pinned(name));
        }
        return Err(AdminError::Failed(name.clone()));
    }
    let member = structure
        .reachable_by()
        .iter()
        .find(|&member| wanted.is_none_or(|wanted| wanted == member));
    let member = member.ok_or(AdminError::NoMember)?;
    let last_replay_point = state.objects.catalogue().structures[name].replay_from;
    let attempt = start(state, index, member, exclint, last_replay_point);
    let text = text::backup_started(name, &attempt.member_name);
    state.publish(EventKind::BackupStarted, name, text);
    Ok(attempt)
}

/// A backup of a member's private queues, which lets the log before it go. `None` if it needs none or cannot have one.
pub(crate) fn begin_checkpoint(state: &mut State, member: MemberIndex) -> Option<BackupAttempt> {
    let index = state.structures.page_set(member)?;
    let page_sets = &state.objects.catalogue().page_sets;
    let last_replay_point = page_sets.get(state.members[member].name())?.replay_from;
    if !state.members[member].is_active() || state.structures.is_backing_up(index) {
        return None;
    }
    Some(start(
        state,
        index,
        member,
        Duration::ZERO,
        last_replay_point,
    ))
}

/// The log before `last_replay_point` may be gone.
fn start(
    state: &mut State,
    index: StructureIndex,
    member: MemberIndex,
    exclint: Duration,
    last_replay_point: Lrsn,
) -> BackupAttempt {
    let structure = state.facility.structure(index);
    let is_checkpoint = structure.is_page_set();
    let lists = structure
        .lists()
        .iter()
        .rev()
        .map(|&list| state.facility.list_key(list))
        .collect();
    let excluded_from = state.sequence.as_of(state.now - exclint);
    let oldest_unapplied = log::oldest_unapplied(state);
    if oldest_unapplied < excluded_from {
        state.mark(Mark::BackupHeldBack);
    }
    state.structures.begin_backup(index);
    BackupAttempt {
        structure: state.facility.structure_key(index),
        name: state.structures[index].name().clone(),
        is_checkpoint,
        member: state.members.key(member),
        member_name: state.members[member].name().clone(),
        id: state.sequence.next_lrsn(state.now),
        replay_point: excluded_from.min(oldest_unapplied).max(last_replay_point),
        lists,
        cursor: None,
    }
}

fn check(state: &State, attempt: &BackupAttempt) -> Result<(), AdminError> {
    let is_running = state.members.is_running(attempt.member) && !state.is_stopped();
    match state.facility.current_structure(attempt.structure) {
        Some(structure)
            if is_running && structure.reachable_by().contains(attempt.member.index) =>
        {
            Ok(())
        }
        _ => Err(attempt.interrupted()),
    }
}

/// The next few entries that were logged before the replay point, locked or not.
pub(crate) fn next_piece(
    state: &mut State,
    attempt: &mut BackupAttempt,
    piece_bytes: u64,
) -> Result<Vec<EntryCopy>, AdminError> {
    check(state, attempt)?;
    let sealed = state
        .facility
        .structure(attempt.structure.index)
        .policy()
        .encrypt;
    #[cfg(test)]
    let sealed = sealed && !Plant::SkipEncryption.is_planted();
    let mut piece = Vec::new();
    let mut bytes = 0;
    let mut visited = 0;
    while let Some(&list) = attempt.lists.last() {
        // A queue that has been cleared or deleted has nothing left to copy.
        if state.facility.is_current(list) {
            let cursor = *attempt
                .cursor
                .get_or_insert_with(|| state.facility.header_mut(list.index).open_cursor());
            let entries = state.facility.list(list.index);
            let mut last_visited = None;
            for slot in entries.beyond(cursor, attempt.replay_point) {
                let entry = &entries[slot];
                if entry.is_persistent() && entry.logged < attempt.replay_point {
                    let mut put = put_record(entry, state.address(list, entry.key), sealed);
                    put.backup = Some(attempt.id);
                    piece.push(EntryCopy {
                        entry: EntryRef { list, slot },
                        put,
                        content: entry.content.clone(),
                    });
                    bytes += u64::from(entry.length);
                }
                visited += 1;
                if bytes >= piece_bytes || visited >= BACKUP_PIECE_ENTRIES {
                    last_visited = Some(slot);
                    break;
                }
            }
            let header = state.facility.header_mut(list.index);
            if let Some(slot) = last_visited {
                header.move_cursor(cursor, slot);
                break;
            }
            header.close_cursor(cursor);
        }
        attempt.lists.pop();
        attempt.cursor = None;
    }
    Ok(piece)
}

pub(crate) fn append_piece(
    state: &mut State,
    attempt: &BackupAttempt,
    records: Vec<NewRecord>,
) -> Result<Force, AdminError> {
    check(state, attempt)?;
    Ok(log::append(state, attempt.member.index, records))
}

/// Where the copies of a piece that has been forced went. There are none if the member has ended since.
pub(crate) fn take_copies(state: &mut State, force: &Force) -> Vec<Location> {
    state.members.log_mut(force.member()).take_copies(force)
}

/// The edit of the catalogue that makes a recovery start from this backup.
pub(crate) fn commit(
    state: &State,
    catalogue: &mut Catalogue,
    attempt: &BackupAttempt,
    record: BackupRecord,
) -> Result<(), AdminError> {
    check(state, attempt)?;
    assert!(!attempt.has_more(), "only a whole backup is catalogued");
    let point = if attempt.is_checkpoint {
        catalogue.page_sets.get_mut(&attempt.member_name)
    } else {
        catalogue.structures.get_mut(&attempt.name)
    };
    let point = point.ok_or(StorageError::Stopped)?;
    assert!(
        attempt.replay_point >= point.replay_from,
        "a replay point never goes back"
    );
    point.replay_from = attempt.replay_point;
    point.backup = Some(record);
    #[cfg(test)]
    if Plant::ReplayFromTooLate.is_planted() {
        point.replay_from = attempt.id;
    }
    Ok(())
}

/// Points entries that lie in an older part of a log at their copies, so that they no longer pin that part.
pub(crate) fn repoint(state: &mut State, moved: &[(EntryRef, Lrsn, Location)]) {
    for (entry, key, copy) in moved {
        let is_there = state.facility.is_current(entry.list)
            && state
                .facility
                .list(entry.list.index)
                .get(entry.slot, *key)
                .is_some();
        if is_there
            && let Stored::InLog(location, _) = &mut state.facility.entry_mut(*entry).content
        {
            *location = copy.clone();
            state.mark(Mark::Repointed);
        }
    }
}

fn close_cursor(state: &mut State, attempt: &BackupAttempt) {
    if let Some((&list, cursor)) = attempt.lists.last().zip(attempt.cursor)
        && state.facility.is_current(list)
    {
        state.facility.header_mut(list.index).close_cursor(cursor);
    }
}

pub(crate) fn end_checkpoint(
    state: &mut State,
    attempt: &BackupAttempt,
    error: Option<AdminError>,
) {
    close_cursor(state, attempt);
    state.structures.end_backup(attempt.structure.index);
    if let Some(error @ AdminError::Storage(_)) = error {
        let member = &attempt.member_name;
        let text = format!(
            "{member}'s private queues could not be checkpointed, so its log stays: {error}"
        );
        state.publish(EventKind::BackupFailed, member, text);
    }
}

pub(crate) fn end(
    state: &mut State,
    attempt: &BackupAttempt,
    outcome: Result<BackupRecord, AdminError>,
) -> Result<Backup, AdminError> {
    close_cursor(state, attempt);
    let name = &attempt.name;
    if let Some(index) = state.structures.named(name) {
        state.structures.end_backup(index);
    }
    let backup = outcome.map(|record| described(state, name, &record));
    match &backup {
        Ok(backup) => state.publish(
            EventKind::BackedUp,
            name,
            text::backed_up(name, backup.messages, backup.bytes),
        ),
        Err(error) => {
            state.mark(Mark::BackupInterrupted);
            state.publish(
                EventKind::BackupFailed,
                name,
                text::backup_failed(name, error),
            );
        }
    }
    backup
}

pub(crate) fn described(state: &State, structure: &StructureName, record: &BackupRecord) -> Backup {
    Backup {
        structure: structure.clone(),
        member: state.members[MemberIndex::new(record.member)]
            .name()
            .clone(),
        messages: record.messages,
        bytes: record.bytes,
        finished: record.finished.since_zero(),
        positions: record.positions,
    }
}
