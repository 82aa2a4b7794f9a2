//! The logs and the backups over time. What a recovery must read at any instant follows from them.

use crate::model::{cost::Replay, index::IndexSet};

/// Chance decides the order of a recovery's end and a backup's start that are this close.
const CLOSE_S: f64 = 1.0;

/// Running totals, from before the scene was set.
#[derive(Clone, Debug)]
pub(super) struct Totals {
    /// By member, in z/OS's bytes, backups included.
    pub logs: Vec<f64>,
    /// Puts, gets and refusals, which is what simulating them would take.
    pub calls: f64,
    pub structures: Vec<StructureTotals>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StructureTotals {
    /// The persistent messages that it holds now.
    pub held: f64,
    /// What all its messages take now.
    pub bytes: f64,
    pub persistent_puts: f64,
    /// For its queues' work and its own backups.
    pub logged: f64,
}

/// A backup that a recovery can use.
#[derive(Clone, Debug)]
pub(crate) struct UsableBackup {
    pub at: f64,
    /// When the scheduled round that it belongs to began.
    pub round: Option<f64>,
    pub member: usize,
    pub bytes: f64,
    /// Where a recovery starts to read each member's log, and the structure's persistent puts until there.
    pub logs_from: Vec<f64>,
    pub puts_from: f64,
}

pub(crate) struct History {
    /// Between them the totals change evenly. A time is repeated where they jump.
    times: Vec<f64>,
    totals: Vec<Totals>,
    /// By structure.
    backups: Vec<Vec<UsableBackup>>,
    /// By structure, then member: since when it has used the structure.
    used_since: Vec<Vec<f64>>,
}

impl Totals {
    pub(super) fn new(members: usize, structures: usize) -> Self {
        Self {
            logs: vec![0.0; members],
            calls: 0.0,
            structures: vec![StructureTotals::default(); structures],
        }
    }
}

impl History {
    pub(super) fn new(members: usize, structures: usize) -> Self {
        Self {
            times: Vec::new(),
            totals: Vec::new(),
            backups: vec![Vec::new(); structures],
            used_since: vec![vec![f64::INFINITY; members]; structures],
        }
    }

    pub(super) fn record(&mut self, at: f64, totals: &Totals) {
        self.times.push(at);
        self.totals.push(totals.clone());
    }

    pub(super) fn add_backup(&mut self, structure: usize, backup: UsableBackup) {
        self.backups[structure].push(backup);
    }

    pub(super) fn note_users(&mut self, structure: usize, users: IndexSet, at: f64) {
        for member in users.iter() {
            let since = &mut self.used_since[structure][member];
            *since = since.min(at);
        }
    }

    /// The ends of the forecast's steps.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// In order, the one taken in setting up first.
    pub fn backups(&self, structure: usize) -> &[UsableBackup] {
        &self.backups[structure]
    }

    /// What all members logged between two times.
    pub fn logged(&self, from: f64, until: f64) -> f64 {
        let all = |totals: &Totals| totals.logs.iter().sum();
        self.at(until, all) - self.at(from, all)
    }

    /// The bytes of each scheduled round of backups that became usable, in order.
    pub fn rounds(&self) -> Vec<f64> {
        let mut backups: Vec<_> = self
            .backups
            .iter()
            .flatten()
            .filter_map(|one| Some((one.round?, one.bytes)))
            .collect();
        backups.sort_by(|a, b| a.0.total_cmp(&b.0));
        backups
            .chunk_by(|a, b| a.0 == b.0)
            .map(|round| round.iter().map(|(_, bytes)| bytes).sum())
            .collect()
    }

    /// The most log that the members must keep between them, which is just before some backup becomes usable.
    pub fn most_retained(&self) -> f64 {
        let retained = |backup: &UsableBackup, until: f64| {
            self.at(until, |totals| totals.logs.iter().sum()) - backup.logs_from.iter().sum::<f64>()
        };
        let mut most = 0.0_f64;
        for backups in &self.backups {
            let ends = backups
                .iter()
                .skip(1)
                .map(|next| next.at)
                .chain([f64::INFINITY]);
            most = backups
                .iter()
                .zip(ends)
                .map(|(backup, until)| retained(backup, until))
                .fold(most, f64::max);
        }
        most
    }

    /// What a structure has itself logged since its last backup began to be written, that backup included.
    pub fn own_share(&self, structure: usize, time: f64) -> f64 {
        let logged = |totals: &Totals| totals.structures[structure].logged;
        let last = self.last_backup(structure, time);
        self.at(time, logged) - last.map_or(0.0, |backup| self.at(backup.at, logged) - backup.bytes)
    }

