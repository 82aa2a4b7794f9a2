//! What `std` lacks of the system's C library.

use std::{
    cell::Cell,
    io,
    os::{fd::AsRawFd, unix::net::UnixStream},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

/// A C program has not told the system to ignore SIGPIPE, as a Rust one has.
const MSG_NOSIGNAL: i32 = if cfg!(target_os = "macos") {
    0x8_0000
} else {
    0x4000
};

const POLLIN: i16 = 1;

#[cfg(target_os = "macos")]
type PollCount = u32;
#[cfg(not(target_os = "macos"))]
type PollCount = u64;

#[repr(C)]
struct PollEntry {
    descriptor: i32,
    wanted: i16,
    found: i16,
}

// SAFETY: these are their signatures in POSIX. `geteuid` has no precondition, and `pthread_atfork` only stores the
// functions that it is given.
unsafe extern "C" {
    fn send(socket: i32, bytes: *const u8, length: usize, flags: i32) -> isize;
    fn poll(entries: *mut PollEntry, count: PollCount, timeout_ms: i32) -> i32;
    fn close(descriptor: i32) -> i32;
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
    pub safe fn geteuid() -> u32;
    safe fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> i32;
}

pub fn send_all(socket: &UnixStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the descriptor is open while `socket` is borrowed, and the pointer and length are a slice's.
        let sent = unsafe {
            send(
                socket.as_raw_fd(),
                bytes.as_ptr(),
                bytes.len(),
                MSG_NOSIGNAL,
            )
        };
        match usize::try_from(sent).map_err(|_| io::Error::last_os_error()) {
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// It may return early, for a signal.
pub fn wait_until_readable(socket: &UnixStream) {
    let mut entry = PollEntry {
        descriptor: socket.as_raw_fd(),
        wanted: POLLIN,
        found: 0,
    };
    // SAFETY: the pointer is to one `pollfd`, whose descriptor is open while `socket` is borrowed.
    unsafe { poll(&raw mut entry, 1, -1) };
}

type Handler = Option<extern "C" fn()>;

pub fn call_in_every_child(handler: extern "C" fn()) {
    pthread_atfork(None, None, Some(handler));
}

/// Closes a socket that a child has inherited.
///
/// # Safety
/// Whatever owns the descriptor must never be used or dropped afterwards.
pub unsafe fn close_inherited(descriptor: i32) {
    // SAFETY: the caller has given it up.
    unsafe { close(descriptor) };
}

/// What a thread of this process has used, by its id in Linux. `/proc` has it only as of the last tick.
pub fn processor_time(thread: i32) -> Option<Duration> {
    // How Linux numbers a thread's clock. macOS could not link `pthread_getcpuclockid`, which gives the same.
    let clock = (!thread << 3) | 6;
    let mut time = [0; 2];
    // SAFETY: on a 64-bit platform, a `timespec` is two `i64`s. A clock that does not exist is only an error.
    let status = unsafe { clock_gettime(clock, &raw mut time) };
    let [seconds, nanoseconds] = time;
    (status == 0).then(|| Duration::new(seconds as u64, nanoseconds as u32))
}

/// Never zero. `std`'s own id would allocate in each of the caller's threads.
pub fn thread_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static OWN: Cell<u64> = const { Cell::new(0) };
    }
    if OWN.get() == 0 {
        OWN.set(LAST.fetch_add(1, Relaxed) + 1);
    }
    OWN.get()
}
