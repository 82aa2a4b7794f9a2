//! What a member has appended to its log and is waiting to have forced.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Release},
        },
    },
    task::Waker,
};

use crate::{
    log::{record::PendingRecord, segment::Location},
    model::{
        cost::LogVolume,
        id::Lrsn,
        index::{MemberIndex, UnitIndex},
        log_buffer::{LogBuffer, LogLimits, LogWrite},
        time::Time,
    },
};

#[derive(Default)]
pub(crate) struct LogQueue {
    /// The records that the writer has not taken yet.
    unwritten: Vec<PendingRecord>,
    /// In order of LRSN.
    unforced: VecDeque<Append>,
    /// Where z/OS's bytes for all of it would be. It decides only how long things take.
    buffer: LogBuffer,
    progress: Arc<Progress>,
    idle_writer: Option<Waker>,
    /// Where the copies in a backup's appends went, until that backup asks.
    copies: Vec<(u64, Vec<Location>)>,
    totals: LogTotals,
}

/// Records that stand or fall together.
pub(crate) struct Append {
    pub lrsn: Lrsn,
    pub at: Time,
    pub unit: Option<UnitIndex>,
    /// How many backup copies it holds.
    pub copies: usize,
    pub waker: Option<Waker>,
    zos_bytes: u64,
    other_bytes: u64,
    /// It is forced once the buffer has been written this far.
    end: u64,
}

/// What an append adds to the modelled log.
#[derive(Clone, Copy)]
pub(crate) enum Buffering {
    Everything,
    /// Its puts went into the buffer when they were made.
    AllButPuts,
    /// It only moves messages between a forecast and the engine.
    Nothing,
}

/// Counts one epoch's appends, for those who look without the lock. It changes only under the lock.
#[derive(Default)]
pub(crate) struct Progress {
    appended: AtomicU64,
    forced: AtomicU64,
    is_fenced: AtomicBool,
}

/// An append that someone may wait for.
pub(crate) struct Force {
    progress: Arc<Progress>,
    member: MemberIndex,
    /// The first of an epoch is 1.
    number: u64,
}

/// The member ended before it could say whether an append was forced.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemberEnded;

/// One step of a log's writer.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    /// How many appends it forces. With none, it only writes modelled pages ahead of a commit.
    pub appends: usize,
    pub write: LogWrite,
}

/// Since the group was opened.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LogTotals {
    pub real_bytes: u64,
    pub zos_bytes: u64,
    /// The part of `zos_bytes` for work that is not emulated.
    pub other_bytes: u64,
    pub writes: u64,
    pub pages: u64,
    pub writing_nanos: u64,
}

impl LogQueue {
    pub fn progress(&self) -> &Arc<Progress> {
        &self.progress
    }

    pub fn totals(&self) -> LogTotals {
        self.totals
    }

    pub fn unforced(&self) -> &VecDeque<Append> {
        &self.unforced
    }

    /// Begins an epoch.
    pub fn reopen(&mut self) {
        assert!(
            self.unforced.is_empty(),
            "a member's last appends are decided before it starts again"
        );
        *self = Self {
            totals: self.totals,
            ..Self::default()
        };
    }

    /// Adds a put to the modelled log, as z/OS logs a message before its commit. Gives the bytes that must be written
    /// before the buffers have room for it.
    #[inline]
    pub fn buffer_put(&mut self, length: u32, limits: &LogLimits) -> u64 {
        self.buffer.add(u64::from(length) + LogVolume::PUT);
        self.buffer.overflow(limits)
    }

    /// The next [`close_append`](Self::close_append) takes it.
    #[inline]
    pub fn push_record(&mut self, record: PendingRecord) {
        self.unwritten.push(record);
    }

    /// Makes one append of the records that have this LRSN. There must be at least one.
    #[inline]
    pub fn close_append(
        &mut self,
        member: MemberIndex,
        mut append: Append,
        buffering: Buffering,
        limits: &LogLimits,
    ) -> Force {
        let last = self
            .unwritten
            .last_mut()
            .filter(|record| record.lrsn == append.lrsn);
        last.expect("an append has records").last = true;
        let mut volume = LogVolume::default();
        for record in self
            .unwritten
            .iter()
            .rev()
            .take_while(|record| record.lrsn == append.lrsn)
        {
            record.add_to(&mut volume);
            append.copies += usize::from(record.is_copy());
        }
        let end = match buffering {
            Buffering::Everything => self.buffer.add(volume.zos_bytes()),
            Buffering::AllButPuts => {
                self.buffer
                    .add(volume.zos_bytes() - volume.zos_bytes_of_puts());
                self.buffer.end_of_buffered(limits)
            }
            Buffering::Nothing => {
                volume = LogVolume::default();
                0
            }
        };
        append.end = end.max(self.unforced.back().map_or(0, |earlier| earlier.end));
        append.zos_bytes = volume.zos_bytes();
        append.other_bytes = volume.other_bytes;
        self.unforced.push_back(append);
        let number = self.progress.appended() + 1;
        self.progress.appended.store(number, Release);
        Force {
            progress: Arc::clone(&self.progress),
            member,
            number,
        }
    }

