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
        self.pause(index) + costs.update(self.is_duplexed(index)) + costs.offloaded(residence, length)
    }

    pub fn price_get(&mut self, costs: &Costs, session: usize, handle: usize, request: &Request) -> Duration {
        let Ok((_, queue)) = self.usable(session, handle) else { return Duration::ZERO };
        let found = self.locate(handle, request);
        let queue = &self.queues[queue];
        let taking = found.slot.map_or(costs.request, |slot| {
            let entry = &queue.list[slot];
            costs.update(self.is_duplexed(queue.structure)) + costs.offloaded(entry.residence, entry.length)
        });
        self.pause(queue.structure) + taking + costs.scanned_entry.saturating_mul(found.passed_over)
    }

    pub fn price_syncpoint(&self, costs: &Costs, session: usize) -> Duration {
        let Some(unit) = self.sessions[session].unit.map(|unit| &self.units[unit]) else { return Duration::ZERO };
        let pause = unit.structures.iter().map(|index| self.pause(index)).max().unwrap_or_default();
        let is_duplexed = unit.structures.iter().any(|index| self.is_duplexed(index));
        pause + costs.syncpoint(unit.operations.len(), is_duplexed, unit.is_persistent())
    }

    pub fn is_duplexed(&self, structure: usize) -> bool {
        self.structures[structure].placement.secondary.is_some()
    }

    fn pause(&self, structure: usize) -> Duration {
        self.paused_until(structure) - self.now
    }
}
