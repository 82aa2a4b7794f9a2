//! Discarding expired messages. Until a get meets one or a scan finds it, it keeps its space.

use std::{sync::Arc, time::Duration};

use super::{
    AdminError, Group,
    probe::Plant,
    shared::{Job, Shared},
    state::{QueueState, State},
    stored::Stored,
};
use crate::{
    facility::{
        admin::ListKey,
        entry::{Entry, Hold, Slot},
    },
    log::record::{Address, Record},
    model::{id::IdStem, name::matches_generic, time::Time},
};

/// How many entries a scan looks at in one turn at the lock.
const SCAN_PIECE: Slot = 4096;

impl Group {
    /// Discards the expired messages on the queues that match `pattern`, as REFRESH QMGR TYPE(EXPIRY) does, and says
    /// how many there were. A trailing `*` matches any ending.
    ///
    /// # Errors
    /// If no member is active.
    pub async fn discard_expired(&self, pattern: &str) -> Result<u64, AdminError> {
        self.shared().lock().active_members().iter().next().ok_or(AdminError::NoMember)?;
        let (shared, pattern) = (Arc::clone(self.shared()), pattern.to_owned());
        let scan = async move { shared.scan_for_expired(|queue| matches_generic(&pattern, &queue.name)).await };
        Ok(self.platform().finish(scan).await)
    }
}

impl Shared {
    /// Runs for as long as EXPRYINT is `seconds`. It passes over queues on which nothing can have expired yet.
    pub async fn scan_every(self: Arc<Self>, seconds: u32) {
        let is_over = |state: &mut State| (state.stopped || state.expiry_scan != Some(seconds)).then_some(());
        let interval = Duration::from_secs(seconds.into());
        while self.platform.before(self.platform.now() + interval, self.until(is_over)).await.is_none() {
            let now = self.platform.now();
            self.scan_for_expired(|queue| queue.soonest_expiry <= now).await;
        }
    }

    /// It must not be cancelled, or a queue's `soonest_expiry` would miss the entries not reached.
    async fn scan_for_expired(self: &Arc<Self>, is_chosen: impl Fn(&QueueState) -> bool) -> u64 {
        let lists: Vec<_> = {
            let mut state = self.lock();
            let chosen = state.queues.iter_mut().filter(|(_, queue)| is_chosen(queue));
            let begin = |(index, queue): (usize, &mut QueueState)| {
                queue.soonest_expiry = Time::NEVER;
                (ListKey { queue: index, epoch: queue.epoch }, queue.list.slots())
            };
            chosen.map(begin).collect()
        };
        let mut discarded = 0;
        for (list, slots) in lists {
            for start in (0..slots).step_by(SCAN_PIECE as usize) {
                self.platform.spend(|costs| costs.request).await;
                discarded += self.lock().scan_for_expired(list, start..slots.min(start + SCAN_PIECE));
            }
        }
        discarded
    }
}

impl State {
    fn scan_for_expired(&mut self, list: ListKey, slots: std::ops::Range<Slot>) -> u64 {
        let Some(structure) = self.current_queue(list).map(|queue| queue.structure) else { return 0 };
        let (member, queue) = (self.structures[structure].reachable_by.iter().next(), &mut self.queues[list.queue]);
        let mut expired = Vec::new();
        for (slot, entry) in slots.filter_map(|slot| Some((slot, queue.list.at(slot)?))) {
            if entry.hold == Hold::Available && entry.deadline <= self.now && member.is_some() {
                expired.push(slot);
            } else {
                queue.soonest_expiry = queue.soonest_expiry.min(entry.deadline);
            }
        }
        let Some(member) = member else { return 0 };
        let entries: Vec<_> = expired.into_iter().map(|slot| self.remove(list.queue, slot)).collect();
        let count = entries.len() as u64;
        self.discard_expired(member, list.queue, entries);
        count
    }

    /// Logs the removal of entries that have just been taken off a queue. Nobody waits for that force: were it lost,
    /// their deadlines would still keep them from being delivered.
    pub fn discard_expired(&mut self, member: usize, queue: usize, entries: Vec<Entry<Stored>>) {
        if Plant::KeepSpaceOfAnExpiredMessage.is_planted() {
            let space = &mut self.structures[self.queues[queue].structure].space;
            entries.iter().for_each(|entry| space.used.add(entry));
        }
        let (structure, queue) = (self.structures[self.queues[queue].structure].id, self.queues[queue].id);
        let persistent = entries.iter().filter(|entry| entry.is_persistent());
        let removals: Vec<_> =
            persistent.map(|entry| Record::Removal(Address { structure, queue, key: entry.key })).collect();
        if !removals.is_empty() {
            drop(self.append(member, removals, None));
        }
        self.effects.jobs.push(Job::ReportExpired(entries, self.stem));
    }
}

impl Shared {
    pub fn report_expired(&self, entries: &[Entry<Stored>], stem: IdStem) {
        let Some(observer) = &self.on_expiry else { return };
        for entry in entries {
            match entry.content.load() {
                Ok(envelope) => observer(&entry.received(Slot::MAX, envelope, stem, self.platform.now())),
                Err(error) => tracing::warn!(%error, "an expired message cannot be reported"),
            }
        }
    }
}
