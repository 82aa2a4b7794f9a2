//! A trace, cut down to what explains a violation.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entry, Happening};
use crate::client::{CallKind, EventKind};

/// A program that floods the group must not fill the memory. The lines after these are dropped.
const MOST_KEPT: usize = 50_000;
/// How far back a loop's calls are looked for.
const LONGEST_LOOP: usize = 8;
const FIRST_SHOWN: usize = 10;
const LAST_SHOWN: usize = 6;
/// The lines that are shown ahead of the first that matters.
const LEAD: usize = 3;

/// Its reader knows messages by number, and calls each a `noun`.
pub(crate) struct History {
    noun: &'static str,
    shows_times: bool,
    lines: Vec<Line>,
    /// The messages of each unit of work in flight.
    units: BTreeMap<u64, BTreeSet<u32>>,
}

struct Line {
    entry: Entry,
    /// Those that it got, put, committed or backed out.
    messages: Vec<u32>,
    times: u64,
}

impl History {
    pub fn of(noun: &'static str) -> Self {
        Self {
            noun,
            shows_times: false,
            lines: Vec::new(),
            units: BTreeMap::new(),
        }
    }

    /// For a simulation, whose times are the same in each run.
    pub fn with_times(mut self) -> Self {
        self.shows_times = true;
        self
    }

    /// `message` is the number of the one that it put, got or browsed.
    pub fn add(&mut self, entry: &Entry, message: Option<u32>) {
        let messages = self.messages_of(entry, message);
        let mut recent = self
            .lines
            .iter_mut()
            .rev()
            .take(LONGEST_LOOP)
            .take_while(|line| !is_news(&line.entry));
        if let Some(line) = recent.find(|line| {
            messages.is_empty() && line.messages.is_empty() && is_repeat(&line.entry, entry)
        }) {
            line.times += 1;
        } else if self.lines.len() < MOST_KEPT && is_worth_showing(entry) {
            let mut entry = entry.clone();
            entry.drop_body();
            self.lines.push(Line {
                entry,
                messages,
                times: 1,
            });
        }
    }

    /// What happened to one message, with the faults and failures from just before its first call until just after its last.
    pub fn of_message(&self, message: u32) -> Vec<String> {
        let concerns = |line: &Line| line.messages.contains(&message);
        let is_relevant =
            |line: &&Line| concerns(line) || is_news(&line.entry) || has_failed(&line.entry);
        let relevant: Vec<_> = self.lines.iter().filter(is_relevant).collect();
        let first = relevant.iter().position(|line| concerns(line)).unwrap_or(0);
        let last = relevant
            .iter()
            .rposition(|line| concerns(line))
            .unwrap_or(relevant.len());
        self.shown(&relevant[first.saturating_sub(LEAD)..relevant.len().min(last + 1 + LAST_SHOWN)])
    }

    /// From just before the first fault.
    pub fn around_fault(&self) -> Vec<String> {
        let is_fault = |line: &Line| matches!(line.entry.happening(), Happening::Fault(_));
        let first = self.lines.iter().position(is_fault).unwrap_or(0);
        let lines: Vec<_> = self.lines[first.saturating_sub(LEAD)..].iter().collect();
        self.shown(&lines)
    }

    pub fn latest(&self) -> Vec<String> {
        let skipped = self.lines.len().saturating_sub(FIRST_SHOWN + LAST_SHOWN);
        let lines: Vec<_> = self.lines[skipped..].iter().collect();
        self.shown(&lines)
    }

    fn messages_of(&mut self, entry: &Entry, message: Option<u32>) -> Vec<u32> {
        let ended = match entry.happening() {
            Happening::Call { outcome, .. } if outcome.message.is_some() => {
                if let Some(&unit) = outcome.units.first() {
                    self.units.entry(unit).or_default().extend(message);
                }
                return Vec::from_iter(message);
            }
            Happening::Call { outcome, .. } => &outcome.units,
            Happening::Departure { units, .. } => units,
            _ => return Vec::new(),
        };
        ended
            .iter()
            .filter_map(|unit| self.units.remove(unit))
            .flatten()
            .collect()
    }

    fn shown(&self, lines: &[&Line]) -> Vec<String> {
        let mut texts: Vec<_> = lines.iter().map(|line| self.in_words(line)).collect();
        if texts.len() > FIRST_SHOWN + LAST_SHOWN + 1 {
            let gap = FIRST_SHOWN..texts.len() - LAST_SHOWN;
            let note = format!("... {} more lines", gap.len());
            texts.splice(gap, [note]);
        }
        texts
    }

    fn in_words(&self, line: &Line) -> String {
        let noun = self.noun;
        let mut text = line.entry.in_words(|_| match line.messages.first() {
            Some(number) => format!("{noun} {number}"),
            None => "an unknown message".to_owned(),
        });
        if line.times > 1 {
            text += &format!(" ({} such calls)", line.times);
        }
        if self.shows_times {
            text = format!("{:>9.3} ms  {text}", line.entry.at().as_secs_f64() * 1e3);
        }
        text
    }
}

fn is_worth_showing(entry: &Entry) -> bool {
    match entry.happening() {
        Happening::Departure { units, .. } => !units.is_empty(),
        Happening::Event(event) => matches!(
            event.kind,
            EventKind::Recovered
                | EventKind::StructureRecreated
                | EventKind::MemberStarted
                | EventKind::ConnectivityRestored
                | EventKind::AdminRebuilt
                | EventKind::RoomFreed
                | EventKind::Poisoned
        ),
        Happening::Call { call, .. } => {
            !matches!(call.kind, CallKind::Close | CallKind::Inquire) || has_failed(entry)
        }
        Happening::Fault(_) | Happening::Note(_) => true,
    }
}

fn is_news(entry: &Entry) -> bool {
    !matches!(
        entry.happening(),
        Happening::Call { .. } | Happening::Departure { .. }
    )
}

fn has_failed(entry: &Entry) -> bool {
    matches!(entry.happening(), Happening::Call { outcome, is_answered, .. } if !is_answered || outcome.is_failure())
}

fn is_repeat(earlier: &Entry, later: &Entry) -> bool {
    let key = |entry: &Entry| match entry.happening() {
        Happening::Call {
            call,
            outcome,
            is_answered,
        } => Some((call.kind, call.queue.clone(), outcome.reason, *is_answered)),
        _ => None,
    };
    key(earlier).is_some() && key(earlier) == key(later)
}
