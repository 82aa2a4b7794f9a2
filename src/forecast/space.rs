//! A structure filling up. The engine's own space accounting decides what is offloaded, when the structure alters
//! itself and when it is full.

use super::backlog::Amount;
use crate::{
    facility::{SAMPLE_EVERY, Space},
    model::{
        cost::Costs,
        definition::{Offload, StructureDefinition},
        space::{ControlStorage, OFFLOADED_ELEMENTS, Residence, Room, data_set_bytes, elements},
    },
    scenario::plan::Plan,
};

/// Past its threshold, a structure may fill or empty by this share before it is looked at again.
const ALTERING_STEP: f64 = 0.005;

/// What a structure can run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Entries,
    Elements,
    DataSet,
}

pub(super) struct Occupancy {
    definition: StructureDefinition,
    space: Space,
    used: Amount,
    /// The share of the offloaded bytes that the busiest member's data set takes.
    busiest_share: f64,
    /// When z/OS next looks at it, while it is past its threshold.
    next_sample: Option<f64>,
}

impl Limit {
    pub const ALL: [Self; 3] = [Self::Entries, Self::Elements, Self::DataSet];

    pub fn of(self, amount: Amount) -> f64 {
        match self {
            Self::Entries => amount.messages,
            Self::Elements => amount.elements,
            Self::DataSet => amount.data_set_bytes,
        }
    }
}

/// What the mean message of a mixture of lengths takes, while the offload rules keep none above `longest_kept`.
pub(super) fn amount_of(
    mixture: impl Iterator<Item = (u32, f64)>,
    longest_kept: u32,
    definition: &StructureDefinition,
    costs: &Costs,
) -> Amount {
    let mut mean = Amount::default();
    for (length, share) in mixture {
        let mut one = Amount {
            messages: 1.0,
            elements: elements(length).into(),
            ..Amount::default()
        };
        one.data_seconds = costs.data(Residence::FACILITY, length).as_secs_f64();
        if let Some(medium) = definition.offloads_to().filter(|_| length > longest_kept) {
            let residence = Residence::of(medium, 0);
            one.elements = OFFLOADED_ELEMENTS.into();
            one.offloaded = 1.0;
            one.data_seconds = costs.data(residence, length).as_secs_f64();
            if medium == Offload::Smds {
                one.data_set_bytes = data_set_bytes(length) as f64;
            }
        }
        mean += one * share;
    }
    mean
}

/// By member: its share of the bytes that these flows' producers put, and so of what they offload.
pub(super) fn data_set_shares(plan: &Plan, flows: &[usize]) -> Vec<f64> {
    let mut shares = vec![0.0; plan.group.members.len()];
    for &index in flows {
        let flow = &plan.flows[index];
        for producer in 0..flow.producers as usize {
            shares[plan.home_of(producer + index)] +=
                flow.rate.highest() * flow.size.mean() / f64::from(flow.producers);
        }
    }
    let total: f64 = shares.iter().sum();
    let even = |member: usize| f64::from(plan.works(member)) / plan.working_members() as f64;
    (0..shares.len())
        .map(|member| {
            if total > 0.0 {
                shares[member] / total
            } else {
                even(member)
            }
        })
        .collect()
}

/// What a structure holds when messages of a mixture of lengths have filled it, slowly enough for it to alter itself.
pub(crate) fn filled(
    definition: &StructureDefinition,
    control: ControlStorage,
    mixture: &[(u32, f64)],
) -> Amount {
    let mut occupancy = Occupancy::new(definition, control, 1.0);
    let costs = Costs::default();
    loop {
        let each = amount_of(
            mixture.iter().copied(),
            occupancy.longest_kept(),
            definition,
            &costs,
        );
        let fitting = Limit::ALL
            .into_iter()
            .map(|limit| occupancy.free(limit) / limit.of(each));
        let fitting = fitting.fold(f64::INFINITY, f64::min).max(0.0);
        let messages = occupancy
            .time_to_turn(each)
            .min(occupancy.altering_time(each))
            .max(1.0);
        let mut used = occupancy.used;
        used += each * messages.min(fitting);
        occupancy.set_used(used);
        if fitting <= messages {
            return used;
        }
        if definition.allowautoalt && occupancy.is_past_threshold() {
            occupancy
                .space
                .alter(definition.fullthreshold, definition.size);
        }
    }
}

impl Occupancy {
    pub fn new(
        definition: &StructureDefinition,
        control: ControlStorage,
        busiest_share: f64,
    ) -> Self {
        let space = Space::new(definition.starting_size(), control);
        Self {
            definition: definition.clone(),
            space,
            used: Amount::default(),
            busiest_share,
            next_sample: None,
        }
    }

