//! Keeping a child process apart from its parent.
//!
//! A child has only the thread that forked, so a lock that any other held would stay locked for good. And a socket that
//! it kept open would keep a dead parent's unit of work from being backed out.

use std::{
    any::Any,
    cell::RefCell,
    io, mem,
    os::{fd::AsRawFd, unix::net::UnixStream},
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{outcome::lock, system};

static SOCKETS: Mutex<Vec<Weak<UnixStream>>> = Mutex::new(Vec::new());

thread_local! {
    /// The guards of the library's global locks, while this thread forks.
    static HELD: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// The first time, arranges for these to be called at every fork. `prepare` should call [`hold`], and `in_child`
/// [`release`].
pub fn at_each(is_registered: &AtomicBool, prepare: extern "C" fn(), in_child: extern "C" fn()) {
    // A child could inherit a `Once` halfway, and wait on it for good.
    if !is_registered.load(Relaxed) && !is_registered.swap(true, Relaxed) {
        system::call_around_forks(Some(prepare), Some(release), Some(in_child));
    }
}

/// Keeps a lock until the fork is over. No thread may wait for one such lock while it has another.
pub fn hold<T>(guard: MutexGuard<'static, T>) {
    let _ = HELD.try_with(|held| held.borrow_mut().push(Box::new(guard)));
}

pub extern "C" fn release() {
    let _ = HELD.try_with(RefCell::take);
}

/// Opens a socket that every child closes.
pub fn own_socket(open: impl FnOnce() -> io::Result<UnixStream>) -> io::Result<Arc<UnixStream>> {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn prepare() {
        hold(lock(&SOCKETS));
    }
    at_each(&IS_REGISTERED, prepare, close_all);
    let mut sockets = lock(&SOCKETS);
    let socket = Arc::new(open()?);
    sockets.retain(|socket| socket.strong_count() > 0);
    sockets.push(Arc::downgrade(&socket));
    Ok(socket)
}

extern "C" fn close_all() {
    release();
    for socket in lock(&SOCKETS).drain(..) {
        if let Some(socket) = socket.upgrade() {
            // SAFETY: a child is refused its parent's connections, so it never uses this. Nor is it ever dropped, since
            // this reference is leaked.
            unsafe { system::close_inherited(socket.as_raw_fd()) };
            mem::forget(socket);
        }
    }
}
