//! Backups as amounts: when each starts, how much it copies, and when it becomes usable. The rules are the engine's.

use std::collections::VecDeque;

use super::history::UsableBackup;
use crate::{
    model::{
        conditions::Conditions,
        cost::{BACKUP_PIECE_BYTES, BACKUP_PIECE_ENTRIES, Costs, LogVolume},
    },
    scenario::plan::Plan,
};

/// What a backup finds when it starts.
pub(super) struct Contents {
    pub messages: f64,
    /// In z/OS's bytes.
    pub bytes: f64,
    pub logs_from: Vec<f64>,
    pub puts_from: f64,
    /// The forces and the bytes a second of the other work on its member's log.
    pub traffic: (f64, f64),
}

/// A backup's share of a member's log, while it is being written.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Writing {
    pub structure: usize,
    pub member: usize,
    pub bytes_a_second: f64,
    pub piece_bytes: f64,
}

pub(super) enum Change {
    /// `at_once` is what it logs in no time at all, on hardware where that is free.
    Started {
        structure: usize,
        member: usize,
        at_once: f64,
    },
    UsableBackup {
        structure: usize,
        messages: f64,
        backup: UsableBackup,
    },
    Interrupted {
        structure: usize,
        member: usize,
    },
}

/// One request, which backs up its structures one after another.
struct Request {
    round: Option<f64>,
    /// The member that it asks for.
    member: Option<usize>,
    remaining: VecDeque<usize>,
    copying: Option<Copying>,
}

struct Copying {
    writing: Writing,
    epoch: u64,
    written_at: f64,
    messages: f64,
    backup: UsableBackup,
}

pub(super) struct Backups {
    rounds: VecDeque<f64>,
    recoverable: Vec<usize>,
    member: usize,
    /// The round and the structure of a backup that must not be usable before the failure at the worst moment, and when
    /// that is.
    held: Option<(f64, usize, f64)>,
    requests: Vec<Request>,
}

impl Backups {
    pub fn of(plan: &Plan) -> Self {
        let structures = &plan.layout.structures;
        let held = plan.worst.as_ref().and_then(|worst| {
            let (round, name) = worst.backup.as_ref()?;
            Some((
                round.as_secs_f64(),
                structures.keys().position(|other| other == name)?,
                worst.at.as_secs_f64(),
            ))
        });
        Self {
            rounds: plan
                .backup_times()
                .iter()
                .map(|at| at.as_secs_f64())
                .collect(),
            recoverable: structures
                .values()
                .enumerate()
                .filter(|(_, one)| one.recover)
                .map(|(at, _)| at)
                .collect(),
            member: plan.run.backup_member.unwrap_or(0),
            held,
            requests: Vec::new(),
        }
    }

    pub fn request(&mut self, structures: Vec<usize>, round: Option<f64>, conditions: &Conditions) {
        let member = conditions
            .linked
            .contains(self.member)
            .then_some(self.member);
        self.requests.push(Request {
            round,
            member,
            remaining: structures.into(),
            copying: None,
        });
    }

    pub fn is_busy(&self) -> bool {
        !self.requests.is_empty()
    }

    pub fn writing(&self, now: f64) -> Vec<Writing> {
        self.copying()
            .filter(|copying| copying.written_at > now)
            .map(|copying| copying.writing)
            .collect()
    }

    /// When one next starts, has been written or becomes usable.
    pub fn next_edge(&self, now: f64) -> f64 {
        let ends = self
            .copying()
            .flat_map(|copying| [copying.written_at, copying.backup.at]);
        ends.chain(self.rounds.front().copied())
            .filter(|&at| at > now)
            .fold(f64::INFINITY, f64::min)
    }

