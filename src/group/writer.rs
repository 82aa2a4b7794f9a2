//! A member's log writer. Whatever was appended during one force shares the next.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use tokio::sync::oneshot;

use super::{
    EventKind,
    probe::Plant,
    shared::Shared,
    state::{LogWritten, MemberKey, State},
};
use crate::log::{active::PREWRITE_BYTES, error::StorageError, record::Draft, segment::Location, store::Store};
use crate::model::id::Lrsn;

const FORCES_AFTER_VAIN_WAIT: u32 = 8;

type Reply = (oneshot::Sender<Vec<Location>>, Vec<Location>);

struct Writer {
    shared: Arc<Shared>,
    store: Arc<Store>,
    member: MemberKey,
    drafts: Vec<Draft>,
    unpriced: Vec<Lrsn>,
    copies: Vec<Location>,
    replies: Vec<Reply>,
    unmeasured_bytes: u64,
    /// The appends that the last force answered, and those that were waiting then.
    company: usize,
    forces_without_waiting: u32,
}

impl Shared {
    /// Runs until the member ends. A failed write or sync ends it.
    pub async fn write_log(self: Arc<Self>, store: Arc<Store>, member: MemberKey) {
        let _guard = self.halt_on_panic();
        let (drafts, copies, replies) = (Vec::new(), Vec::new(), Vec::new());
        let mut writer = Writer {
            shared: self,
            store,
            member,
            drafts,
            unpriced: Vec::new(),
            copies,
            replies,
            unmeasured_bytes: 0,
            company: 0,
            forces_without_waiting: 0,
        };
        while let Some(appends) = writer.next_batch().await {
            if let Err(error) = writer.force(appends).await {
                let mut state = writer.shared.lock();
                if state.is_running(member) {
                    let name = state.members[member.index].name.clone();
                    state.publish(EventKind::LogFailed, &name, format!("{name} cannot write its log: {error}"));
                    state.members[member.index].log_failed = true;
                    state.end_member(member.index, &format!("its log failed: {error}"));
                    state.reconcile();
                }
                return;
            }
        }
    }
}

impl Writer {
    /// Takes all that is appended, and says how many appends that is.
    async fn next_batch(&mut self) -> Option<usize> {
        self.drafts.clear();
        self.wait_for_company();
        poll_fn(|context| {
            let mut state = self.shared.lock();
            self.unpriced = std::mem::take(&mut state.members[self.member.index].unpriced);
            state.take_unwritten(self.member, &mut self.drafts, context.waker())
        })
        .await
    }

    /// Callers that have just been answered are often back at once. Without this they would fall into two parties,
    /// each of which waits out the other's force.
    fn wait_for_company(&mut self) {
        let appended = |state: &State| state.members[self.member.index].unforced.len();
        let is_complete = || self.shared.state.try_lock().is_some_and(|state| appended(&state) >= self.company);
        if self.forces_without_waiting > 0 {
            self.forces_without_waiting -= 1;
        } else if self.company > 1 && !self.shared.platform.linger_until(is_complete) {
            self.forces_without_waiting = FORCES_AFTER_VAIN_WAIT;
        }
    }

    async fn force(&mut self, appends: usize) -> Result<(), StorageError> {
        let mut written = LogWritten::default();
        for draft in self.drafts.iter().filter(|draft| self.unpriced.binary_search(&draft.lrsn).is_err()) {
            draft.add_to(&mut written.volume);
        }
        let early = Plant::AcknowledgeBeforeForce.is_planted() && !self.drafts.iter().any(Draft::is_copy);
        if early {
            self.apply(appends, written);
        }
        let (platform, log) = (&self.shared.platform, &self.store.logs[self.member.index]);
        // A failure may come before the write, or between the write and the sync.
        platform.spend(|_| Duration::ZERO).await;
        written.bytes = log.write(self.member.epoch, &self.drafts, &mut self.copies)?;
        platform.spend(|costs| costs.log_force(written.volume.zos_bytes())).await;
        let wants_spare = log.force(self.member.epoch)?;
        if !early {
            self.apply(appends, written);
        }
        if wants_spare {
            let (store, member) = (Arc::clone(&self.store), self.member.index);
            self.shared.platform.in_background(move || store.logs[member].make_spare());
        }
        self.unmeasured_bytes += written.bytes;
        if self.unmeasured_bytes >= u64::from(PREWRITE_BYTES) {
            self.unmeasured_bytes = 0;
            self.shared.measure_disk();
        }
        Ok(())
    }

    fn apply(&mut self, appends: usize, written: LogWritten) {
        let mut state = self.shared.lock();
        self.company = state.members[self.member.index].unforced.len();
        state.apply_forced(self.member, appends, written, &mut self.copies, &mut self.replies);
        drop(state);
        self.shared.platform.note_force(self.member.index, self.company == 1);
        for (reply, copies) in self.replies.drain(..) {
            // A caller that has gone changes nothing.
            let _ = reply.send(copies);
        }
    }
}

impl State {
    fn take_unwritten(&mut self, key: MemberKey, drafts: &mut Vec<Draft>, waker: &Waker) -> Poll<Option<usize>> {
        if !self.is_running(key) {
            return Poll::Ready(None);
        }
        let member = &mut self.members[key.index];
        if member.unwritten.is_empty() {
            member.idle_writer = Some(waker.clone());
            return Poll::Pending;
        }
        std::mem::swap(&mut member.unwritten, drafts);
        Poll::Ready(Some(member.unforced.len()))
    }

    /// For a member that has been fenced meanwhile this does nothing, and peer recovery reads the outcome.
    fn apply_forced(
        &mut self,
        member: MemberKey,
        appends: usize,
        written: LogWritten,
        copies: &mut Vec<Location>,
        replies: &mut Vec<Reply>,
    ) {
        let mut copies = copies.drain(..);
        if !self.is_running(member) {
            return;
        }
        self.log_written.bytes += written.bytes;
        self.log_written.volume += written.volume;
        self.members[member.index].work_logged += written.volume.zos_bytes() - written.volume.other_bytes;
        self.disk.free_bytes = self.disk.free_bytes.saturating_sub(written.bytes);
        for _ in 0..appends {
            let appended = self.members[member.index].unforced.pop_front().expect("only this writer takes them");
            if let Some(unit) = appended.unit {
                self.commit_times.record(self.now - appended.at);
                self.decide(unit, true);
            }
            replies.extend(appended.reply.map(|reply| (reply, copies.by_ref().take(appended.copies).collect())));
        }
        if self.forces_are_watched {
            self.changed();
        }
    }
}
