//! RECOVER CFSTRUCT: let the logs settle, replay them, and open the structures again.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tracing::Instrument;

use super::{
    AdminError, EventKind, Group, StructureState,
    probe::{Mark, Plant},
    replay::{PreparedUnit, Rebuilt, Tally, Wanted, WantedQueue},
    shared::{Job, Shared},
    state::{Life, MemberKey, State, StructureKey},
};
use crate::{
    facility::admin::{ListKey, Operation, Phase, Prepared},
    log::{error::StorageError, store::Store},
    model::{
        cost::Replay,
        id::{IndexSet, Lrsn},
        name::{MemberName, StructureName},
        time::Time,
    },
};

/// The figures of a recovery. They are measured for a live group, and modelled, in z/OS's bytes, for a simulated one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// The structures that shared the pass.
    pub structures: Vec<StructureName>,
    /// The member that did it.
    pub member: MemberName,
    /// When it began, on the clock of [`Group::now`].
    pub started: Duration,
    /// How long it took: the three phases together.
    pub elapsed: Duration,
    /// Waiting for commits under way, and allocating the structures again.
    pub wait: Duration,
    /// Reading and checking the logs. This grows with the time since the backup.
    pub read: Duration,
    /// Rebuilding the queues. This grows with their depth.
    pub restore: Duration,
    /// If modelled, `elapsed` had the logs been read in parallel and not one after another.
    pub fastest: Option<Duration>,
    /// The log that was read, beside the backups.
    pub log_bytes_read: u64,
    /// The backups that were read.
    pub backup_bytes_read: u64,
    /// The puts since the backups that had to be tracked, whether or not they were later removed.
    pub puts_replayed: u64,
    /// The messages that are back.
    pub messages_restored: u64,
}

/// A recovery that has been begun.
#[derive(Clone)]
pub(super) struct Attempt {
    structures: Vec<StructureKey>,
    names: Vec<StructureName>,
    member: MemberKey,
    member_name: MemberName,
    /// Nothing appended from here on can change the structures, but for resolutions.
    failed_by: Lrsn,
    started: Time,
}

impl Group {
    /// Recovers failed structures in one pass over the logs. A structure with a failed data set is failed first,
    /// which loses its non-persistent messages. If the admin structure is being rebuilt, this waits for that first.
    ///
    /// # Errors
    /// If one is not failed and recoverable, or is being recovered; or if a file is missing or damaged. Then nothing
    /// has changed, and it can be tried again.
    pub async fn recover<'a>(&self, structures: impl IntoIterator<Item = &'a str>) -> Result<Recovery, AdminError> {
        self.recover_on(None, structures).await
    }

    /// On `member`, or else on the first that can reach the structures.
    pub(crate) async fn recover_on<'a>(
        &self,
        member: Option<&str>,
        structures: impl IntoIterator<Item = &'a str>,
    ) -> Result<Recovery, AdminError> {
        let names: Vec<_> = structures.into_iter().collect();
        let attempt = self.shared().until(|state| state.ask_for_recovery(&names, member).transpose()).await?;
        self.platform().finish(Arc::clone(self.shared()).recover(attempt)).await
    }
}

impl Shared {
    pub async fn recover(self: Arc<Self>, attempt: Attempt) -> Result<Recovery, AdminError> {
        let _guard = self.halt_on_panic();
        let span = tracing::info_span!("recovery", structures = ?attempt.names);
        let interrupted = self.until(|state| state.check_recovery(&attempt).err());
        let outcome = tokio::select! {
            biased;
            error = interrupted => Err(error),
            outcome = self.replay_and_open(&attempt).instrument(span) => outcome,
        };
        outcome.inspect_err(|error| self.lock().abandon_recovery(&attempt, error))
    }

