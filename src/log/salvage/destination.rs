//! Writing the new directory. Its catalogue comes last, so a salvage that is cut short leaves no group.

use std::sync::Arc;

use crate::{
    log::{
        catalogue::Catalogue,
        cipher::Cipher,
        error::StorageError,
        member_log::DEFAULT_SEGMENT_BYTES,
        record::{PendingRecord, Record},
        store::{self, Store, StoreOptions},
    },
    model::{id::Lrsn, message::Envelope, units::MIB},
    platform::disk::Disk,
};

const EPOCH: u64 = 1;
const BATCH_BYTES: usize = 4 * MIB as usize;
const BATCH_RECORDS: usize = 10_000;

pub(super) struct Destination {
    store: Store,
    /// Above every opening of the old directory, so that no MsgId is generated again.
    opening: u32,
    next_lrsn: Lrsn,
    batch: Vec<PendingRecord>,
    batch_bytes: usize,
}

impl Destination {
    pub fn create(
        disk: Arc<dyn Disk>,
        cipher: Option<Arc<Cipher>>,
        catalogue: &Catalogue,
        opening: u32,
    ) -> Result<Self, StorageError> {
        let directory_lock = store::lock(&*disk)?;
        let options = StoreOptions {
            cipher,
            segment_bytes: DEFAULT_SEGMENT_BYTES,
            cold_start: false,
            keeps_marks: true,
        };
        let store = Store::new(disk, directory_lock, catalogue, 0, &options);
        for log in store.logs() {
            log.start_empty(&[])?;
        }
        Ok(Self {
            store,
            opening,
            next_lrsn: Lrsn::first_of(opening),
            batch: Vec::new(),
            batch_bytes: 0,
        })
    }

    /// Adds a put that is a unit of its own.
    pub fn add(&mut self, record: Record<Arc<Envelope>>, bytes: usize) -> Result<(), StorageError> {
        let lrsn = self.take_lrsn();
        self.batch.push(PendingRecord {
            lrsn,
            prepared: false,
            last: true,
            record,
        });
        self.batch_bytes += bytes;
        if self.batch_bytes >= BATCH_BYTES || self.batch.len() >= BATCH_RECORDS {
            self.write_batch()?;
        }
        Ok(())
    }

    pub fn add_in_doubt(
        &mut self,
        member: usize,
        xid: String,
        mut records: Vec<Record<Arc<Envelope>>>,
    ) -> Result<(), StorageError> {
        self.write_batch()?;
        let lrsn = self.take_lrsn();
        let last = records.len();
        records.push(Record::Prepare { xid });
        let mut unit = Vec::new();
        for (place, record) in records.into_iter().enumerate() {
            unit.push(PendingRecord {
                lrsn,
                prepared: true,
                last: place == last,
                record,
            });
        }
        self.write(member, &unit)
    }

    pub fn finish(mut self, mut catalogue: Catalogue) -> Result<(), StorageError> {
        self.write_batch()?;
        catalogue.openings = self.opening;
        catalogue.forced_ends.clear();
        self.store.match_key(&mut catalogue)?;
        self.store.make_private()?;
        self.store.seal(&mut catalogue)?;
        self.store.close();
        Ok(())
    }

    fn take_lrsn(&mut self) -> Lrsn {
        self.next_lrsn.0 += 1;
        self.next_lrsn
    }

    fn write_batch(&mut self) -> Result<(), StorageError> {
        let batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        self.write(0, &batch)
    }

    fn write(&self, member: usize, records: &[PendingRecord]) -> Result<(), StorageError> {
        let log = self.store.log(member);
        log.write(EPOCH, records, &mut Vec::new())?;
        log.force(EPOCH)?;
        Ok(())
    }
}
