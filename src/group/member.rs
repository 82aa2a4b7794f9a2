//! A member's life: its start, its fencing, and the recovery of its work by a peer.

use std::sync::Arc;

use super::{
    AdminError, EventKind,
    probe::{Mark, Plant},
    shared::{Job, Shared},
    state::{Life, MemberKey, State},
};
use crate::{
    facility::admin::Phase,
    log::{error::StorageError, member_log::Ending},
    model::id::{IndexSet, Lrsn},
};

impl State {
    /// Stops a member's connections and appends at once. What it had appended stays undecided.
    pub fn fence(&mut self, index: usize) {
        self.break_connections(index);
        self.structures.iter_mut().for_each(|(_, structure)| structure.connected.remove(index));
        let member = &mut self.members[index];
        member.life = Life::Failed;
        member.unwritten.clear();
        // Dropping a reply tells its caller that the outcome is unknown.
        member.unforced.iter_mut().for_each(|appended| appended.reply = None);
        self.effects.wakers.extend(member.idle_writer.take());
    }

    pub fn end_member(&mut self, index: usize, cause: &str) {
        if self.members[index].is_active() {
            self.fence(index);
            let name = self.members[index].name.clone();
            self.publish(EventKind::MemberFailed, &name, format!("{name} has ended: {cause}"));
            self.effects.jobs.push(Job::RecoverPeer(self.member_key(index)));
        }
    }

    /// Has peers try again to seal the logs that they could not.
    pub fn retry_peer_recoveries(&mut self) {
        for index in 0..self.members.len() {
            if let Life::Unsealed(_) = self.members[index].life {
                self.members[index].life = Life::Failed;
                self.effects.jobs.push(Job::RecoverPeer(self.member_key(index)));
            }
        }
    }

    pub fn report_trim(&mut self, member: usize, torn_bytes: u64) {
        if torn_bytes > 0 {
            let name = self.members[member].name.clone();
            let text = format!("trimmed {torn_bytes} bytes of an unfinished write from the end of {name}'s log");
            self.publish(EventKind::LogTrimmed, &name, text);
            self.mark(Mark::TornTail);
        }
    }

    fn needs_recovery(&self, member: MemberKey) -> bool {
        self.member_key(member.index) == member
            && matches!(self.members[member.index].life, Life::Failed | Life::Unsealed(_))
    }

    /// Lets the log decide the member's last appends, then backs out what was in flight and closes its handles.
    /// In-doubt units are left alone.
    fn finish_work_of(&mut self, member: MemberKey, ending: Result<Ending, StorageError>) -> Result<(), StorageError> {
        if !self.needs_recovery(member) {
            return Ok(());
        }
        let (mut committed, mut backed_out) = (0, 0);
        if let Ok(Ending { last_lrsn, torn_bytes }) = ending {
            self.report_trim(member.index, torn_bytes);
            for appended in std::mem::take(&mut self.members[member.index].unforced) {
                let (Some(unit), durable) = (appended.unit, appended.lrsn <= last_lrsn) else { continue };
                self.decide(unit, durable);
                self.mark(if durable { Mark::LogCommittedUnit } else { Mark::LogBackedOutUnit });
                *(if durable { &mut committed } else { &mut backed_out }) += 1;
            }
        }
        let in_flight =
            self.units.iter().filter(|(_, unit)| unit.member == member.index && unit.phase == Phase::InFlight);
        for unit in in_flight.map(|(key, _)| key).collect::<Vec<_>>() {
            self.finish(unit, false);
            backed_out += 1;
        }
        let sessions =
            self.sessions.iter().filter(|(_, session)| session.member == member.index).map(|(index, _)| index);
        sessions.collect::<Vec<_>>().into_iter().for_each(|session| self.close_handles(session));

        let name = self.members[member.index].name.clone();
        if let Err(error) = ending {
            self.members[member.index].life = Life::Unsealed(error.clone());
            self.publish(EventKind::PeerRecoveryFailed, &name, format!("{name}'s last commits are undecided: {error}"));
            self.mark(Mark::SealFailed);
            return Err(error);
        }
        self.members[member.index].life = Life::Stopped;
        let in_doubt = self.units.prepared().filter(|&(key, _)| self.units[key].member == member.index).count();
        let text =
            format!("{name}'s units of work: {committed} completed, {backed_out} backed out, {in_doubt} in doubt");
        self.publish(EventKind::PeerRecovered, &name, text);
        Ok(())
    }
}