    async fn replay_and_open(self: &Arc<Self>, attempt: &Attempt) -> Result<Recovery, AdminError> {
        self.platform.spend(|costs| costs.reallocation).await;
        self.until_forced(|state| state.logs_have_settled(attempt)).await?;
        let (wanted, lists, store, users) = self.lock().plan_replay(attempt)?;
        let settled = self.platform.now();

        let shared = Arc::clone(self);
        let (rebuilt, mut read) = self.platform.blocking(move || shared.replay(&store, &wanted)).await?;
        let tally = rebuilt.tally.clone();
        let mut replay = Replay {
            log_bytes: vec![tally.real_bytes - tally.real_backup_bytes],
            backup_bytes: tally.real_backup_bytes,
            puts: tally.puts_replayed,
            messages: rebuilt.lists.iter().map(|rebuilt| rebuilt.list.len() as u64).sum(),
        };
        let mut saving = None;
        if let Some(costs) = self.platform.costs() {
            replay.log_bytes = modelled_logs(&tally, users);
            replay.backup_bytes = tally.backups.iter().map(|backup| backup.zos_bytes()).sum();
            let forecast = self.lock().forecast.clone();
            if let Some(forecast) = forecast {
                replay = forecast(&attempt.names, replay.messages);
            }
            saving = Some(costs.read_in_turn(&replay) - costs.read_in_parallel(&replay));
            self.platform.spend(|costs| costs.read_in_turn(&replay)).await;
            read = self.platform.now();
            self.platform.spend(|costs| costs.restoring(&replay)).await;
        }

        let mut state = self.lock();
        state.check_recovery(attempt)?;
        let elapsed = state.now - attempt.started;
        let recovery = Recovery {
            structures: attempt.names.clone(),
            member: attempt.member_name.clone(),
            started: attempt.started.since_zero(),
            elapsed,
            wait: settled - attempt.started,
            read: read - settled,
            restore: state.now - read,
            fastest: saving.map(|saving| elapsed.saturating_sub(saving)),
            log_bytes_read: replay.log_bytes.iter().sum(),
            backup_bytes_read: replay.backup_bytes,
            puts_replayed: replay.puts,
            messages_restored: replay.messages,
        };
        state.install(attempt, &lists, rebuilt);
        attempt.structures.iter().for_each(|key| state.note_faster_recovery(key.index, saving.unwrap_or_default()));
        let (names, count) = (listed(&attempt.names), recovery.messages_restored);
        let text = format!("{names} recovered, with {count} messages");
        state.publish(EventKind::Recovered, &names, text).recovery = Some(recovery.clone());
        state.reconcile();
        Ok(recovery)
    }

    /// Blocks. Also says when the reading ended.
    fn replay(self: &Arc<Self>, store: &Store, wanted: &Wanted) -> Result<(Rebuilt, Time), StorageError> {
        let mut extents = Vec::new();
        for (member, log) in store.logs.iter().enumerate().skip(Plant::SkipAMembersLog.is_planted().into()) {
            extents.extend(log.extents_from(wanted.replay_from())?.into_iter().map(|extent| (member, extent)));
        }
        let harvest = tracing::info_span!("read").in_scope(|| wanted.read(&self.platform, extents))?;
        if let Some((id, segment)) = harvest.highest_id()
            && id > self.lock().catalogue.ids_issued()
        {
            return Err(segment.newer_than_catalogue());
        }
        let read = self.platform.now();
        let rebuilt = tracing::info_span!("restore").in_scope(|| wanted.rebuild(&self.platform, harvest));
        for (lineage, found) in wanted.structures.iter().zip(&rebuilt.tally.backups) {
            if let Some(backup) = lineage.backup.as_ref().filter(|backup| backup.messages != found.puts) {
                return Err(store.logs[backup.member].manifest_fault("it does not list all of a backup"));
            }
        }
        Ok((rebuilt, read))
    }
}

/// z/OS's bytes in the logs of the members that used the structures.
fn modelled_logs(tally: &Tally, connected: IndexSet) -> Vec<u64> {
    let is_user = |member: usize| tally.users.contains(member) || connected.contains(member);
    let logs = tally.logs.iter().enumerate().filter(|&(member, _)| is_user(member));
    logs.map(|(_, volume)| volume.zos_bytes()).collect()
}

fn listed(names: &[StructureName]) -> String {
    names.iter().map(|name| &**name).collect::<Vec<_>>().join(", ")
}

impl State {
    pub fn check_recoverable_now(&self, index: usize) -> Result<(), AdminError> {
        let structure = &self.structures[index];
        let refusal = match structure.state {
            _ if !structure.definition.recover => AdminError::NotRecoverable,
            StructureState::Recovering => AdminError::Busy,
            _ if structure.frozen => AdminError::Busy,
            StructureState::Active if structure.space.failed_data_sets.is_empty() => AdminError::NotFailed,
            _ => return Ok(()),
        };
        Err(refusal(structure.name.clone()))
    }

