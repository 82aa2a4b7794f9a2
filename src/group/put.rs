//! A put: its checks, in the order that plexq makes them, and its entry.

use std::sync::Arc;

use super::{
    Access, Syncpoint,
    commit::{Forced, PUT_RECORD_BYTES, REMOVAL_RECORD_BYTES},
    probe::Mark,
    request::Placed,
    shared::{Job, Shared},
    state::State,
    stored::Stored,
};
use crate::{
    facility::{
        admin::Operation,
        entry::{Entry, Hold, NEVER_LOGGED, NOT_LOGGED_YET},
    },
    model::{
        definition::{Delivery, expiry_cap},
        id::Id,
        message::{Envelope, MAX_PRIORITY, Message},
        reason::Reason,
        space::Residence,
        time::Time,
    },
};

/// What a queued message takes in this process beside its length, roughly.
const ENTRY_MEMORY_BYTES: u64 = 256;

/// What the message, the alias and the queue settle between them.
struct Settled {
    persistent: bool,
    priority: u8,
    level: u8,
    deadline: Time,
    length: u32,
}

impl State {
    /// Also returns the force to wait for, if the put is a persistent unit of its own.
    pub fn put(
        &mut self,
        session: usize,
        handle: usize,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<(Id, Placed, Option<Forced>), Reason> {
        let (member, index) = self.usable(session, handle)?;
        let Settled { persistent, priority, level, deadline, length } = self.settle(handle, index, &message)?;
        let in_syncpoint = syncpoint.covers(persistent);
        let log_bytes = if persistent { PUT_RECORD_BYTES + u64::from(length) } else { 0 };
        if in_syncpoint {
            self.check_room_in_unit(session, log_bytes)?;
        }
        let (queue, home) = (&self.queues[index], self.queues[index].structure);
        let structure = &self.structures[home];
        if persistent && !structure.definition.recover {
            return Err(Reason::PersistentNotAllowed);
        }
        if queue.list.depth() >= queue.definition.maxdepth.into() {
            return Err(Reason::QueueFull);
        }
        let residence =
            structure.space.admit(&structure.definition, length, member).inspect_err(|_| self.watch_fullness(home))?;
        if persistent {
            self.check_room_on_disk(log_bytes)?;
        }
        self.check_room_in_memory(length)?;
        let key = self.sequence.next_key().ok_or(Reason::StorageMediumFull)?;

        if residence != Residence::FACILITY {
            self.mark(if residence == Residence::DB2 { Mark::OffloadedToDb2 } else { Mark::OffloadedToDataSet });
        }

        let Message { body, padding, ids, headers, .. } = message;
        let content = Stored::InMemory(Arc::new(Envelope { body, padding, priority, put_at: self.now, ids, headers }));
        let hold = if persistent || in_syncpoint { Hold::UncommittedPut } else { Hold::Available };
        let logged = if persistent { NOT_LOGGED_YET } else { NEVER_LOGGED };
        let entry = Entry { key, logged, deadline, length, level, backouts: 0, residence, hold, content };
        let id = entry.message_id(self.stem);

        let queue = &mut self.queues[index];
        self.structures[home].space.used.add(&entry);
        let slot = queue.list.push(entry);
        queue.peak_depth = queue.peak_depth.max(queue.list.depth());
        queue.soonest_expiry = queue.soonest_expiry.min(deadline);
        queue.activity.count_put(self.now, queue.list.depth());
        self.watch_fullness(home);

        let forced = if hold == Hold::Available {
            self.announce(index, slot);
            None
        } else {
            let operation = Operation { is_put: true, persistent, list: self.list_key(index), slot };
            self.enlist(session, operation, log_bytes, in_syncpoint)
        };
        Ok((id, Placed { key, slot }, forced))
    }

    fn settle(&self, handle: usize, queue: usize, message: &Message) -> Result<Settled, Reason> {
        let (alias, frozen, queue) = (self.alias_of(handle), self.queues[queue].frozen, &self.queues[queue].definition);
        let (defpsist, defprty) =
            alias.map_or((queue.defpsist, queue.defprty), |alias| (alias.defpsist, alias.defprty));
        let (priority, length) = (message.priority.unwrap_or(defprty), message.length());
        let refusal = match () {
            () if !self.handles[handle].access.includes(Access::OUTPUT) => Reason::NotOpenForOutput,
            () if frozen => Reason::ListInUse,
            () if !queue.put || alias.is_some_and(|alias| !alias.put) => Reason::PutInhibited,
            () if priority > MAX_PRIORITY => Reason::PriorityError,
            () if message.expiry.is_some_and(|lifetime| lifetime.is_zero()) => Reason::ExpiryError,
            () if length > queue.maxmsgl.into() => Reason::MessageTooBigForQueue,
            () => {
                let lifetimes =
                    [message.expiry, expiry_cap(queue.capexpry), expiry_cap(alias.and_then(|a| a.capexpry))];
                return Ok(Settled {
                    persistent: message.persistent.unwrap_or(defpsist),
                    priority,
                    level: if queue.msgdlvsq == Delivery::Fifo { queue.defprty } else { priority },
                    deadline: lifetimes.into_iter().flatten().min().map_or(Time::NEVER, |lifetime| self.now + lifetime),
                    length: length as u32,
                });
            }
        };
        Err(refusal)
    }

    fn check_room_in_memory(&self, length: u32) -> Result<(), Reason> {
        let Some(limit) = self.memory_limit else { return Ok(()) };
        let used = self.structures.iter().map(|(_, structure)| &structure.space.used);
        let held: u64 = used.map(|used| used.bytes_in_memory + used.room.entries * ENTRY_MEMORY_BYTES).sum();
        if held + u64::from(length) > limit { Err(Reason::StorageMediumFull) } else { Ok(()) }
    }

    /// Refuses a put while there is still room to log a get of every message and one backup of them all.
    fn check_room_on_disk(&mut self, log_bytes: u64) -> Result<(), Reason> {
        if self.has_room_on_disk(log_bytes) {
            return Ok(());
        }
        // Someone may have made room, and no write will come to find that out.
        self.effects.jobs.push(Job::MeasureDisk);
        Err(Reason::StorageMediumFull)
    }

    pub fn has_room_on_disk(&self, log_bytes: u64) -> bool {
        let held = self.structures.iter().flat_map(|(_, structure)| [&structure.space.used, &structure.lost]);
        let reserve: u64 = held
            .map(|usage| usage.persistent_bytes + usage.persistent_messages * (PUT_RECORD_BYTES + REMOVAL_RECORD_BYTES))
            .sum();
        let disk = self.disk;
        disk.free_bytes >= disk.promised_bytes + disk.slack_bytes + reserve + 2 * log_bytes + REMOVAL_RECORD_BYTES
    }
}

impl Shared {
    pub fn measure_disk(self: &Arc<Self>) {
        let store = Arc::clone(&self.lock().store);
        let free_bytes = store.free_bytes();
        self.lock().disk.free_bytes = free_bytes;
    }
}
