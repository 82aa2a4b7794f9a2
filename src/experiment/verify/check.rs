//! The rules that a history must keep. They use only what applications can see, and the failures that were announced.

use std::fmt::Display;

use super::history::{History, Sent, Sighting, Span, Tick, Wipe};
use crate::client::Resolution::{self, BackOut, Commit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Lost,
    Duplicated,
    Invented,
    Atomicity,
    Order,
    Uncommitted,
    Expired,
    NonPersistentLost,
    NonPersistentSurvived,
    Cleared,
    Locked,
    State,
    Policy,
    Plaintext,
    Stuck,
    Panic,
}

#[derive(Clone, Debug)]
pub(super) struct BrokenRule {
    pub rule: Rule,
    pub text: String,
    pub messages: Vec<usize>,
}

struct Checker<'a> {
    history: &'a History,
    /// By message.
    sightings: Vec<Vec<&'a Sighting>>,
    /// By unit, with unknown ones settled where the history can.
    outcomes: Vec<Option<Resolution>>,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Duplicated => "duplicated",
            Self::Invented => "invented",
            Self::Atomicity => "atomicity",
            Self::Order => "order",
            Self::Uncommitted => "uncommitted",
            Self::Expired => "expired",
            Self::NonPersistentLost => "non_persistent_lost",
            Self::NonPersistentSurvived => "non_persistent_survived",
            Self::Cleared => "cleared",
            Self::Locked => "locked",
            Self::State => "state",
            Self::Policy => "policy",
            Self::Plaintext => "plaintext",
            Self::Stuck => "stuck",
            Self::Panic => "panic",
        }
    }
}

impl BrokenRule {
    pub fn of(rule: Rule, text: impl Display) -> Self {
        Self {
            rule,
            text: text.to_string(),
            messages: Vec::new(),
        }
    }
}

fn broken_rule(rule: Rule, messages: &[usize], text: String) -> Result<(), BrokenRule> {
    Err(BrokenRule {
        rule,
        text,
        messages: messages.to_vec(),
    })
}

pub(super) fn check(history: &History) -> Result<(), BrokenRule> {
    history.first_broken_rule.clone().map_or(Ok(()), Err)?;
    let mut sightings = vec![Vec::new(); history.messages.len()];
    for sighting in &history.sightings {
        sightings[sighting.message].push(sighting);
    }
    for of_one_message in &mut sightings {
        of_one_message.sort_by_key(|sighting| sighting.proves_presence_at());
    }
    let mut checker = Checker {
        history,
        sightings,
        outcomes: history.units.iter().map(|unit| unit.outcome).collect(),
    };
    checker.settle_unknown_units()?;
    (0..history.messages.len()).try_for_each(|message| checker.check_sightings(message))?;
    checker.check_losses()?;
    checker.check_order()
}

