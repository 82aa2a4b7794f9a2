//! What has happened in the trial that this thread is running, for its errors to tell.

use std::{cell::RefCell, sync::Arc};

use parking_lot::Mutex;

use super::FaultPlan;
use crate::{
    faults::{Happening, History, Injector},
    model::id::Id,
};

thread_local! {
    /// A simulation stays on its thread, so a ledger finds its trial here without being told of it.
    static CURRENT: RefCell<Option<Timeline>> = const { RefCell::new(None) };
}

#[derive(Clone)]
pub(super) struct Timeline(Arc<Mutex<Contents>>);

struct Contents {
    seed: u64,
    faults: FaultPlan,
    history: History,
}

/// Its timeline is the thread's until it is dropped.
pub(super) struct Current(Option<Timeline>);

impl Timeline {
    pub fn begin(seed: u64, faults: FaultPlan) -> (Self, Current) {
        let timeline = Self(Arc::new(Mutex::new(Contents {
            seed,
            faults,
            history: History::of("message").with_times(),
        })));
        let outer = CURRENT.replace(Some(timeline.clone()));
        (timeline, Current(outer))
    }

    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// `faults` is its plan, with the group's own names.
    pub fn follow(&self, injector: &Injector, faults: FaultPlan) {
        self.0.lock().faults = faults;
        let own = self.clone();
        injector.on_entry(move |entry| {
            let number = match entry.happening() {
                Happening::Call { outcome, .. } => outcome
                    .message
                    .as_ref()
                    .and_then(|message| number_in(message.correl_id)),
                _ => None,
            };
            own.0.lock().history.add(entry, number);
        });
    }

    /// Some lines about that message, or else the latest, and then what runs the trial again.
    pub fn tell(&self, message: Option<u32>) -> String {
        let Contents {
            seed,
            faults,
            history,
        } = &*self.0.lock();
        let lines = message.map_or_else(|| history.latest(), |number| history.of_message(number));
        let lines: String = lines.iter().map(|line| format!("{line}\n")).collect();
        format!("{lines}To run it again, use the seed {seed} and the faults {faults:?}.")
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Which of a ledger's messages has that id, from 1.
pub(super) fn number_in(id: Id) -> Option<u32> {
    let number = u32::from_be_bytes(*id.0.last_chunk()?);
    (number > 0 && id == Id::from(u64::from(number))).then_some(number)
}
