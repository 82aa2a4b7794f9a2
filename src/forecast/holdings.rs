//! What a forecast's messages come to, by queue and by structure.

use super::{
    backlog::Amount, classes::Stage, given::Given, messages::Messages, samples::Sample,
    space::Occupancy,
};
use crate::{
    facility::Usage,
    model::{conditions::Conditions, cost::LogVolume, space::Room},
};

#[derive(Clone, Copy)]
pub(super) struct Holdings<'a> {
    given: &'a Given,
    messages: &'a Messages,
    structures: &'a [Occupancy],
}

impl<'a> Holdings<'a> {
    pub fn new(given: &'a Given, messages: &'a Messages, structures: &'a [Occupancy]) -> Self {
        Self {
            given,
            messages,
            structures,
        }
    }

    pub fn by_queue(self) -> Vec<Amount> {
        self.given
            .classes
            .queues()
            .iter()
            .map(|queue| self.messages.held(queue.classes.iter().copied()))
            .collect()
    }

    /// What a queue holds that the engine could take over, and what it could not.
    pub fn on_queue(self, queue: usize) -> (f64, f64) {
        let held = |is_chosen: fn(Stage) -> bool| {
            let classes = self.given.classes.queues()[queue].classes.iter().copied();
            self.messages
                .held(classes.filter(|&class| is_chosen(self.given.classes.all()[class].key.stage)))
                .messages
        };
        let stuck = if held(|stage| stage == Stage::Stuck) >= 0.5 {
            f64::INFINITY
        } else {
            0.0
        };
        (
            held(|stage| stage == Stage::Fresh),
            held(|stage| !matches!(stage, Stage::Fresh | Stage::Poisoned)) + stuck,
        )
    }

    pub fn on_structure(self, structure: usize) -> Amount {
        self.messages
            .held(self.given.classes_on[structure].iter().copied())
    }

    pub fn persistent_on(self, structure: usize) -> f64 {
        self.messages
            .held(self.given.persistent_on(structure))
            .messages
    }

    /// Of a failed structure, nothing.
    pub fn usage(self, structure: usize) -> Usage {
        let mut usage = Usage::default();
        if self.is_failed(structure) {
            return usage;
        }
        let held = self.on_structure(structure);
        usage.room = Room {
            entries: held.messages.round() as u64,
            elements: held.elements.round() as u64,
        };
        usage.persistent_messages = usage
            .room
            .entries
            .min(self.persistent_on(structure).round() as u64);
        for (bytes, share) in usage
            .data_set_bytes
            .iter_mut()
            .zip(&self.given.data_set_shares[structure])
        {
            *bytes = (held.data_set_bytes * share) as u64;
        }
        usage
    }

    /// The messages and the bytes that a backup would copy, with the engine's `own`.
    pub fn to_back_up(self, structure: usize, replay_point: f64, own: LogVolume) -> (f64, f64) {
        let mut count = own.puts as f64;
        let mut bytes = own.zos_bytes() as f64;
        for class in self.given.persistent_on(structure) {
            let old = self.messages.backlogs()[class]
                .with(None)
                .before(replay_point.max(0.0))
                .messages;
            count += old;
            bytes += old * (self.given.mean_length(class) + LogVolume::PUT as f64);
        }
        (count, bytes)
    }

    /// What the fullest of a structure's facilities has free.
    pub fn spare_memory(self, structure: usize) -> u64 {
        let Conditions {
            structures, memory, ..
        } = &self.given.conditions;
        let free = |facility: usize| {
            let here = structures
                .iter()
                .zip(self.structures)
                .filter(|(one, _)| one.facilities.contains(facility));
            memory[facility].saturating_sub(here.map(|(_, one)| one.space().bytes()).sum())
        };
        structures[structure]
            .facilities
            .iter()
            .map(free)
            .min()
            .unwrap_or(0)
    }

    /// A failed structure shows as empty.
    pub fn depths(self) -> Vec<f64> {
        let queues = self.given.classes.queues().iter().zip(self.by_queue());
        let depths = queues.map(|(queue, held)| {
            if self.is_failed(queue.structure) {
                0.0
            } else {
                held.messages
            }
        });
        depths.collect()
    }

    pub fn sample(self) -> Sample {
        let tallies = self.messages.tallies();
        let shown = |structure: usize, value: f64| {
            if self.is_failed(structure) {
                0.0
            } else {
                value
            }
        };
        let structures = self.structures.iter().enumerate();
        Sample {
            highest_depth: Vec::new(),
            completions: tallies.iter().map(|tally| tally.completions).collect(),
            expirations: tallies.iter().map(|tally| tally.expired).collect(),
            depth: self.depths(),
            fullness: structures
                .map(|(index, structure)| shown(index, structure.space().fullness()))
                .collect(),
        }
    }

    fn is_failed(self, structure: usize) -> bool {
        self.given.conditions.structures[structure].is_failed
    }
}
