//! Taking up a directory: at an opening, and again after a power loss.

use std::sync::Arc;

use super::{EventKind, StructureState, sequence::Sequence, shared::Shared, state::State};
use crate::{
    log::{
        active::PREWRITE_BYTES,
        catalogue::Catalogue,
        error::StorageError,
        store::{Opened, StoreOptions, Unopened},
    },
    model::units::KIB,
};

impl Shared {
    /// Blocks.
    pub fn count_opening(self: &Arc<Self>) -> Result<(), StorageError> {
        let store = Arc::clone(&self.lock().store);
        let mut catalogue = Catalogue::clone(&self.lock().catalogue);
        store.count_opening(&mut catalogue)?;
        let mut state = self.lock();
        state.catalogue = Arc::new(catalogue);
        state.follow_expiry_interval();
        Ok(())
    }

    /// After a power loss, reads the directory again as a new process would. It must not be cancelled.
    pub async fn power_up(self: &Arc<Self>) -> Result<(), StorageError> {
        let _turn = self.catalogue_turn.lock().await;
        let old = {
            let state = self.lock();
            if state.powered || state.stopped {
                return Ok(());
            }
            Arc::clone(&state.store)
        };
        let shared = Arc::clone(self);
        let reopen = move || {
            old.close();
            shared.reopen()
        };
        self.platform.blocking(reopen).await
    }

    fn reopen(self: &Arc<Self>) -> Result<(), StorageError> {
        let options = StoreOptions { cold_start: false, ..self.store_options.clone() };
        let opened = Unopened::read(Arc::clone(&self.disk), None)?.open(&options)?;
        let Opened { store, mut catalogue, torn_bytes, bad_copies, .. } = opened;
        store.count_opening(&mut catalogue)?;
        let mut state = self.lock();
        if !state.stopped {
            state.store = Arc::new(store);
            state.sequence = Sequence::for_opening(catalogue.openings);
            state.adopt(Arc::new(catalogue));
            state.load_store(&torn_bytes, &options, true, false);
            state.follow_expiry_interval();
            state.report_restored(&bad_copies);
        }
        Ok(())
    }
}

impl State {
    /// Takes up a directory that has just been opened, and names the structures that need a recovery.
    pub fn load_store(
        &mut self,
        torn_bytes: &[u64],
        options: &StoreOptions,
        has_history: bool,
        by_operator: bool,
    ) -> Vec<String> {
        self.powered = true;
        self.adopt(Arc::clone(&self.catalogue));
        torn_bytes.iter().enumerate().for_each(|(member, &bytes)| self.report_trim(member, bytes));
        let per_log = 2 * u64::from(options.segment_bytes.min(PREWRITE_BYTES)) + 4 * KIB;
        self.disk.slack_bytes = self.members.len() as u64 * per_log + (16 + 4 * self.queues.len() as u64) * KIB;

        let recoverable =
            self.structures.iter_mut().filter(|(_, structure)| has_history && structure.definition.recover);
        recoverable
            .map(|(_, structure)| {
                (structure.state, structure.awaits_operator) = (StructureState::Failed, by_operator);
                structure.never_seen |= by_operator;
                structure.name.to_string()
            })
            .collect()
    }

    pub fn report_restored(&mut self, files: &[String]) {
        for file in files {
            let text = format!("{file} was damaged, missing or out of date, and has been made again from its twin");
            self.publish(EventKind::FileRestored, &self.catalogue.group.clone(), text);
        }
    }
}
