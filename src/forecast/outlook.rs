//! What a forecast has found by the end of a run. Times are seconds into it.

use super::{
    backlog::Amount,
    classes::Classes,
    doubts::Doubt,
    history::History,
    samples::Sample,
    space::{Limit, Occupancy},
    step::Step,
    tally::Tally,
};
use crate::model::space::Room;

/// Less room than this is none, since the counts are whole.
const LEAST_ROOM: f64 = 2.0;

pub(crate) struct Outlook {
    pub classes: Classes,
    /// By flow.
    pub tallies: Vec<Tally>,
    /// One for each of the plan's sample times.
    pub samples: Vec<Sample>,
    pub history: History,
    pub doubts: Vec<Doubt>,
    pub records: Records,
}

/// The extremes and the occurrences of a run.
#[derive(Clone, Default)]
pub(crate) struct Records {
    pub queues: Vec<QueueRecord>,
    pub structures: Vec<StructureRecord>,
    pub occurrences: Vec<Occurrence>,
    /// When the conditions changed, and the stretches in which the queues had not yet caught up after that.
    pub changes: Vec<f64>,
    pub unsettled: Vec<[f64; 2]>,
}

#[derive(Clone, Default)]
pub(crate) struct QueueRecord {
    pub peak_depth: f64,
    pub first_at_maxdepth: Option<f64>,
    /// The stretches in which its servers were finding it empty.
    pub idle: Vec<[f64; 2]>,
}

impl QueueRecord {
    /// When its servers first found it empty from `time` on.
    pub fn caught_up_after(&self, time: f64) -> Option<f64> {
        self.idle
            .iter()
            .find(|[_, until]| *until > time)
            .map(|[from, _]| from.max(time))
    }

    pub(super) fn note_idle(&mut self, from: f64, until: f64) {
        extend(&mut self.idle, from, until);
    }
}

#[derive(Clone, Default)]
pub(crate) struct StructureRecord {
    /// Each at its own greatest. The bytes are those of the busiest data set.
    pub peak: Amount,
    pub first_full: Option<Full>,
}

#[derive(Clone, Copy)]
pub(crate) struct Full {
    pub at: f64,
    pub limit: Limit,
    /// The queue that had taken most of it.
    pub queue: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Occurrence {
    pub at: f64,
    pub structure: usize,
    pub kind: OccurrenceKind,
}

/// What the engine would have announced.
#[derive(Clone, Copy)]
pub(crate) enum OccurrenceKind {
    BackupStarted { member: usize },
    BackedUp { messages: f64, bytes: f64 },
    BackupInterrupted { member: usize },
    NearlyFull { fullness: f64 },
    Altered { bytes: u64, room: Room },
}

impl Records {
    pub(super) fn new(queues: usize, structures: usize) -> Self {
        Self {
            queues: vec![QueueRecord::default(); queues],
            structures: vec![StructureRecord::default(); structures],
            ..Self::default()
        }
    }

    /// `held` is by queue.
    pub(super) fn note_peaks(&mut self, held: &[Amount], structures: &[Occupancy]) {
        for (record, held) in self.queues.iter_mut().zip(held) {
            record.peak_depth = record.peak_depth.max(held.messages);
        }
        for (StructureRecord { peak, .. }, structure) in self.structures.iter_mut().zip(structures)
        {
            peak.messages = peak.messages.max(structure.used().messages);
            peak.elements = peak.elements.max(structure.used().elements);
            peak.data_set_bytes = peak.data_set_bytes.max(structure.busiest_data_set_bytes());
            peak.offloaded = peak.offloaded.max(structure.used().offloaded);
        }
    }

    /// `before` and `held` are by queue, at the step's start and its end. `structures` are as at its start.
    pub(super) fn note_limits(
        &mut self,
        step: &Step,
        now: f64,
        classes: &Classes,
        [before, held]: [&[Amount]; 2],
        structures: &[Occupancy],
    ) {
        // What had room at the start was full once it had taken the puts that it admitted.
        let when = |room: f64, admitted: f64| {
            if room < LEAST_ROOM {
                now
            } else {
                now + admitted * step.seconds()
            }
        };
        for (queue, record) in self.queues.iter_mut().enumerate() {
            if step.is_at_maxdepth(queue) {
                let room = classes.queues()[queue].maxdepth - before[queue].messages;
                record
                    .first_at_maxdepth
                    .get_or_insert(when(room, step.admitted_to_queue(queue)));
            }
        }
        for (structure, record) in self.structures.iter_mut().enumerate() {
            if let Some(limit) = step
                .shortage(structure)
                .filter(|_| record.first_full.is_none())
            {
                let at = when(
                    structures[structure].free(limit),
                    step.admitted_to_structure(structure, limit),
                );
                let own =
                    (0..held.len()).filter(|&queue| classes.queues()[queue].structure == structure);
                let queue = own.max_by(|&a, &b| limit.of(held[a]).total_cmp(&limit.of(held[b])));
                record.first_full = queue.map(|queue| Full { at, limit, queue });
            }
        }
    }

    pub(super) fn note_unsettled(&mut self, from: f64, until: f64) {
        extend(&mut self.unsettled, from, until);
    }
}

fn extend(stretches: &mut Vec<[f64; 2]>, from: f64, until: f64) {
    match stretches.last_mut() {
        Some(last) if last[1] >= from => last[1] = until,
        _ => stretches.push([from, until]),
    }
}