    /// Makes the next change that is due by `now`. `contents` is given a structure and a member.
    pub fn next_change(
        &mut self,
        now: f64,
        conditions: &Conditions,
        costs: &Costs,
        contents: impl Fn(usize, usize) -> Contents,
    ) -> Option<Change> {
        if let Some(change) = self.interrupt(conditions) {
            return Some(change);
        }
        for request in &mut self.requests {
            if let Some(copying) = request.copying.take_if(|copying| copying.backup.at <= now) {
                let Copying {
                    writing,
                    messages,
                    backup,
                    ..
                } = copying;
                return Some(Change::UsableBackup {
                    structure: writing.structure,
                    messages,
                    backup,
                });
            }
        }
        while let Some(&round) = self.rounds.front().filter(|&&round| round <= now) {
            self.rounds.pop_front();
            self.request(self.recoverable.clone(), Some(round), conditions);
        }
        loop {
            self.requests
                .retain(|request| request.copying.is_some() || !request.remaining.is_empty());
            let place = self
                .requests
                .iter()
                .position(|request| request.copying.is_none())?;
            let structure = self.requests[place].remaining.pop_front()?;
            if let Some(member) = self.member_for(&self.requests[place], structure, conditions) {
                let copying = self.start(
                    now,
                    place,
                    structure,
                    member,
                    contents(structure, member),
                    costs,
                );
                let at_once = if copying.written_at > now {
                    0.0
                } else {
                    copying.backup.bytes
                };
                self.requests[place].copying = Some(Copying {
                    epoch: conditions.structures[structure].epoch,
                    ..copying
                });
                return Some(Change::Started {
                    structure,
                    member,
                    at_once,
                });
            }
        }
    }

    /// Ends a backup that has lost its structure or its member.
    pub fn interrupt(&mut self, conditions: &Conditions) -> Option<Change> {
        let is_lost = |copying: &mut Copying| {
            let structure = &conditions.structures[copying.writing.structure];
            structure.epoch != copying.epoch
                || !structure.reachable_by.contains(copying.writing.member)
        };
        let copying = self
            .requests
            .iter_mut()
            .find_map(|request| request.copying.take_if(is_lost))?;
        Some(Change::Interrupted {
            structure: copying.writing.structure,
            member: copying.writing.member,
        })
    }

    fn copying(&self) -> impl Iterator<Item = &Copying> {
        self.requests
            .iter()
            .filter_map(|request| request.copying.as_ref())
    }

    /// `None` if the backup is refused.
    fn member_for(
        &self,
        request: &Request,
        structure: usize,
        conditions: &Conditions,
    ) -> Option<usize> {
        let condition = &conditions.structures[structure];
        let is_busy = self
            .copying()
            .any(|copying| copying.writing.structure == structure);
        if is_busy || condition.is_failed || !condition.failed_data_sets.is_empty() {
            return None;
        }
        condition
            .reachable_by
            .iter()
            .find(|&member| request.member.is_none_or(|wanted| wanted == member))
    }

    fn start(
        &self,
        now: f64,
        request: usize,
        structure: usize,
        member: usize,
        found: Contents,
        costs: &Costs,
    ) -> Copying {
        let Contents {
            messages,
            bytes,
            logs_from,
            puts_from,
            traffic,
        } = found;
        let length = bytes / messages.max(f64::MIN_POSITIVE) - LogVolume::PUT as f64;
        let in_a_piece = (BACKUP_PIECE_BYTES as f64 / length.max(1.0))
            .ceil()
            .min(BACKUP_PIECE_ENTRIES as f64);
        let pieces = (messages / in_a_piece).ceil();
        let piece_bytes = bytes / pieces.max(1.0);
        let alone = (costs.request + costs.log_force(piece_bytes as u64)).as_secs_f64();
        // What was committed during one piece's force is forced before the next piece.
        let between = (1.0 - (-traffic.0 * alone).exp())
            * costs.log_force((traffic.1 * alone) as u64).as_secs_f64();
        let written_at = now + pieces * (alone + between);
        let round = self.requests[request].round;
        let held = self
            .held
            .filter(|&(held_round, held, _)| Some(held_round) == round && held == structure);
        let at = held.map_or(written_at, |(.., until)| written_at.max(until));
        Copying {
            writing: Writing {
                structure,
                member,
                bytes_a_second: bytes / (written_at - now),
                piece_bytes,
            },
            epoch: 0,
            written_at,
            messages,
            backup: UsableBackup {
                at,
                round,
                member,
                bytes,
                logs_from,
                puts_from,
            },
        }
    }
}
