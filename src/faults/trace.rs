//! Clients' calls and the group's events, in one order.

use std::{collections::VecDeque, time::Duration};

use super::entry::{Entry, Happening};
use crate::client::{Events, Group};

/// How many entries are kept for those who read late.
const REMEMBERED: usize = 2000;

pub(super) type Sink = Box<dyn FnMut(&Entry) + Send>;

pub(super) struct Trace {
    events: Events,
    recent: VecDeque<Entry>,
    forgotten: u64,
    sinks: Vec<Sink>,
}

impl Trace {
    pub fn of(group: &Group) -> Self {
        Self {
            events: group.inspector().later_events(),
            recent: VecDeque::new(),
            forgotten: 0,
            sinks: Vec::new(),
        }
    }

    pub fn add_sink(&mut self, sink: Sink) {
        self.sinks.push(sink);
    }

    /// Adds the events that have happened since it last looked.
    pub fn catch_up(&mut self) {
        while let Some(event) = self.events.try_next() {
            self.push(Entry::new(event.at, Happening::Event(Box::new(event))));
        }
    }

    /// It comes ahead of any events that have not been caught up with, such as those that it has caused.
    pub fn add(&mut self, at: Duration, happening: Happening) {
        self.push(Entry::new(at, happening));
    }

    /// What it remembers from that number on, and the number of the next entry.
    pub fn since(&self, first: u64) -> (Vec<Entry>, u64) {
        let skipped = first.saturating_sub(self.forgotten).min(REMEMBERED as u64);
        let entries = self.recent.iter().skip(skipped as usize).cloned().collect();
        (entries, self.forgotten + self.recent.len() as u64)
    }

    fn push(&mut self, mut entry: Entry) {
        for sink in &mut self.sinks {
            sink(&entry);
        }
        entry.drop_body();
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
            self.forgotten += 1;
        }
        self.recent.push_back(entry);
    }
}
