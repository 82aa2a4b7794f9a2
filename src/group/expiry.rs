//! Discarding expired messages. Until a get meets one or a scan finds it, it keeps its space.

use super::{
    AdminError, Group,
    shared::{Job, Shared},
    state::State,
    stored::Stored,
};
use crate::{
    facility::{
        admin::ListKey,
        entry::{Entry, Hold, Slot},
    },
    log::record::{Address, Record},
    model::{id::IdStem, name::matches_generic},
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
        let shared = self.shared();
        let lists: Vec<_> = {
            let state = shared.lock();
            state.active_members().iter().next().ok_or(AdminError::NoMember)?;
            let matching = state.queues.iter().filter(|(_, queue)| matches_generic(pattern, &queue.name));
            matching.map(|(index, queue)| (state.list_key(index), queue.list.slots())).collect()
        };
        let mut discarded = 0;
        for (list, slots) in lists {
            for start in (0..slots).step_by(SCAN_PIECE as usize) {
                shared.platform.spend(|costs| costs.request).await;
                discarded += shared.lock().scan_for_expired(list, start..slots.min(start + SCAN_PIECE));
            }
        }
        Ok(discarded)
    }
}

impl State {
    fn scan_for_expired(&mut self, list: ListKey, slots: std::ops::Range<Slot>) -> u64 {
        let now = self.now;
        let Some(queue) = self.current_queue(list) else { return 0 };
        let is_expired = |entry: &Entry<Stored>| entry.hold == Hold::Available && entry.deadline <= now;
        let expired: Vec<_> = slots.filter(|&slot| queue.list.at(slot).is_some_and(is_expired)).collect();
        let structure = queue.structure;
        let Some(member) = self.structures[structure].reachable_by.iter().next() else { return 0 };
        let entries: Vec<_> = expired.into_iter().map(|slot| self.remove(list.queue, slot)).collect();
        let count = entries.len() as u64;
        self.discard_expired(member, list.queue, entries);
        count
    }

    /// Logs the removal of entries that have just been taken off a queue. Nobody waits for that force: were it lost,
    /// their deadlines would still keep them from being delivered.
    pub fn discard_expired(&mut self, member: usize, queue: usize, entries: Vec<Entry<Stored>>) {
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
                Ok(envelope) => observer(&entry.received(envelope, stem, self.platform.now())),
                Err(error) => tracing::warn!(%error, "an expired message cannot be reported"),
            }
        }
    }
}