    /// The writer, if it is idle and has something to do.
    #[inline]
    pub fn take_writer_if_needed(&mut self, limits: &LogLimits) -> Option<Waker> {
        let is_needed = !self.unforced.is_empty() || self.buffer.is_due(limits);
        self.idle_writer.take_if(|_| is_needed)
    }

    /// Has `waker` woken once the append is decided, if it is not yet.
    pub fn wake_after(&mut self, force: &Force, waker: &Waker) {
        if force.outcome().is_none() {
            let place = force.number - self.progress.forced() - 1;
            self.unforced[place as usize].waker = Some(waker.clone());
        }
    }

    /// Gives the writer its next step, and that step's records. With nothing to do, it is woken when there is.
    #[inline]
    pub fn take_batch(
        &mut self,
        records: &mut Vec<PendingRecord>,
        limits: &LogLimits,
        writer: &Waker,
    ) -> Option<Batch> {
        let Some(write) = self.buffer.next_write(!self.unforced.is_empty(), limits) else {
            self.idle_writer = Some(writer.clone());
            return None;
        };
        let appends = self
            .unforced
            .iter()
            .take_while(|append| append.end <= write.end)
            .count();
        let batch = Batch { appends, write };
        match self.unforced.get(batch.appends) {
            None => std::mem::swap(&mut self.unwritten, records),
            Some(next) => {
                let taken = self
                    .unwritten
                    .partition_point(|record| record.lrsn < next.lrsn);
                records.extend(self.unwritten.drain(..taken));
            }
        }
        Some(batch)
    }

    #[inline]
    pub fn note_write(&mut self, write: LogWrite, real_bytes: u64, nanos: u64) {
        self.buffer.note_written(write);
        self.totals.real_bytes += real_bytes;
        self.totals.writes += u64::from(write.rewrites_page) + u64::from(write.pages > 0);
        self.totals.pages += u64::from(write.rewrites_page) + write.pages;
        self.totals.writing_nanos += nanos;
    }

    /// Takes the first append, which is now durable. `copies` has where its copies went, and those of later ones.
    #[inline]
    pub fn pop_forced(&mut self, copies: &mut Vec<Location>) -> Append {
        let append = self
            .unforced
            .pop_front()
            .expect("only the writer takes them");
        let number = self.progress.forced() + 1;
        if append.copies > 0 {
            self.copies
                .push((number, copies.drain(..append.copies).collect()));
        }
        self.totals.zos_bytes += append.zos_bytes;
        self.totals.other_bytes += append.other_bytes;
        self.progress.forced.store(number, Release);
        append
    }

    /// Where a forced append's copies went. There are none if the member has ended since.
    pub fn take_copies(&mut self, force: &Force) -> Vec<Location> {
        let place = self
            .copies
            .iter()
            .position(|(number, _)| *number == force.number);
        match place {
            Some(place) if Arc::ptr_eq(&force.progress, &self.progress) => {
                self.copies.swap_remove(place).1
            }
            _ => Vec::new(),
        }
    }

    /// Takes no more appends. Those that were not forced stay undecided. Gives all who wait, the writer last.
    pub fn fence(&mut self) -> Vec<Waker> {
        self.progress.is_fenced.store(true, Release);
        self.unwritten.clear();
        self.copies.clear();
        let callers = self
            .unforced
            .iter_mut()
            .filter_map(|append| append.waker.take());
        callers.chain(self.idle_writer.take()).collect()
    }

    /// For whoever decides the appends of a fenced log.
    pub fn take_undecided(&mut self) -> VecDeque<Append> {
        std::mem::take(&mut self.unforced)
    }
}

impl Append {
    #[inline]
    pub fn new(lrsn: Lrsn, at: Time, unit: Option<UnitIndex>, waker: Option<Waker>) -> Self {
        Self {
            lrsn,
            at,
            unit,
            copies: 0,
            waker,
            zos_bytes: 0,
            other_bytes: 0,
            end: 0,
        }
    }
}

impl Progress {
    #[inline]
    pub fn appended(&self) -> u64 {
        self.appended.load(Acquire)
    }

    #[inline]
    pub fn forced(&self) -> u64 {
        self.forced.load(Acquire)
    }
}

impl Force {
    pub fn member(&self) -> MemberIndex {
        self.member
    }

    /// `None` until the append has been forced and applied, or its member has ended.
    #[inline]
    pub fn outcome(&self) -> Option<Result<(), MemberEnded>> {
        // In this order, since nothing is forced after the fence.
        let is_fenced = self.progress.is_fenced.load(Acquire);
        if self.progress.forced() >= self.number {
            Some(Ok(()))
        } else {
            is_fenced.then_some(Err(MemberEnded))
        }
    }
}
