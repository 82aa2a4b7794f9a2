//! RECOVER CFSTRUCT: let the logs settle, replay them, and open the structures again.

use std::{sync::Arc, time::Duration};

use tracing::Instrument;

use super::{
    lock::Runtime,
    replay::{self, ReplayTotals},
};
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    log::{error::StorageError, store::Store},
    model::{
        cost::Replay,
        index::{Index, IndexSet, MemberIndex},
        time::Time,
    },
    qmgr::{
        AdminError, Recovery, RecoveryAttempt,
        operations::{
            holding, page_sets,
            recovery::{self, Rebuilt, ReplayPlan},
        },
    },
};

/// A replay that has ended.
struct Replayed {
    rebuilt: Rebuilt,
    totals: ReplayTotals,
    read_by: Time,
}

/// On `member`, or else on the first that can reach the structures. It finishes even if its caller goes.
pub(crate) async fn request(
    runtime: &Arc<Runtime>,
    names: &[&str],
    member: Option<&str>,
) -> Result<Recovery, AdminError> {
    runtime.platform().pay_debt().await;
    let attempt = runtime
        .until(|state| recovery::request(state, names, member).transpose())
        .await?;
    runtime
        .platform()
        .finish(recover(Arc::clone(runtime), attempt))
        .await
}

pub(super) async fn recover(
    runtime: Arc<Runtime>,
    attempt: RecoveryAttempt,
) -> Result<Recovery, AdminError> {
    let _guard = runtime.halt_on_panic();
    let span = tracing::info_span!("recovery", structures = ?attempt.names);
    let interrupted = runtime.until(|state| recovery::check(state, &attempt).err());
    let outcome = tokio::select! {
        biased;
        error = interrupted => Err(error),
        outcome = replay_and_open(&runtime, &attempt).instrument(span) => outcome,
    };
    if let Err(error) = &outcome {
        recovery::abandon(&mut runtime.lock(), &attempt, error);
    }
    outcome
}

async fn replay_and_open(
    runtime: &Arc<Runtime>,
    attempt: &RecoveryAttempt,
) -> Result<Recovery, AdminError> {
    let platform = runtime.platform();
    platform.spend(|costs| costs.reallocation).await;
    let is_free = |state: &mut _| !holding::delays_recovery(state, &attempt.names);
    runtime.until(|state| is_free(state).then_some(())).await;
    let settling =
        runtime.until_forced(|state| match recovery::logs_have_settled(state, attempt) {
            Ok(false) => None,
            outcome => Some(outcome),
        });
    settling.await?;
    let plan = recovery::plan_replay(&runtime.lock(), attempt)?;
    let store = runtime.store();
    let users = plan.users;
    let settled = platform.now();

    let own = Arc::clone(runtime);
    let Replayed {
        rebuilt,
        totals,
        mut read_by,
    } = platform
        .blocking(move || replay(&own, &store, &plan))
        .await?;
    let messages = rebuilt
        .lists
        .iter()
        .map(|rebuilt| rebuilt.list.len() as u64)
        .sum();
    let mut figures = measured(&totals, messages);
    let mut saving = None;
    if let Some(costs) = platform.costs() {
        figures = match runtime.forecast() {
            Some(forecast) => forecast(&attempt.names, messages),
            None => modelled(&totals, users, messages),
        };
        saving = Some(costs.read_in_turn(&figures) - costs.read_in_parallel(&figures));
        platform.spend(|costs| costs.read_in_turn(&figures)).await;
        read_by = platform.now();
        platform.spend(|costs| costs.restoring(&figures)).await;
    }

    let mut state = runtime.lock();
    recovery::check(&state, attempt)?;
    let elapsed = state.now() - attempt.started;
    let result = Recovery {
        structures: attempt.names.clone(),
        member: attempt.member_name.clone(),
        started: attempt.started.since_zero(),
        elapsed,
        wait: settled - attempt.started,
        read: read_by - settled,
        restore: state.now() - read_by,
        fastest: saving.map(|saving: Duration| elapsed.saturating_sub(saving)),
        log_bytes_read: figures.log_bytes.iter().sum(),
        backup_bytes_read: figures.backup_bytes,
        puts_replayed: figures.puts,
        messages_restored: figures.messages,
    };
    recovery::finish(&mut state, attempt, rebuilt, &result);
    Ok(result)
}

/// Restores the private queues of those of `members` that are about to start. The caller has the catalogue's turn.
pub(super) async fn restore_page_sets(
    runtime: &Arc<Runtime>,
    members: IndexSet<MemberIndex>,
) -> Result<(), StorageError> {
    let Some((restoration, plan)) = page_sets::begin_restoring(&mut runtime.lock(), members) else {
        return Ok(());
    };
    let store = runtime.store();
    let own = Arc::clone(runtime);
    let replayed = runtime
        .platform()
        .blocking(move || replay(&own, &store, &plan))
        .await;
    let (rebuilt, outcome) = match replayed {
        Ok(replayed) => (Some(replayed.rebuilt), Ok(())),
        Err(error) => (None, Err(error)),
    };
    page_sets::finish_restoring(&mut runtime.lock(), &restoration, rebuilt);
    outcome
}

/// Blocks.
fn replay(
    runtime: &Arc<Runtime>,
    store: &Store,
    plan: &ReplayPlan,
) -> Result<Replayed, StorageError> {
    let platform = runtime.platform();
    let mut extents = Vec::new();
    for member in 0..plan.members {
        for extent in store.log(member).extents_from(replay::start_of(plan))? {
            extents.push((MemberIndex::new(member), extent));
        }
    }
    #[cfg(test)]
    if Plant::SkipAMembersLog.is_planted() {
        extents.retain(|(member, _)| member.get() > 0);
    }
    let result = tracing::info_span!("read").in_scope(|| replay::read(plan, platform, extents))?;
    if let Some((id, segment)) = result.highest_id()
        && id > runtime.lock().objects().catalogue().ids_issued()
    {
        return Err(segment.newer_than_catalogue());
    }
    let read_by = platform.now();
    let (rebuilt, totals) =
        tracing::info_span!("restore").in_scope(|| result.rebuild(plan, platform));
    for (point, found) in plan.structures.iter().zip(&totals.backups) {
        if let Some(backup) = &point.backup
            && backup.messages != found.puts
        {
            return Err(store
                .log(backup.member)
                .manifest_fault("it does not list all of a backup"));
        }
    }
    Ok(Replayed {
        rebuilt,
        totals,
        read_by,
    })
}

fn measured(totals: &ReplayTotals, messages: u64) -> Replay {
    Replay {
        log_bytes: vec![totals.real_bytes - totals.real_backup_bytes],
        backup_bytes: totals.real_backup_bytes,
        puts: totals.puts_replayed,
        messages,
    }
}

/// z/OS's bytes, in the logs of the members that used the structures.
fn modelled(totals: &ReplayTotals, connected: IndexSet<MemberIndex>, messages: u64) -> Replay {
    let users = totals.users.either(connected);
    Replay {
        log_bytes: users
            .iter()
            .map(|member| totals.logs[member.get()].zos_bytes())
            .collect(),
        backup_bytes: totals.backups.iter().map(|backup| backup.zos_bytes()).sum(),
        puts: totals.puts_replayed,
        messages,
    }
}
