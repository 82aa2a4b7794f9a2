//! What the applications did and saw. Each call is entered before it is made, at its worst, so that a crash in the
//! middle of one leaves a true record.

use std::{collections::BTreeMap, time::Duration};

use super::{check::BrokenRule, leasing::Parcel};
use crate::{
    client::Resolution,
    experiment::faults::{FaultKind, InjectedFault},
};

/// A shrunk history up to this long is shown whole.
const SHORT_HISTORY: usize = 40;
/// Of a longer one that could not be cut down, only the end is shown.
const MAX_LINES: usize = 120;

/// Counts what is entered, and so orders things that happen at one virtual time.
pub(super) type Tick = u32;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub tick: Tick,
    pub time: Duration,
}

#[derive(Default)]
pub(super) struct History {
    ticks: Tick,
    /// When the last fault had been repaired.
    pub calm: Tick,
    pub operations: u64,
    pub messages: Vec<Sent>,
    pub units: Vec<UnitRecord>,
    /// In the order in which they ended.
    pub sightings: Vec<Sighting>,
    /// The queues and beginnings of unanswered gets outside syncpoint. Each may have taken a persistent message.
    pub blind_gets: Vec<(usize, Tick)>,
    /// Unselective gets and browses that found nothing.
    pub misses: Vec<Span>,
    /// Gets and locking browses that a failure cut short. Each may have held a message while it ran.
    pub cut_short: Vec<Span>,
    pub wipes: Vec<Wipe>,
    /// Prepared units that their applications have left to the coordinator.
    pub abandoned: Vec<usize>,
    /// By queue: when its structure lost its contents.
    pub losses: BTreeMap<usize, Vec<Duration>>,
    pub structures_were_at_risk: bool,
    /// They lose their contents with their member.
    pub private_queues: Vec<usize>,
    /// What an application could tell was wrong as it happened.
    pub first_broken_rule: Option<BrokenRule>,
    /// In place of `messages`, in a trial of leases.
    pub parcels: Vec<Parcel>,
    pub poison_was_sent_back: bool,
    pub faults: BTreeMap<&'static str, u64>,
    /// Kept only when the history is to be shown.
    pub lines: Option<Vec<Line>>,
}

pub(super) struct Sent {
    pub queue: usize,
    pub persistent: bool,
    pub length: u32,
    pub level: u8,
    pub lifetime: Option<Duration>,
    /// `None` if the put was refused.
    pub unit: Option<usize>,
    pub began: Moment,
    pub ended: Moment,
}

/// A unit of work. Work outside syncpoint is one of its own, and a browse's lock is one that is always backed out.
#[derive(Clone, Copy)]
pub(super) struct UnitRecord {
    /// `None` if its application could not learn it.
    pub outcome: Option<Resolution>,
    /// When its commit was first asked for.
    pub deciding: Option<Tick>,
    /// When its outcome was known to have taken effect.
    pub ended: Option<Tick>,
}

pub(super) struct Sighting {
    pub message: usize,
    /// `None` for a browse that took no lock.
    pub held_by: Option<usize>,
    /// It asked for the first message, whatever that was.
    pub unselective: bool,
    pub began: Moment,
    pub ended: Tick,
}

/// A call on a queue.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub queue: usize,
    pub began: Tick,
    pub ended: Tick,
}

/// A command that empties a queue.
pub(super) struct Wipe {
    pub queue: usize,
    pub began: Tick,
    pub ended: Tick,
    /// Otherwise its outcome is unknown.
    pub is_certain: bool,
}

pub(super) struct Line {
    pub time: Duration,
    pub about: About,
    pub text: String,
}

#[derive(Clone, Copy)]
pub(super) enum About {
    Group,
    Message(usize),
    Unit(usize),
    Nothing,
}

impl Sighting {
    /// The latest tick at which the message is known to have been on its queue. A browse that takes no lock may be
    /// answered after a get has removed what it found.
    pub fn proves_presence_at(&self) -> Tick {
        match self.held_by {
            Some(_) => self.ended,
            None => self.began.tick,
        }
    }
}

impl History {
    pub fn moment(&mut self, time: Duration) -> Moment {
        self.ticks += 1;
        Moment {
            tick: self.ticks,
            time,
        }
    }

    pub fn begin_unit(&mut self) -> usize {
        self.units.push(UnitRecord {
            outcome: Some(Resolution::BackOut),
            deciding: None,
            ended: None,
        });
        self.units.len() - 1
    }

    pub fn narrate(&mut self, time: Duration, about: About, text: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.lines {
            lines.push(Line {
                time,
                about,
                text: text(),
            });
        }
    }

    pub fn enter_fault(
        &mut self,
        time: Duration,
        InjectedFault {
            kind,
            target,
            during_backup,
            during_recovery,
        }: InjectedFault,
    ) {
        self.structures_were_at_risk |= kind.may_take_a_structure();
        self.narrate(time, About::Group, || match target {
            Some(target) => format!("* {} ({target})", kind.name()),
            None => format!("* {}", kind.name()),
        });
        if kind != FaultKind::Backup {
            let names = [
                (true, kind.name()),
                (during_backup, "during_backup"),
                (during_recovery, "during_recovery"),
            ];
            names
                .into_iter()
                .filter(|&(holds, _)| holds)
                .for_each(|(_, name)| *self.faults.entry(name).or_default() += 1);
        }
    }

    /// The lines about the group, these messages and the units that touched them. With no messages, every line.
    pub fn bearing_on(self, messages: &[usize]) -> Vec<String> {
        let holders = self
            .sightings
            .iter()
            .filter(|sighting| messages.contains(&sighting.message));
        let putters = messages
            .iter()
            .filter_map(|&message| self.messages.get(message)?.unit);
        let units: Vec<_> = holders
            .filter_map(|sighting| sighting.held_by)
            .chain(putters)
            .collect();
        let mut lines = self.lines.unwrap_or_default();
        if lines.len() > SHORT_HISTORY && !messages.is_empty() {
            lines.retain(|line| match line.about {
                About::Group => true,
                About::Message(message) => messages.contains(&message),
                About::Unit(unit) => units.contains(&unit),
                About::Nothing => false,
            });
        }
        lines.sort_by_key(|line| line.time);
        if let Some(cut) = lines.len().checked_sub(MAX_LINES) {
            lines[cut].text = format!("({} earlier lines are left out)", cut + 1);
            lines.drain(..cut);
        }
        lines
            .into_iter()
            .map(|line| format!("{:>9.3} ms  {}", line.time.as_secs_f64() * 1e3, line.text))
            .collect()
    }
}

/// Bytes that differ from one message to the next. A long message's length is mostly padding.
pub(super) fn body_of(message: usize, length: u32) -> impl Iterator<Item = u8> {
    (0..length.min(1200) as usize)
        .map(move |place| (message.wrapping_mul(31) ^ (message >> 8) ^ place) as u8)
}