    pub fn bytes_in_use(&self, structure: usize, time: f64) -> f64 {
        self.at(time, |totals| totals.structures[structure].bytes)
    }

    pub fn calls(&self, from: f64, until: f64) -> f64 {
        self.at(until, |totals| totals.calls) - self.at(from, |totals| totals.calls)
    }

    /// Where a recovery would start if a backup's replay point were at `time`. One before the clock began stays put.
    pub(super) fn replay_point(&self, structure: usize, time: f64) -> (Vec<f64>, f64) {
        if time < 0.0 {
            let last = self.backups[structure].last();
            let start = (vec![0.0; self.used_since[structure].len()], 0.0);
            return last.map_or(start, |last| (last.logs_from.clone(), last.puts_from));
        }
        let members = 0..self.used_since[structure].len();
        let logs = members.map(|member| self.at(time, |totals| totals.logs[member]));
        (
            logs.collect(),
            self.at(time, |totals| totals.structures[structure].persistent_puts),
        )
    }

    /// What one pass for these structures reads at `time`. A backup that becomes usable just then is not used.
    pub fn replay(&self, structures: &[usize], time: f64) -> Replay {
        self.replay_after(structures, time, 0.0, &[])
    }

    /// The same if they fail at `time` and the pass starts after `wait`. Meanwhile the logs go on as they did in this
    /// history, except that each of the `silent` structures logs nothing for its number of seconds.
    pub fn replay_after(
        &self,
        structures: &[usize],
        time: f64,
        wait: f64,
        silent: &[(usize, f64)],
    ) -> Replay {
        let mut unlogged = 0.0;
        for &(structure, seconds) in silent {
            let logged = |totals: &Totals| totals.structures[structure].logged;
            // A round that starts before the structure is back goes on without it.
            let is_missed = |backup: &&UsableBackup| {
                backup
                    .round
                    .is_some_and(|round| round <= time + seconds + CLOSE_S)
            };
            let later = &self.backups[structure]
                [self.backups[structure].partition_point(|backup| backup.at < time)..];
            let seconds = later
                .iter()
                .take_while(is_missed)
                .map(|backup| backup.at - time)
                .fold(seconds, f64::max);
            unlogged += self.at(time + seconds.min(wait), logged) - self.at(time, logged);
        }
        let going_on = if unlogged > 0.0 {
            (1.0 - unlogged / self.logged(time, time + wait)).max(0.0)
        } else {
            1.0
        };

        let last = |structure: usize| self.last_backup(structure, time);
        let mut replay = Replay::default();
        for &structure in structures {
            let puts = self.at(time, |totals| totals.structures[structure].persistent_puts);
            replay.backup_bytes +=
                last(structure).map_or(0.0, |backup| backup.bytes).round() as u64;
            replay.puts +=
                (puts - last(structure).map_or(0.0, |backup| backup.puts_from)).round() as u64;
            replay.messages += self
                .at(time, |totals| totals.structures[structure].held)
                .round() as u64;
        }
        for member in 0..self.totals.first().map_or(0, |totals| totals.logs.len()) {
            if structures
                .iter()
                .all(|&structure| self.used_since[structure][member] > time)
            {
                continue;
            }
            let backups = || structures.iter().map(|&structure| last(structure));
            let start =
                backups().map(|backup| backup.map_or(0.0, |backup| backup.logs_from[member]));
            let copies: f64 = backups()
                .flatten()
                .filter(|backup| backup.member == member)
                .map(|one| one.bytes)
                .sum();
            let at_failure = self.at(time, |totals| totals.logs[member]);
            let since =
                (self.at(time + wait, |totals| totals.logs[member]) - at_failure) * going_on;
            let bytes = at_failure + since - start.fold(f64::INFINITY, f64::min) - copies;
            replay.log_bytes.push(bytes.round() as u64);
        }
        replay
    }

    fn last_backup(&self, structure: usize, time: f64) -> Option<&UsableBackup> {
        let backups = &self.backups[structure];
        backups[..backups.partition_point(|backup| backup.at < time)].last()
    }

    /// Before any jump at that time. Outside the history, the nearest value holds.
    fn at(&self, time: f64, value: impl Fn(&Totals) -> f64) -> f64 {
        let later = self.times.partition_point(|&at| at < time);
        let Some(after) = self.totals.get(later) else {
            return self.totals.last().map_or(0.0, value);
        };
        let Some(earlier) = later.checked_sub(1) else {
            return value(after);
        };
        let share = (time - self.times[earlier]) / (self.times[later] - self.times[earlier]);
        let before = value(&self.totals[earlier]);
        before + (value(after) - before) * share
    }
}
