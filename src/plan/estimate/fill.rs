//! A structure filling up. Messages flow in as a fluid, and the engine's own space accounting decides what is
//! offloaded, when the structure alters itself and when it is full.

use std::collections::BTreeMap;

use crate::{
    facility::space::Space,
    group::SAMPLE_EVERY,
    model::{
        definition::{Offload, StructureDefinition},
        space::{ControlStorage, OFFLOADED_ELEMENTS, Room, data_set_bytes, elements},
    },
    scenario::plan::Flow,
};

/// The share of a structure that one step may fill, which bounds the error at each offload rule.
const STEP: f64 = 0.001;
const MAX_TRACE: usize = 4000;

/// Messages of one length, a second.
#[derive(Clone, Copy, Debug)]
pub(in crate::plan) struct Stream {
    pub length: u32,
    pub rate: f64,
}

impl Stream {
    /// One for each of the flow's lengths, at `rate` between them.
    pub fn of(flow: &Flow, rate: f64) -> impl Iterator<Item = Self> {
        flow.size.0.iter().map(move |&(length, share)| Self { length, rate: share * rate })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Limit {
    Entries,
    Elements,
    DataSet,
}

pub(in crate::plan) struct Filling<'a> {
    definition: &'a StructureDefinition,
    pub space: Space,
    /// Entries, elements, and the bytes in the busiest member's data set.
    pub used: [f64; 3],
    /// The share of the puts that the busiest member makes.
    busiest_share: f64,
    pub clock: f64,
    /// When z/OS will next look at it.
    next_sample: Option<f64>,
    /// Times, and how full it then was.
    pub trace: Vec<[f64; 2]>,
    /// The messages put, by the longest that the offload rules then kept.
    put_under: BTreeMap<u32, f64>,
}

impl<'a> Filling<'a> {
    pub fn new(definition: &'a StructureDefinition, control_storage: ControlStorage, busiest_share: f64) -> Self {
        let space = Space::new(definition.starting_size(), control_storage);
        let (trace, put_under) = (Vec::new(), BTreeMap::new());
        Self { definition, space, used: [0.0; 3], busiest_share, clock: 0.0, next_sample: None, trace, put_under }
    }

    /// The share of the messages of this length that are offloaded.
    pub fn offloaded_share(&self, length: u32) -> f64 {
        self.put_under.range(..length).map(|(_, messages)| messages).sum::<f64>() / self.used[0].max(1.0)
    }

    /// Loads a backlog, given as one second's streams, before the clock starts.
    pub fn load(&mut self, backlog: &[Stream]) -> Result<(), Limit> {
        let slow: Vec<_> = backlog.iter().map(|stream| Stream { rate: stream.rate * 1e-6, ..*stream }).collect();
        let outcome = self.run_until(1e6, &slow);
        (self.clock, self.next_sample, self.trace) = (0.0, None, vec![[0.0, self.space.fullness()]]);
        outcome
    }

    /// Stops early, with the clock at that moment, if a put would be refused.
    pub fn run_until(&mut self, end: f64, streams: &[Stream]) -> Result<(), Limit> {
        let mut known = None;
        while self.clock < end {
            let longest_kept = self.space.longest_kept(self.definition);
            let rates = known
                .filter(|&(kept, _)| kept == longest_kept)
                .map_or_else(|| self.rates(streams, longest_kept), |(_, rates)| rates);
            known = Some((longest_kept, rates));
            let data_set = if self.definition.dsexpand { f64::INFINITY } else { self.definition.dssize as f64 };
            let room = [self.space.capacity.entries as f64, self.space.capacity.elements as f64, data_set];
            let until =
                |of: usize, amount: f64| if rates[of] > 0.0 { amount.max(0.0) / rates[of] } else { f64::INFINITY };
            let limits = [Limit::Entries, Limit::Elements, Limit::DataSet]
                .map(|limit| (until(limit as usize, room[limit as usize] - self.used[limit as usize]), limit));
            let (to_full, limit) =
                limits.into_iter().fold(limits[0], |first, other| if other.0 < first.0 { other } else { first });
            let step =
                (end - self.clock).min(until(0, (room[0] * STEP).max(1.0))).min(until(1, (room[1] * STEP).max(1.0)));
            let step = self.next_sample.map_or(step, |sample| step.min(sample - self.clock));
            self.advance(step.min(to_full), rates);
            *self.put_under.entry(longest_kept).or_default() += rates[0] * step.min(to_full);
            if to_full < step {
                return Err(limit);
            }
            self.monitor(step);
        }
        Ok(())
    }

    fn rates(&self, streams: &[Stream], longest_kept: u32) -> [f64; 3] {
        let to_data_sets = f64::from(self.definition.offloads_to() == Some(Offload::Smds)) * self.busiest_share;
        streams.iter().fold([0.0; 3], |[entries, taken, offloaded], &Stream { length, rate }| {
            match length > longest_kept {
                true => [
                    entries + rate,
                    taken + rate * f64::from(OFFLOADED_ELEMENTS),
                    offloaded + rate * data_set_bytes(length) as f64 * to_data_sets,
                ],
                false => [entries + rate, taken + rate * f64::from(elements(length)), offloaded],
            }
        })
    }

    fn advance(&mut self, seconds: f64, rates: [f64; 3]) {
        self.clock += seconds;
        self.used.iter_mut().zip(rates).for_each(|(used, rate)| *used += rate * seconds);
        self.space.used.room = Room { entries: self.used[0].round() as u64, elements: self.used[1].round() as u64 };
        if self.trace.len() < MAX_TRACE {
            self.trace.push([self.clock, self.space.fullness()]);
        }
    }

    /// Where it fills slowly, a sample after each step stands for the many that would change nothing.
    fn monitor(&mut self, step: f64) {
        let (definition, every) = (self.definition, SAMPLE_EVERY.as_secs_f64());
        if !definition.allowautoalt || definition.fullthreshold == 0 || !self.space.is_over(definition.fullthreshold) {
            self.next_sample = None;
        } else if self.next_sample.is_some_and(|sample| sample <= self.clock)
            || self.next_sample.is_none() && step >= every
        {
            self.space.alter(definition.fullthreshold, definition.size);
            self.next_sample = (step < every && self.space.bytes < definition.size).then_some(self.clock + every);
        } else {
            self.next_sample.get_or_insert(self.clock + every);
        }
    }
}