impl Shared {
    /// Waits for a peer, and starts over with another if that one ends too.
    pub async fn recover_peer(self: Arc<Self>, member: MemberKey) {
        let _guard = self.halt_on_panic();
        loop {
            let peer = self.until(|state| {
                if !state.needs_recovery(member) {
                    return Some(None);
                }
                let peer = state.member_key(state.reach(state.admin.facility).iter().next()?);
                let (name, by) = (state.members[member.index].name.clone(), &state.members[peer.index].name);
                state.publish(EventKind::PeerRecoveryStarted, &name, format!("{by} is recovering {name}'s work"));
                Some(Some(peer))
            });
            let Some(peer) = peer.await else { return };
            let ending = self.seal_log(member).await;
            self.platform.spend(|costs| costs.peer_recovery).await;
            let mut state = self.lock();
            if state.is_running(peer) {
                // A failure is published, and the member's restart or the next structure recovery tries again.
                let _ = state.finish_work_of(member, ending);
                return;
            }
            state.mark(Mark::PeerDied);
        }
    }

    /// Starts those of `members` that are down. Each first finishes whatever its peers have not.
    pub async fn restart_members(self: Arc<Self>, members: IndexSet) -> Result<(), AdminError> {
        if members.iter().all(|index| self.lock().members[index].is_active()) {
            return Ok(());
        }
        self.platform.spend(|costs| costs.member_restart).await;
        self.power_up().await?;
        let mut outcome = Ok(());
        for index in members.iter() {
            let member = self.lock().member_key(index);
            if self.lock().needs_recovery(member) {
                let ending = self.seal_log(member).await;
                outcome = outcome.and(self.lock().finish_work_of(member, ending));
            }
        }
        outcome.and(self.start_members(members, true)).map_err(AdminError::from)
    }

    pub fn start_members(self: &Arc<Self>, members: IndexSet, announce: bool) -> Result<(), StorageError> {
        self.measure_disk();
        let mut state = self.lock();
        if state.stopped || !state.powered {
            return Err(StorageError::Stopped);
        }
        let mut outcome = Ok(());
        for index in members.iter() {
            if !matches!(state.members[index].life, Life::Stopped) {
                continue;
            }
            let (member, name) = (MemberKey { index, epoch: state.next_epoch() }, state.members[index].name.clone());
            let writer = Arc::clone(self).write_log(Arc::clone(&state.store), member);
            if let Err(error) = self.platform.spawn_for_disk(format!("plexq-log-{name}"), writer) {
                outcome = Err(StorageError::io(&self.disk.path(""), error));
                break;
            }
            (state.members[index].epoch, state.members[index].life) = (member.epoch, Life::Active);
            state.members[index].stopped_on_request = false;
            state.members[index].log_failed = false;
            if announce {
                state.publish(EventKind::MemberStarted, &name, format!("{name} has started"));
            }
        }
        state.reconcile();
        outcome
    }

    async fn seal_log(self: &Arc<Self>, member: MemberKey) -> Result<Ending, StorageError> {
        if Plant::NoFencing.is_planted() {
            return Ok(Ending { last_lrsn: Lrsn::default(), torn_bytes: 0 });
        }
        let store = Arc::clone(&self.lock().store);
        self.platform.blocking(move || store.logs[member.index].fence_and_seal(member.epoch)).await
    }
}