impl Checker<'_> {
    /// Each message that such a unit put or got says how it ended, and they must all say the same.
    fn settle_unknown_units(&mut self) -> Result<(), BrokenRule> {
        let mut witnesses = Vec::new();
        for (number, (sent, sightings)) in self
            .history
            .messages
            .iter()
            .zip(&self.sightings)
            .enumerate()
        {
            let absence_tells = sent.persistent
                && sent.lifetime.is_none()
                && self.blind_gets(sent.queue).next().is_none()
                && !self.may_be_wiped(sent);
            let put = if sightings.is_empty() {
                absence_tells.then_some(BackOut)
            } else {
                Some(Commit)
            };
            witnesses.extend(sent.unit.zip(put).map(|(unit, says)| (unit, says, number)));
            for (place, sighting) in sightings.iter().enumerate() {
                let got = if place + 1 < sightings.len() {
                    Some(BackOut)
                } else {
                    absence_tells.then_some(Commit)
                };
                witnesses.extend(
                    sighting
                        .held_by
                        .zip(got)
                        .map(|(unit, says)| (unit, says, number)),
                );
            }
        }
        witnesses.retain(|&(unit, ..)| self.history.units[unit].outcome.is_none());
        for &(unit, says, message) in &witnesses {
            if let Some(&(.., other)) = witnesses
                .iter()
                .find(|other| other.0 == unit && other.1 != says)
            {
                let text = format!("u{unit} took effect for only one of m{message} and m{other}");
                return broken_rule(Rule::Atomicity, &[message, other], text);
            }
            self.outcomes[unit] = Some(says);
        }
        Ok(())
    }

    fn check_sightings(&self, number: usize) -> Result<(), BrokenRule> {
        let sent = &self.history.messages[number];
        let sightings = &self.sightings[number];
        let broken = |rule, text: &str| broken_rule(rule, &[number], format!("m{number} {text}"));
        let Some((_, earlier)) = sightings.split_last() else {
            return Ok(());
        };
        let Some(first) = sightings.iter().min_by_key(|sighting| sighting.ended) else {
            return Ok(());
        };
        let Some(last) = sightings.iter().max_by_key(|sighting| sighting.began.tick) else {
            return Ok(());
        };
        let Some(unit) = sent.unit else {
            return broken(Rule::Invented, "was seen, though its put was refused");
        };
        if self.outcomes[unit] == Some(BackOut)
            || self.history.units[unit]
                .deciding
                .is_none_or(|tick| first.ended < tick)
        {
            broken(
                Rule::Uncommitted,
                "was seen, though its put had not been committed",
            )
        } else if earlier
            .iter()
            .any(|sighting| self.outcome_of(sighting) == Some(Commit))
        {
            broken(
                Rule::Duplicated,
                "was seen again after its get had been committed",
            )
        } else if sent
            .lifetime
            .is_some_and(|lifetime| last.began.time > sent.ended.time.saturating_add(lifetime))
        {
            broken(Rule::Expired, "was delivered after it had expired")
        } else if !sent.persistent
            && self
                .losses(sent)
                .any(|at| sent.ended.time < at && at < last.began.time)
        {
            broken(
                Rule::NonPersistentSurvived,
                "is not persistent, and outlived its structure",
            )
        } else if self.wipes(sent).any(|wipe| {
            wipe.is_certain && sent.ended.tick < wipe.began && wipe.ended < last.began.tick
        }) {
            broken(Rule::Cleared, "was seen after its queue had been emptied")
        } else {
            Ok(())
        }
    }

    fn check_losses(&self) -> Result<(), BrokenRule> {
        let mut taken_blindly = Vec::new();
        for (number, (sent, sightings)) in self
            .history
            .messages
            .iter()
            .zip(&self.sightings)
            .enumerate()
        {
            let was_put = sent
                .unit
                .is_some_and(|unit| self.outcomes[unit] == Some(Commit));
            let may_be_consumed = sightings
                .last()
                .is_some_and(|last| self.outcome_of(last) != Some(BackOut));
            if !was_put || may_be_consumed || sent.lifetime.is_some() || self.may_be_wiped(sent) {
                continue;
            }
            if sent.persistent {
                taken_blindly.push(sent.queue);
                if taken_blindly
                    .iter()
                    .filter(|&&queue| queue == sent.queue)
                    .count()
                    > self.blind_gets(sent.queue).count()
                {
                    return broken_rule(
                        Rule::Lost,
                        &[number],
                        format!("m{number} is persistent, was committed and is gone"),
                    );
                }
            } else if !((self.history.structures_were_at_risk
                || self.history.private_queues.contains(&sent.queue))
                && self.losses(sent).any(|at| at >= sent.began.time))
            {
                return broken_rule(
                    Rule::NonPersistentLost,
                    &[number],
                    format!("m{number} is gone, though its structure did not fail"),
                );
            }
        }
        Ok(())
    }

    /// A call that asks for the first message must not pass over one that was there for it from start to finish.
    fn check_order(&self) -> Result<(), BrokenRule> {
        let History {
            messages,
            sightings,
            misses,
            ..
        } = self.history;
        let answered = sightings
            .iter()
            .filter(|call| call.unselective)
            .map(|call| {
                let span = Span {
                    queue: messages[call.message].queue,
                    began: call.began.tick,
                    ended: call.ended,
                };
                (span, Some(call.message))
            });
        let mut calls: Vec<_> = answered
            .chain(misses.iter().map(|&span| (span, None)))
            .collect();
        calls.sort_by_key(|(span, _)| span.ended);

        // Each is seen again later, so it had been neither lost nor consumed.
        let mut waiting: Vec<usize> = Vec::new();
        let mut unborn = (0..messages.len())
            .filter(|&number| !self.sightings[number].is_empty())
            .peekable();
        for (call, got) in calls {
            waiting.extend(std::iter::from_fn(|| {
                unborn.next_if(|&number| messages[number].began.tick < call.ended)
            }));
            waiting.retain(|&number| {
                self.sightings[number]
                    .last()
                    .is_some_and(|last| last.proves_presence_at() > call.ended)
            });
            let was_passed_over = |&&number: &&usize| {
                let other = &messages[number];
                let is_ahead = |got: &Sent| {
                    other.level > got.level
                        || other.level == got.level && other.ended.tick < got.began.tick
                };
                other.queue == call.queue
                    && got.is_none_or(|got| is_ahead(&messages[got]))
                    && self.was_available(number, call)
            };
            let Some(&passed) = waiting.iter().find(was_passed_over) else {
                continue;
            };
            match got {
                _ if self.may_have_held_one(call) => {}
                Some(got) => {
                    return broken_rule(
                        Rule::Order,
                        &[got, passed],
                        format!("m{got} was delivered ahead of m{passed}"),
                    );
                }
                None => {
                    return broken_rule(
                        Rule::Order,
                        &[passed],
                        format!("a call found no message while m{passed} was there"),
                    );
                }
            }
        }
        Ok(())
    }

    /// Whether its put had been committed before the call, and nobody held it during the call.
    fn was_available(&self, message: usize, call: Span) -> bool {
        let ended = |unit: usize| self.history.units[unit].ended.unwrap_or(self.history.calm);
        let is_held = |sighting: &&Sighting| {
            sighting.held_by.is_some_and(|unit| {
                let released = Some(ended(unit)).filter(|_| self.outcomes[unit] == Some(BackOut));
                sighting.began.tick < call.ended && released.is_none_or(|tick| tick > call.began)
            })
        };
        self.history.messages[message]
            .unit
            .is_some_and(|unit| ended(unit) < call.began)
            && !self.sightings[message].iter().any(is_held)
    }

    /// Whether a get that was never answered may have held a message during the call.
    fn may_have_held_one(&self, call: Span) -> bool {
        let overlaps = |other: &Span| {
            other.queue == call.queue && other.began < call.ended && call.began < other.ended
        };
        call.began < self.history.calm && self.blind_gets(call.queue).any(|tick| tick < call.ended)
            || self.history.cut_short.iter().any(overlaps)
    }

    fn may_be_wiped(&self, sent: &Sent) -> bool {
        self.wipes(sent).any(|wipe| sent.began.tick < wipe.ended)
    }

    fn wipes(&self, sent: &Sent) -> impl Iterator<Item = &Wipe> {
        self.history
            .wipes
            .iter()
            .filter(move |wipe| wipe.queue == sent.queue)
    }

    fn outcome_of(&self, sighting: &Sighting) -> Option<Resolution> {
        sighting
            .held_by
            .map_or(Some(BackOut), |unit| self.outcomes[unit])
    }

    /// When each began.
    fn blind_gets(&self, queue: usize) -> impl Iterator<Item = Tick> {
        self.history
            .blind_gets
            .iter()
            .filter(move |get| get.0 == queue)
            .map(|get| get.1)
    }

    fn losses(&self, sent: &Sent) -> impl Iterator<Item = std::time::Duration> {
        self.history
            .losses
            .get(&sent.queue)
            .into_iter()
            .flatten()
            .copied()
    }
}
