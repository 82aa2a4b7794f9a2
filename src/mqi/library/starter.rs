//! The thread whose MQCTL has just started or resumed a connection's consumers.
//!
//! Node's binding records that they run only after MQCTL has returned, and never resumes them if a callback has come
//! before that. A network makes it rare with MQ. Here it would be common, since waking the dispatcher often takes the
//! processor from that thread, and on a busy machine no fixed delay is long enough.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use super::system;

/// Of the thread's own processor time: far more than a return takes.
const HEAD_START: Duration = Duration::from_micros(250);
const LOOK_EVERY: Duration = Duration::from_micros(20);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Starter {
    id: i32,
}

impl Starter {
    /// `None` on a system that has no `/proc`.
    pub fn this_thread() -> Option<Self> {
        let name = fs::read_link("/proc/thread-self").ok()?;
        let id = name.file_name()?.to_str()?.parse().ok()?;
        Some(Self { id })
    }

    /// Waits until it has gone to sleep, ended or had its head start.
    pub fn let_go_first(self) {
        let Some(at_first) = self.time_used_if_awake() else {
            return;
        };
        let began = Instant::now();
        while began.elapsed() < LONGEST_WAIT {
            thread::sleep(LOOK_EVERY);
            let used = self.time_used_if_awake();
            if used.is_none_or(|used| used >= at_first + HEAD_START) {
                return;
            }
        }
    }

    fn time_used_if_awake(&self) -> Option<Duration> {
        let status = fs::read(format!("/proc/self/task/{}/stat", self.id)).ok()?;
        // The state follows the thread's name, which is in brackets and may hold any byte.
        let after_name = status.rsplit(|byte| *byte == b')').next()?;
        // It is running, waiting for a processor, or waiting for a page.
        if !matches!(after_name, [b' ', b'R' | b'D', ..]) {
            return None;
        }
        system::processor_time(self.id)
    }
}