    /// `None` while the recovery must wait for the admin structure.
    fn ask_for_recovery(&mut self, names: &[&str], member: Option<&str>) -> Result<Option<Attempt>, AdminError> {
        let indices = names.iter().map(|name| self.known_structure(name)).collect::<Result<IndexSet, _>>()?;
        indices.iter().try_for_each(|index| self.check_recoverable_now(index))?;
        let member = member.map(|member| self.known_member(member)).transpose()?;
        if self.admin.is_being_rebuilt() && !self.stopped {
            return Ok(None);
        }
        let attempt = self.begin_recovery(indices, member)?;
        self.reconcile();
        Ok(Some(attempt))
    }

    /// Starts one recovery for all the structures that need no operator and that one member can reach.
    pub fn queue_automatic_recovery(&mut self) {
        while !self.admin.rebuilding {
            let due = self.structures.iter().filter(|(_, structure)| {
                structure.state == StructureState::Failed
                    && structure.definition.recovers_automatically()
                    && !(structure.awaits_operator || structure.frozen)
            });
            let Some(member) = due.clone().find_map(|(_, structure)| structure.reachable_by.iter().next()) else {
                return;
            };
            let (indices, names): (Vec<_>, Vec<_>) =
                due.filter(|(_, s)| s.reachable_by.contains(member)).map(|(index, s)| (index, s.name.clone())).unzip();
            let names = listed(&names);
            self.publish(EventKind::RecoveryQueued, &names, format!("{names} will be recovered automatically"));
            let Ok(attempt) = self.begin_recovery(indices.into_iter().collect(), None) else { return };
            self.effects.jobs.push(Job::Recover(attempt));
        }
    }

    fn begin_recovery(&mut self, indices: IndexSet, wanted: Option<usize>) -> Result<Attempt, AdminError> {
        let able = indices.iter().map(|index| self.structures[index].reachable_by).reduce(IndexSet::both);
        let member = able
            .ok_or_else(|| AdminError::unknown("structure", ""))?
            .iter()
            .find(|&member| wanted.is_none_or(|wanted| wanted == member))
            .ok_or(AdminError::NoMember)?;
        for index in indices.iter() {
            self.lose_structure(index);
            self.structures[index].state = StructureState::Recovering;
        }
        self.retry_peer_recoveries();
        let mut structures: Vec<_> = indices.iter().map(|index| self.structure_key(index)).collect();
        structures.sort_by_key(|key| &self.structures[key.index].name);
        let names: Vec<_> = structures.iter().map(|key| self.structures[key.index].name.clone()).collect();
        let (member_name, subject) = (self.members[member].name.clone(), listed(&names));
        self.publish(EventKind::RecoveryStarted, &subject, format!("{member_name} is recovering {subject}"));
        let (member, failed_by) = (self.member_key(member), self.sequence.peek());
        Ok(Attempt { structures, names, member, member_name, failed_by, started: self.now })
    }

    fn check_recovery(&mut self, attempt: &Attempt) -> Result<(), AdminError> {
        let member = attempt.member;
        let intact = self.is_running(member)
            && !self.admin.rebuilding
            && (attempt.structures.iter()).all(|&key| {
                self.current_structure(key).is_some_and(|structure| structure.reachable_by.contains(member.index))
            });
        if intact { Ok(()) } else { Err(AdminError::Interrupted(attempt.member_name.clone())) }
    }

    /// Whether every append from before the failure is decided, and no backup can still change the replay point.
    fn logs_have_settled(&self, attempt: &Attempt) -> Option<Result<(), StorageError>> {
        let mut behind =
            self.members.iter().filter(|member| member.unforced.front().is_some_and(|a| a.lrsn < attempt.failed_by));
        match behind.next().map(|member| &member.life) {
            Some(Life::Unsealed(error)) => Some(Err(error.clone())),
            Some(_) => None,
            None => {
                let backing_up = |key: &StructureKey| self.structures.get(key.index).is_some_and(|s| s.backing_up);
                (!attempt.structures.iter().any(backing_up)).then_some(Ok(()))
            }
        }
    }

