//! Real time, with timers of its own because tokio's tick in milliseconds and service times are in microseconds.

use std::{
    io,
    sync::Arc,
    task::Waker,
    thread,
    time::{Instant, SystemTime},
};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{
    model::time::Time,
    platform::timers::{TimerKey, Timers},
};

/// Its thread ends when it is dropped.
pub(super) struct Clock(Arc<Ticking>);

struct Ticking {
    /// The wall clock is read once, so that deadlines outlive the process and time never runs backwards within it.
    started: (Instant, Time),
    schedule: Mutex<Schedule>,
    rescheduled: Condvar,
}

#[derive(Default)]
struct Schedule {
    timers: Timers,
    /// When the thread will next look, if it is asleep.
    asleep_until: Time,
    stopped: bool,
}

impl Clock {
    pub fn start() -> io::Result<Self> {
        let wall = Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let ticking = Arc::new(Ticking {
            started: (Instant::now(), wall),
            schedule: Mutex::default(),
            rescheduled: Condvar::new(),
        });
        let clock = Self(Arc::clone(&ticking));
        thread::Builder::new()
            .name("plexq-clock".to_owned())
            .spawn(move || ticking.fire_timers())?;
        Ok(clock)
    }

    pub fn now(&self) -> Time {
        self.0.now()
    }

    #[inline(never)]
    pub fn set_timer(&self, existing: Option<TimerKey>, deadline: Time, waker: &Waker) -> TimerKey {
        let mut schedule = self.0.schedule.lock();
        let key = schedule.timers.set(existing, deadline, waker);
        let oversleeps = deadline < schedule.asleep_until;
        drop(schedule);
        if oversleeps {
            self.0.rescheduled.notify_one();
        }
        key
    }

    #[inline(never)]
    pub fn cancel_timer(&self, timer: TimerKey) {
        let _waker = self.0.schedule.lock().timers.cancel(timer);
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.0.schedule.lock().stopped = true;
        self.0.rescheduled.notify_one();
    }
}

impl Ticking {
    fn now(&self) -> Time {
        self.started.1 + self.started.0.elapsed()
    }

    fn fire_timers(&self) {
        let mut schedule = self.schedule.lock();
        while !schedule.stopped {
            let now = self.now();
            if let Some((_, waker)) = schedule.timers.pop_due(now) {
                MutexGuard::unlocked(&mut schedule, || waker.wake());
            } else {
                schedule.asleep_until = schedule.timers.earliest();
                let nap = schedule.asleep_until - now;
                self.rescheduled.wait_for(&mut schedule, nap);
                schedule.asleep_until = Time::default();
            }
        }
    }
}
