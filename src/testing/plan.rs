//! A trial's faults, as text that reads back.

use std::{fmt, str::FromStr, time::Duration};

use crate::{
    client::Group,
    experiment::faults::{EXCLINTS, FaultKind, PlannedFault},
    faults::{Fault, FaultError},
};

const FORM: &str = "write WHAT at TIME for TIME, as in \"member:MQ02 at 1ms for 2ms\", or a fault at a call, as in \
    \"member after get 3\"";
const MOST_PLACES: u8 = 64;
/// Each kind's word, and what follows that after colons.
const KINDS: [(&str, FaultKind, &[Slot]); 11] = [
    ("backup", FaultKind::Backup, &[Slot::Member, Slot::Exclint]),
    ("member", FaultKind::Member, &[Slot::Member]),
    ("structure", FaultKind::Structure, &[Slot::Structure]),
    ("structures", FaultKind::Structures, &[]),
    ("admin", FaultKind::Admin, &[]),
    ("link", FaultKind::Link, &[Slot::Member, Slot::Link]),
    ("facility", FaultKind::Facility, &[Slot::Facility]),
    ("smds", FaultKind::DataSet, &[Slot::Structure, Slot::Member]),
    ("power", FaultKind::Power, &[]),
    ("failed-sync", FaultKind::FailedSync, &[Slot::Syncs]),
    ("power-mid-write", FaultKind::PowerMidWrite, &[Slot::Writes]),
];

/// The faults of a trial, with `; ` between them. It displays as it is parsed, so a shrunk plan can be pasted into a test.
///
/// Each is either a [`Fault`] at a call, or one at a time, such as `member:MQ02 at 1ms for 2ms`. The default has none.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct FaultPlan {
    timed: Vec<TimedFault>,
    at_calls: Vec<Fault>,
}

#[derive(Clone, PartialEq, Eq)]
struct TimedFault {
    kind: FaultKind,
    /// One for each of its kind's slots, but for a link to every facility: a name, or a number.
    choices: Vec<String>,
    at: Duration,
    lasts: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Member,
    Structure,
    Facility,
    /// A facility, or nothing for all of them.
    Link,
    Exclint,
    Syncs,
    Writes,
}

impl FaultPlan {
    #[cfg(feature = "testing")]
    pub(super) fn drawn(faults: Vec<PlannedFault>) -> Self {
        Self {
            timed: faults.into_iter().map(TimedFault::of).collect(),
            at_calls: Vec::new(),
        }
    }

    pub(super) fn at_calls(&self) -> &[Fault] {
        &self.at_calls
    }

    /// The faults that strike at a time, in that group, and the same plan with names in place of places.
    pub(super) fn resolve(&self, group: &Group) -> Result<(Vec<PlannedFault>, Self), FaultError> {
        let mut named = self.clone();
        let planned = named
            .timed
            .iter_mut()
            .map(|fault| fault.resolve(group))
            .collect::<Result<_, _>>()?;
        Ok((planned, named))
    }
}

impl TimedFault {
    #[cfg(feature = "testing")]
    fn of(planned: PlannedFault) -> Self {
        let [first, second] = planned.picks;
        let numbers = match planned.kind {
            FaultKind::Backup => {
                return Self::with(
                    planned,
                    vec![
                        (first + 1).to_string(),
                        written(EXCLINTS[usize::from(second % 4)]),
                    ],
                );
            }
            FaultKind::Member | FaultKind::Structure | FaultKind::Facility => vec![first + 1],
            FaultKind::Link if second % 3 == 0 => vec![first + 1],
            FaultKind::Link => vec![first + 1, second / 3 + 1],
            FaultKind::DataSet => vec![second + 1, first + 1],
            FaultKind::FailedSync => vec![first % 3 + 1],
            FaultKind::PowerMidWrite => vec![first % 16],
            FaultKind::Structures | FaultKind::Admin | FaultKind::Power => Vec::new(),
        };
        Self::with(planned, numbers.iter().map(u8::to_string).collect())
    }

    #[cfg(feature = "testing")]
    fn with(planned: PlannedFault, choices: Vec<String>) -> Self {
        Self {
            kind: planned.kind,
            choices,
            at: planned.at,
            lasts: planned.mend_after,
        }
    }