    /// What to replay, the lists that it is for, where from, and the members that have used the structures.
    fn plan_replay(&mut self, attempt: &Attempt) -> Result<(Wanted, Vec<ListKey>, Arc<Store>, IndexSet), AdminError> {
        self.check_recovery(attempt)?;
        let structures = attempt.names.iter().map(|name| self.catalogue.structures[name].clone()).collect();
        let (mut queues, mut lists, mut users) = (Vec::new(), Vec::new(), IndexSet::default());
        for (structure, key) in attempt.structures.iter().enumerate() {
            self.structures[key.index].used_by.iter().for_each(|member| users.insert(member));
            for &index in &self.structures[key.index].queues {
                let queue = &self.queues[index];
                queues.push(WantedQueue { id: queue.id, structure, index_type: queue.definition.indxtype });
                lists.push(self.list_key(index));
            }
        }
        let wanted = Wanted { structures, queues, members: self.members.len(), stem: self.stem };
        Ok((wanted, lists, Arc::clone(&self.store), users))
    }

    fn install(&mut self, attempt: &Attempt, lists: &[ListKey], rebuilt: Rebuilt) {
        let mut held = BTreeMap::new();
        for (&key, rebuilt) in lists.iter().zip(rebuilt.lists) {
            // A queue that was being cleared, deleted or re-indexed when its structure failed is empty.
            let Some(queue) = self.current_queue(key).filter(|_| rebuilt.list.len() > 0) else { continue };
            (queue.list, queue.soonest_expiry) = (rebuilt.list, Time::default());
            let structure = queue.structure;
            self.structures[structure].space.used += &rebuilt.usage;
            held.extend(rebuilt.held.into_iter().map(|(message, slot)| (message, (key, slot))));
        }
        for (lrsn, PreparedUnit { origin, operations, .. }) in rebuilt.in_doubt {
            let operations = operations.into_iter().filter_map(|(is_put, message)| {
                let &(list, slot) = held.get(&message)?;
                Some(Operation { is_put, persistent: true, list, slot })
            });
            let resolved =
                attempt.structures.iter().find_map(|key| self.structures[key.index].resolved_meanwhile.get(&lrsn));
            match (resolved.copied(), origin) {
                (Some(committed), _) => {
                    operations.for_each(|operation| self.apply(operation, committed, true));
                    self.mark(Mark::ResolvedDuringRecovery);
                }
                (None, Some((xid, member))) => self.restore_in_doubt(lrsn, xid, member, operations),
                (None, None) => unreachable!("a unit's records lie together in one checked segment"),
            }
        }
        for key in &attempt.structures {
            self.structures[key.index].space.fit_contents();
            self.structures[key.index].become_usable();
        }
    }

    fn restore_in_doubt(
        &mut self,
        lrsn: Lrsn,
        xid: String,
        member: usize,
        operations: impl Iterator<Item = Operation>,
    ) {
        let known = self.units.prepared().find(|(_, prepared)| prepared.logged == Some(lrsn)).map(|(key, _)| key);
        let key = known.unwrap_or_else(|| {
            let key = self.units.begin(member);
            let serial = self.next_epoch();
            self.units[key].phase = Phase::InDoubt;
            self.units[key].prepared = Some(Prepared { xid, serial, logged: Some(lrsn) });
            key
        });
        let Self { units, queues, .. } = self;
        let unit = &mut units[key];
        unit.operations.retain(|old| queues.get(old.list.queue).is_some_and(|queue| queue.epoch == old.list.epoch));
        unit.operations.extend(operations);
        self.mark(Mark::InDoubtRestored);
    }

    fn abandon_recovery(&mut self, attempt: &Attempt, error: &AdminError) {
        let interrupted = matches!(error, AdminError::Interrupted(_));
        for &key in &attempt.structures {
            if let Some(structure) = self.current_structure(key) {
                // Trying again by itself would only meet the same damage.
                (structure.state, structure.awaits_operator) = (StructureState::Failed, !interrupted);
                structure.resolved_meanwhile.clear();
            }
        }
        if interrupted {
            self.mark(Mark::RecoveryInterrupted);
        }
        let names = listed(&attempt.names);
        self.publish(EventKind::RecoveryFailed, &names, format!("the recovery of {names} failed: {error}"));
        self.reconcile();
    }
}