    pub fn definition(&self) -> &StructureDefinition {
        &self.definition
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn used(&self) -> Amount {
        self.used
    }

    pub fn busiest_data_set_bytes(&self) -> f64 {
        self.used.data_set_bytes * self.busiest_share
    }

    pub fn longest_kept(&self) -> u32 {
        self.space.longest_kept(&self.definition)
    }

    pub fn set_used(&mut self, used: Amount) {
        self.used = used;
        self.space.set_used_room(Room {
            entries: used.messages.round() as u64,
            elements: used.elements.round() as u64,
        });
    }

    /// A backlog is loaded slowly enough for the structure to alter itself.
    pub fn alter_if_full(&mut self) {
        if self.definition.allowautoalt && self.is_past_threshold() && self.space.fullness() > 0.999
        {
            self.space
                .alter(self.definition.fullthreshold, self.definition.size);
        }
    }

    /// Makes room for what a recovery has restored.
    pub fn fit_contents(&mut self) {
        self.space.fit_contents();
    }

    pub fn capacity(&self, limit: Limit) -> f64 {
        match limit {
            Limit::Entries => self.space.capacity().entries as f64,
            Limit::Elements => self.space.capacity().elements as f64,
            Limit::DataSet if self.definition.dsexpand => f64::INFINITY,
            Limit::DataSet => self.definition.dssize as f64 / self.busiest_share,
        }
    }

    pub fn free(&self, limit: Limit) -> f64 {
        self.capacity(limit) - limit.of(self.used)
    }

    /// How long it can grow by `growth` a second before it passes a threshold, either way, or is full.
    pub fn time_to_turn(&self, growth: Amount) -> f64 {
        let thresholds = self.definition.offload_rules().map(|(percent, _)| percent);
        let mut soonest = f64::INFINITY;
        for percent in thresholds
            .chain([self.definition.fullthreshold])
            .filter(|percent| (1..100).contains(percent))
        {
            for limit in [Limit::Entries, Limit::Elements] {
                let mark = self.capacity(limit) * f64::from(percent) / 100.0;
                let rate = limit.of(growth);
                let distance = (mark - limit.of(self.used)) * rate.signum();
                // The counts are whole, so it must go a little beyond.
                if rate != 0.0 && distance > -1.0 {
                    soonest = soonest.min((distance + 1.5) / rate.abs());
                }
            }
        }
        for limit in Limit::ALL
            .into_iter()
            .filter(|&limit| limit.of(growth) > 0.0 && self.free(limit) > 0.5)
        {
            soonest = soonest.min(self.free(limit) / limit.of(growth));
        }
        soonest
    }

    /// How long it can change by `growth` a second before automatic alteration would make a difference.
    pub fn altering_time(&self, growth: Amount) -> f64 {
        if !self.definition.allowautoalt || !self.is_past_threshold() {
            return f64::INFINITY;
        }
        let time = |limit: Limit| self.capacity(limit) * ALTERING_STEP / limit.of(growth).abs();
        time(Limit::Entries).min(time(Limit::Elements))
    }

    /// The next sample that may change its size. Later ones only follow its contents, and need no step of their own.
    pub fn next_alteration(&self) -> f64 {
        self.next_sample.unwrap_or(f64::INFINITY)
    }

    pub fn is_past_threshold(&self) -> bool {
        self.space.is_past_threshold(&self.definition)
    }

    /// Looks at it as z/OS does every few seconds, with `spare` bytes free in its facilities. `elapsed` is the time
    /// since the last call. Says whether it has been altered.
    pub fn sample(&mut self, now: f64, elapsed: f64, spare: u64) -> bool {
        let period = SAMPLE_EVERY.as_secs_f64();
        if !self.definition.allowautoalt || !self.is_past_threshold() {
            self.next_sample = None;
            return false;
        }
        let most_bytes = self
            .definition
            .size
            .min(self.space.bytes().saturating_add(spare));
        let is_spent = self.space.bytes() >= most_bytes && self.next_sample == Some(f64::INFINITY);
        let due = *self.next_sample.get_or_insert(now + period);
        if now < due && !(is_spent && (now / period).floor() > ((now - elapsed) / period).floor()) {
            return false;
        }
        let is_altered = self.space.alter(self.definition.fullthreshold, most_bytes);
        self.next_sample = Some(if self.space.bytes() < most_bytes {
            now + period
        } else {
            f64::INFINITY
        });
        is_altered
    }
}
