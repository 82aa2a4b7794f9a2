//! Keeping a child process apart from its parent.
//!
//! A child has only the thread that forked, so a lock that any other held stays locked for good. And a socket that it
//! kept open would keep a dead parent's unit of work from being backed out. No lock is held across a fork, since a
//! program's own fork handlers may wait for a thread that is in a call.

use std::{
    iter,
    ops::Deref,
    os::{fd::AsRawFd, unix::net::UnixStream},
    process,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use super::{once_box::OnceBox, outcome::lock, system};

const FREE: u64 = 0;

static FIRST_SLOT: Slot = Slot::free();

/// A value that starts afresh in each child. The parent's stays behind, unused and never dropped.
pub struct PerProcess<T: Send>(OnceBox<Generation<T>>);

struct Generation<T: Send> {
    process: u32,
    value: Mutex<T>,
    next: PerProcess<T>,
}

/// One that every child closes.
pub struct Socket {
    stream: UnixStream,
    slot: &'static Slot,
}

/// A place in the list of open sockets, which a child can read without a lock.
struct Slot {
    /// The id of a process in the upper half, and its descriptor in the lower.
    socket: AtomicU64,
    next: OnceBox<Slot>,
}

impl<T: Default + Send> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let process = process::id();
        let generation = self.0.get_or_init(|| Generation {
            process,
            value: Mutex::default(),
            next: Self::new(),
        });
        if generation.process == process {
            lock(&generation.value)
        } else {
            generation.next.lock()
        }
    }
}

impl Socket {
    pub fn new(stream: UnixStream) -> Self {
        static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
        if !HAS_HANDLER.swap(true, SeqCst) {
            system::call_in_every_child(close_inherited);
        }
        let entry = u64::from(process::id()) << 32 | stream.as_raw_fd() as u64;
        let mut slot = &FIRST_SLOT;
        while slot
            .socket
            .compare_exchange(FREE, entry, SeqCst, SeqCst)
            .is_err()
        {
            slot = slot.next.get_or_init(Slot::free);
        }
        Self { stream, slot }
    }
}

impl Deref for Socket {
    type Target = UnixStream;

    fn deref(&self) -> &UnixStream {
        &self.stream
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.slot.socket.store(FREE, SeqCst);
    }
}

impl Slot {
    const fn free() -> Self {
        Self {
            socket: AtomicU64::new(FREE),
            next: OnceBox::new(),
        }
    }
}

extern "C" fn close_inherited() {
    let slots = iter::successors(Some(&FIRST_SLOT), |slot| slot.next.get());
    for slot in slots {
        let entry = slot.socket.load(SeqCst);
        // A handler of the program's may have connected already.
        if entry != FREE && entry >> 32 != u64::from(process::id()) {
            slot.socket.store(FREE, SeqCst);
            // SAFETY: its connection is in the parent's table, or with a thread that the child lacks, so it is never
            // used or dropped. By the contract in `memory`, a dispatcher that has forked does not go on in the child.
            unsafe { system::close_inherited(entry as i32) };
        }
    }
}
