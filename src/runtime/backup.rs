//! BACKUP CFSTRUCT: copy a structure piece by piece, catalogue the copy, and reclaim the log that it replaces.

use std::{sync::Arc, time::Duration};

use tokio::sync::oneshot;
use tracing::Instrument;

use super::{catalogue, forces, lock::Runtime};
use crate::{
    facility::{Content, EntryRef},
    log::{error::StorageError, recovery_point::BackupRecord, segment::Location},
    model::{
        cost::{BACKUP_PIECE_BYTES, BACKUP_PIECE_ENTRIES, LogVolume},
        id::Lrsn,
        index::{Index, MemberIndex},
        name::StructureName,
        time::MAX_EXCLINT,
    },
    qmgr::{
        AdminError, Backup,
        operations::backup::{self, BackupAttempt, EntryCopy},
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

/// Holds one structure's backup just before it is catalogued. Either side going away opens it.
#[derive(Debug)]
struct Gate {
    structure: StructureName,
    arrived: oneshot::Sender<()>,
    released: oneshot::Receiver<()>,
}

/// What a backup has written so far.
#[derive(Default)]
struct Copied {
    volume: LogVolume,
    real_bytes: u64,
    /// Where the log ended before the first piece.
    start: u64,
    /// The entries that lie in an older part of a log, with their keys and where their copies are.
    moved: Vec<(EntryRef, Lrsn, Location)>,
}

impl BackupRequest {
    /// The structure of that name or, with a trailing `*`, every recoverable one that matches.
    pub fn of(pattern: &str) -> Self {
        Self {
            pattern: pattern.to_owned(),
            exclint: DEFAULT_EXCLINT,
            member: None,
            gate: None,
        }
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

    /// That structure's backup says when it has been written, and waits to be let through.
    pub(crate) fn gated(
        mut self,
        structure: StructureName,
        arrived: oneshot::Sender<()>,
        released: oneshot::Receiver<()>,
    ) -> Self {
        self.gate = Some(Gate {
            structure,
            arrived,
            released,
        });
        self
    }
}

impl From<&str> for BackupRequest {
    fn from(pattern: &str) -> Self {
        Self::of(pattern)
    }
}

pub(super) async fn back_up_every(runtime: Arc<Runtime>, interval: Duration) {
    let mut due = runtime.platform().now() + interval;
    while runtime.sleep_while_running(due).await {
        // A failure is published, and the next round tries again.
        let _ = back_up(Arc::clone(&runtime), BackupRequest::of("*")).await;
        due = (due + interval).max(runtime.platform().now());
    }
}

/// It must not be cancelled.
pub(crate) async fn back_up(
    runtime: Arc<Runtime>,
    mut request: BackupRequest,
) -> Result<Vec<Backup>, AdminError> {
    let _guard = runtime.halt_on_panic();
    let names = backup::structures_matching(&runtime.lock(), &request.pattern)?;
    let mut outcomes = Vec::new();
    for name in names {
        let gate = request.gate.take_if(|gate| gate.structure == name);
        let span = tracing::info_span!("backup", structure = %name);
        outcomes.push(
            back_up_one(&runtime, &name, &request, gate)
                .instrument(span)
                .await,
        );
    }
    // Even with no structure to back up, private queues need their checkpoints, or they would pin the logs.
    let members = runtime.lock().members().all();
    for member in members.iter() {
        checkpoint(&runtime, member).await;
    }
    outcomes.into_iter().collect()
}

/// Private queues need no operator's command, but would keep the log that a backup has just made spare.
async fn checkpoint(runtime: &Arc<Runtime>, member: MemberIndex) {
    let Some(mut attempt) = backup::begin_checkpoint(&mut runtime.lock(), member) else {
        return;
    };
    let outcome = match copy(runtime, &mut attempt).await {
        Ok(copied) => commit_backup(runtime, &attempt, copied).await,
        Err(error) => Err(error),
    };
    backup::end_checkpoint(&mut runtime.lock(), &attempt, outcome.err());
}

async fn back_up_one(
    runtime: &Arc<Runtime>,
    name: &StructureName,
    request: &BackupRequest,
    gate: Option<Gate>,
) -> Result<Backup, AdminError> {
    let mut attempt = backup::begin(
        &mut runtime.lock(),
        name,
        request.member.as_deref(),
        request.exclint,
    )?;
    let copied = copy(runtime, &mut attempt).await;
    if let Some(gate) = gate {
        let _ = gate.arrived.send(());
        let _ = gate.released.await;
    }
    let outcome = match copied {
        Ok(copied) => commit_backup(runtime, &attempt, copied).await,
        Err(error) => Err(error),
    };
    backup::end(&mut runtime.lock(), &attempt, outcome)
}

async fn copy(runtime: &Arc<Runtime>, attempt: &mut BackupAttempt) -> Result<Copied, AdminError> {
    let platform = runtime.platform();
    let mut copied = Copied {
        start: end_of_log(runtime, attempt),
        ..Copied::default()
    };
    let mut commits = runtime.lock().commit_times().count();
    while attempt.has_more() {
        platform.spend(|costs| costs.request).await;
        let piece = {
            let mut state = runtime.lock();
            let commits_before = std::mem::replace(&mut commits, state.commit_times().count());
            let makes_way = platform.is_live() && commits > commits_before;
            backup::next_piece(
                &mut state,
                attempt,
                if makes_way {
                    BUSY_PIECE_BYTES
                } else {
                    BACKUP_PIECE_BYTES
                },
            )?
        };
        if !piece.is_empty() {
            write_piece(runtime, attempt, piece, &mut copied).await?;
        }
    }
    Ok(copied)
}

fn end_of_log(runtime: &Arc<Runtime>, attempt: &BackupAttempt) -> u64 {
    runtime.store().log(attempt.member().get()).position().0
}

async fn write_piece(
    runtime: &Arc<Runtime>,
    attempt: &BackupAttempt,
    piece: Vec<EntryCopy>,
    copied: &mut Copied,
) -> Result<(), AdminError> {
    let reads_disk = piece.iter().any(|copy| !copy.content.is_in_memory());
    let load = move || {
        let records = piece
            .iter()
            .map(EntryCopy::load)
            .collect::<Result<Vec<_>, StorageError>>()?;
        Ok::<_, StorageError>((records, piece))
    };
    let (records, piece) = if reads_disk {
        runtime.platform().blocking(load).await?
    } else {
        load()?
    };
    let force = backup::append_piece(&mut runtime.lock(), attempt, records)?;
    forces::wait_for(runtime, &force)
        .await
        .map_err(|_| attempt.interrupted())?;
    let locations = backup::take_copies(&mut runtime.lock(), &force);
    for (copy, location) in piece.into_iter().zip(locations) {
        copied.volume.add_put(copy.put.length);
        copied.real_bytes += location.frame_bytes();
        if !copy.content.is_in_memory() {
            copied
                .moved
                .push((copy.entry, copy.put.address.key, location));
        }
    }
    Ok(())
}

/// Catalogues the backup, points old entries at their copies, and removes the log that nothing needs.
async fn commit_backup(
    runtime: &Arc<Runtime>,
    attempt: &BackupAttempt,
    copied: Copied,
) -> Result<BackupRecord, AdminError> {
    let platform = runtime.platform();
    let record = BackupRecord {
        id: attempt.id(),
        member: attempt.member().get(),
        messages: copied.volume.puts,
        bytes: if platform.is_live() {
            copied.real_bytes
        } else {
            copied.volume.zos_bytes()
        },
        finished: platform.now(),
        positions: [copied.start, end_of_log(runtime, attempt)],
    };
    let own_attempt = attempt.clone();
    let own_record = record.clone();
    let edit = move |state: &mut _, catalogue: &mut _| {
        backup::commit(state, catalogue, &own_attempt, own_record)
    };
    catalogue::edit_in_task(runtime, Vec::new(), edit).await?;
    let own = Arc::clone(runtime);
    platform
        .blocking(move || reclaim_log(&own, &copied.moved))
        .await;
    Ok(record)
}

/// Blocks.
fn reclaim_log(runtime: &Arc<Runtime>, moved: &[(EntryRef, Lrsn, Location)]) {
    for piece in moved.chunks(BACKUP_PIECE_ENTRIES) {
        backup::repoint(&mut runtime.lock(), piece);
    }
    let floor = runtime.lock().objects().catalogue().floor;
    if let Err(error) = runtime.store().reclaim(floor) {
        tracing::warn!(%error, "spent log stays until the next backup");
    }
    runtime.measure_disk();
}
