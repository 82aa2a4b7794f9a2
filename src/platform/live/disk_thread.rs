//! A thread for one task that blocks on the disk.

use std::{
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

/// How long the thread looks for more work before it sleeps. A client that has just been answered is usually back
/// within this, and waking a sleeping thread costs a fifth of a fast sync.
const LINGER: Duration = Duration::from_micros(80);

struct Signal {
    woken: AtomicBool,
    thread: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

pub(crate) fn spawn_thread(name: String, work: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name).spawn(|| run(work)).map(drop)
}

pub(crate) fn linger_until(is_ready: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !is_ready() {
        if began.elapsed() >= 2 * LINGER {
            return false;
        }
        thread::yield_now();
    }
    true
}

fn run(work: impl Future<Output = ()>) {
    let signal = Arc::new(Signal { woken: AtomicBool::new(false), thread: thread::current() });
    let (waker, mut work) = (Waker::from(Arc::clone(&signal)), pin!(work));
    // Lingering stops while it does not pay, so a light load burns no time.
    let mut lingers = false;
    while work.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        let idle_since = Instant::now();
        while !signal.woken.swap(false, Ordering::Acquire) {
            if lingers && idle_since.elapsed() < LINGER { thread::yield_now() } else { thread::park() }
        }
        lingers = idle_since.elapsed() < 2 * LINGER;
    }
}