    fn read(text: &str) -> Option<Self> {
        let (what, times) = text.split_once(" at ")?;
        let (at, lasts) = times.split_once(" for ")?;
        let mut parts = what.trim().split(':');
        let word = parts.next()?;
        let &(_, kind, slots) = KINDS.iter().find(|(known, ..)| *known == word)?;
        let choices: Vec<_> = parts.map(str::to_owned).collect();
        let least = slots.iter().filter(|slot| **slot != Slot::Link).count();
        let fault = Self {
            kind,
            at: humantime::parse_duration(at.trim()).ok()?,
            lasts: humantime::parse_duration(lasts.trim()).ok()?,
            choices,
        };
        (least..=slots.len())
            .contains(&fault.choices.len())
            .then_some(fault)
    }

    fn word_and_slots(&self) -> (&'static str, &'static [Slot]) {
        let known = KINDS.iter().find(|(_, kind, _)| *kind == self.kind);
        known.map_or(("", &[]), |&(word, _, slots)| (word, slots))
    }

    fn resolve(&mut self, group: &Group) -> Result<PlannedFault, FaultError> {
        let text = self.to_string();
        let (_, slots) = self.word_and_slots();
        let mut picks = [0; 2];
        for (place, (choice, slot)) in self.choices.iter_mut().zip(slots).enumerate() {
            picks[place] = slot
                .pick(choice, group)
                .map_err(|problem| FaultError::new(&text, problem))?;
        }
        if self.kind == FaultKind::DataSet {
            picks.reverse();
        }
        Ok(PlannedFault {
            at: self.at,
            kind: self.kind,
            picks,
            mend_after: self.lasts,
        })
    }
}

impl Slot {
    /// As [`PlannedFault`] has it. A place in `choice` becomes a name.
    fn pick(self, choice: &mut String, group: &Group) -> Result<u8, String> {
        let number = choice.parse::<u8>().ok();
        let names: Vec<String> = match self {
            Self::Member => group
                .members()
                .iter()
                .map(|member| member.name.to_string())
                .collect(),
            Self::Structure => group
                .with_layout(|layout| layout.structures.keys().map(ToString::to_string).collect()),
            Self::Facility | Self::Link => group
                .with_layout(|layout| layout.facilities.keys().map(ToString::to_string).collect()),
            Self::Exclint => {
                let place = EXCLINTS
                    .iter()
                    .position(|exclint| humantime::parse_duration(choice) == Ok(*exclint));
                return Ok(place.ok_or("a backup's EXCLINT is 0s, 1ms or 25ms")? as u8);
            }
            Self::Syncs => {
                return Ok(number
                    .filter(|count| (1..=3).contains(count))
                    .ok_or("1 to 3 syncs fail")?
                    - 1);
            }
            Self::Writes => {
                return Ok(number
                    .filter(|count| *count < 16)
                    .ok_or("the disk takes 0 to 15 more writes")?);
            }
        };
        let place = match number {
            Some(place @ 1..=MOST_PLACES) => usize::from(place - 1) % names.len().max(1),
            _ => names
                .iter()
                .position(|name| name == choice)
                .ok_or_else(|| format!("the group has no {choice}"))?,
        };
        if let Some(name) = names.get(place) {
            choice.clone_from(name);
        }
        Ok(if self == Self::Link {
            3 * place + 1
        } else {
            place
        } as u8)
    }
}

impl FromStr for FaultPlan {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        let mut plan = Self::default();
        let texts = text
            .trim()
            .trim_matches('"')
            .split([';', '\n'])
            .map(str::trim);
        for text in texts.filter(|text| !["", "none"].contains(text)) {
            if text.contains(" at ") {
                plan.timed
                    .push(TimedFault::read(text).ok_or_else(|| FaultError::new(text, FORM))?);
            } else {
                plan.at_calls.push(text.parse()?);
            }
        }
        Ok(plan)
    }
}

impl fmt::Display for FaultPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timed = self.timed.iter().map(ToString::to_string);
        let texts: Vec<_> = timed
            .chain(self.at_calls.iter().map(Fault::to_string))
            .collect();
        if texts.is_empty() {
            f.write_str("none")
        } else {
            f.write_str(&texts.join("; "))
        }
    }
}

impl fmt::Debug for FaultPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl fmt::Display for TimedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word_and_slots().0)?;
        for choice in &self.choices {
            write!(f, ":{choice}")?;
        }
        write!(f, " at {} for {}", written(self.at), written(self.lasts))
    }
}

fn written(span: Duration) -> String {
    humantime::format_duration(span).to_string()
}
