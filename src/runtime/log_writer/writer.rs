//! The writer's loop: take a batch, write it, sync it, apply it.

use std::{future::poll_fn, sync::Arc, time::Duration};

use super::pacing::Pacing;
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    log::{
        active::PREWRITE_BYTES, error::StorageError, record::PendingRecord, segment::Location,
        store::Store,
    },
    model::index::Index,
    qmgr::{
        operations::forcing::{self, Written},
        tables::{log_queue::Batch, members::MemberKey},
    },
    runtime::lock::Runtime,
};

struct Writer {
    runtime: Arc<Runtime>,
    store: Arc<Store>,
    member: MemberKey,
    records: Vec<PendingRecord>,
    /// Where the batch's backup copies went.
    copies: Vec<Location>,
    /// Written since the disk's free space was last measured.
    unmeasured_bytes: u64,
    /// Only for a real disk.
    pacing: Option<Pacing>,
}

/// Runs until the member ends. A failed write or sync ends it.
pub(in crate::runtime) async fn write_log(
    runtime: Arc<Runtime>,
    store: Arc<Store>,
    member: MemberKey,
) {
    let _guard = runtime.halt_on_panic();
    let progress = Arc::clone(runtime.lock().members()[member.index].log().progress());
    let pacing = runtime.platform().is_live().then(|| Pacing::new(progress));
    let mut writer = Writer {
        runtime,
        store,
        member,
        records: Vec::new(),
        copies: Vec::new(),
        unmeasured_bytes: 0,
        pacing,
    };
    while let Some(batch) = writer.next_batch().await {
        if let Err(error) = writer.force(batch).await {
            return forcing::fail_log(&mut writer.runtime.lock(), member, &error);
        }
    }
}

impl Writer {
    async fn next_batch(&mut self) -> Option<Batch> {
        self.records.clear();
        if let Some(pacing) = &mut self.pacing {
            pacing.before_batch(self.runtime.platform());
        }
        let taking = poll_fn(|context| {
            forcing::take_batch(
                &mut self.runtime.lock(),
                self.member,
                &mut self.records,
                context.waker(),
            )
        });
        let batch = taking.await;
        if let Some(pacing) = &mut self.pacing {
            pacing.after_batch(self.runtime.platform());
        }
        batch
    }

    async fn force(&mut self, batch: Batch) -> Result<(), StorageError> {
        let mut written = Written {
            batch,
            real_bytes: 0,
            nanos: 0,
        };
        #[cfg(test)]
        if Plant::AcknowledgeBeforeForce.is_planted()
            && !self.records.iter().any(PendingRecord::is_copy)
        {
            self.apply(written);
            written.batch.appends = 0;
        }
        let platform = self.runtime.platform();
        let log = self.store.log(self.member.index.get());
        let has_records = !self.records.is_empty();
        if has_records {
            // A failure may come before the write, or between the write and the sync.
            if platform.varies_order() {
                platform.spend(|_| Duration::ZERO).await;
            }
            written.real_bytes = log.write(self.member.epoch, &self.records, &mut self.copies)?;
        }
        platform.owe(|costs| {
            written.nanos = costs.nanos_of_log_write(batch.write);
            written.nanos
        });
        platform.catch_up().await;
        // The real sync takes place within the modelled write's time.
        let paced = platform.costs().filter(|_| platform.is_live());
        let due = paced.map(|costs| {
            platform
                .now()
                .after_nanos(costs.nanos_of_log_write(batch.write))
        });
        let wants_spare = has_records && log.force(self.member.epoch)?;
        if let Some(due) = due {
            platform.pass_until(due).await;
        }
        self.apply(written);
        if wants_spare {
            let store = Arc::clone(&self.store);
            let member = self.member.index.get();
            self.runtime
                .platform()
                .in_background(move || store.log(member).make_spare());
        }
        self.unmeasured_bytes += written.real_bytes;
        if self.unmeasured_bytes >= u64::from(PREWRITE_BYTES) {
            self.unmeasured_bytes = 0;
            self.runtime.measure_disk();
        }
        Ok(())
    }

    fn apply(&mut self, written: Written) {
        if let Some(pacing) = &mut self.pacing {
            let was_alone = pacing.after_force();
            self.runtime.lone_caller().note_force(
                self.member.index,
                was_alone,
                self.runtime.platform().now(),
            );
        }
        forcing::apply_forced(
            &mut self.runtime.lock(),
            self.member,
            written,
            &mut self.copies,
        );
        self.copies.clear();
    }
}
