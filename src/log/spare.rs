//! A log's next segment, filled with zeros while commits go on, so that none of them waits for that.

use std::io;

use parking_lot::Mutex;

use crate::platform::disk::{Disk, File};

/// Synced in steps, so that a commit's sync never queues behind much of it.
const STEP_BYTES: u32 = 2 << 20;
/// None is made unless the disk has room for this many.
const ROOM_FOR: u64 = 64;

pub(super) struct Spare {
    name: String,
    /// Held while one is being made.
    state: Mutex<State>,
}

enum State {
    Absent,
    Ready(Box<dyn File>),
    Closed,
}

impl Spare {
    pub fn named(name: String) -> Self {
        Self {
            name,
            state: Mutex::new(State::Absent),
        }
    }

    /// A log does without one that cannot be made.
    pub fn make(&self, disk: &dyn Disk, length: u32) {
        let Some(mut state) = self
            .state
            .try_lock()
            .filter(|state| matches!(**state, State::Absent))
        else {
            return;
        };
        if !disk
            .free_bytes()
            .is_ok_and(|free| free >= ROOM_FOR * u64::from(length))
        {
            return;
        }
        let fill = |file: Box<dyn File>| {
            file.set_length(length.into())?;
            for start in (0..length).step_by(STEP_BYTES as usize) {
                file.prewrite(start.into(), STEP_BYTES.min(length - start) as usize)?;
                file.sync()?;
            }
            Ok(file)
        };
        match disk.create(&self.name).and_then(fill) {
            Ok(file) => *state = State::Ready(file),
            Err(_) => self.remove(disk),
        }
    }

    /// Renames it, if it is ready. The new name is not durable yet.
    pub fn take_as(&self, disk: &dyn Disk, name: &str) -> io::Result<Option<Box<dyn File>>> {
        let Some(mut state) = self.state.try_lock() else {
            return Ok(None);
        };
        match std::mem::replace(&mut *state, State::Absent) {
            State::Ready(file) => disk.rename(&self.name, name).map(|()| Some(file)),
            other => {
                *state = other;
                Ok(None)
            }
        }
    }

    /// Waits for one that is being made.
    pub fn close(&self, disk: &dyn Disk) {
        if let State::Ready(_) = std::mem::replace(&mut *self.state.lock(), State::Closed) {
            self.remove(disk);
        }
    }

    pub fn remove_if_among(&self, disk: &dyn Disk, names: &[String]) {
        if names.contains(&self.name) {
            self.remove(disk);
        }
    }

    /// One that stays is only wasted space, and the next opening tries again.
    fn remove(&self, disk: &dyn Disk) {
        let _ = disk.remove(&self.name);
    }
}
