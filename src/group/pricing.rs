//! What each call costs on modelled hardware: its requests to the facility, its offloaded data, and any pause.
//!
//! A call pays before it acts, so that one which is cancelled while it pays has done nothing.

use std::time::Duration;

use super::{request::Request, state::State};
use crate::model::{cost::Costs, message::Message, space::Residence};

impl State {
    pub fn price_open(&self, costs: &Costs, name: &str) -> Duration {
        self.resolve(name).map_or(Duration::ZERO, |queue| self.pause(self.queues[queue].structure)) + costs.request
    }

    pub fn price_put(&self, costs: &Costs, session: usize, handle: usize, message: &Message) -> Duration {
        let Ok((member, queue)) = self.usable(session, handle) else { return Duration::ZERO };
        let (index, length) = (self.queues[queue].structure, u32::try_from(message.length()).unwrap_or(u32::MAX / 2));
        let structure = &self.structures[index];
        let residence = structure.space.admit(&structure.definition, length, member).unwrap_or(Residence::FACILITY);
        self.pause(index) + self.price_update(costs, index) + price_offloaded(costs, residence, length)
    }

    pub fn price_get(&mut self, costs: &Costs, session: usize, handle: usize, request: &Request) -> Duration {
        let Ok((_, queue)) = self.usable(session, handle) else { return Duration::ZERO };
        let found = self.locate(handle, request);
        let queue = &self.queues[queue];
        let taking = found.slot.map_or(costs.request, |slot| {
            let entry = &queue.list[slot];
            self.price_update(costs, queue.structure) + price_offloaded(costs, entry.residence, entry.length)
        });
        self.pause(queue.structure) + taking + times(costs.scanned_entry, found.passed_over as usize)
    }

    /// One write to the admin structure, then a move for each put and a delete for each get, and any logging.
    pub fn price_syncpoint(&self, costs: &Costs, session: usize) -> Duration {
        let Some(unit) = self.sessions[session].unit.map(|unit| &self.units[unit]) else { return Duration::ZERO };
        let (pause, update) =
            unit.structures.iter().fold((Duration::ZERO, Duration::ZERO), |(pause, update), index| {
                (pause.max(self.pause(index)), update.max(self.price_update(costs, index)))
            });
        let logging = if unit.is_persistent() { costs.logged_commit } else { Duration::ZERO };
        pause + costs.request + logging + times(update, unit.operations.len())
    }

    fn price_update(&self, costs: &Costs, structure: usize) -> Duration {
        if self.structures[structure].placement.secondary.is_some() { costs.duplexed_request } else { costs.request }
    }

    fn pause(&self, structure: usize) -> Duration {
        self.paused_until(structure) - self.now
    }
}

fn price_offloaded(costs: &Costs, residence: Residence, length: u32) -> Duration {
    match residence {
        Residence::FACILITY => Duration::ZERO,
        Residence::DB2 => costs.db2.of(length.into()),
        _ => costs.data_set.of(length.into()),
    }
}

fn times(cost: Duration, count: usize) -> Duration {
    cost.saturating_mul(count as u32)
}
