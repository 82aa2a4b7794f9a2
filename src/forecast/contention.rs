//! How long applications take when the commits on a member share its log.

use super::effort::Effort;
use crate::model::{conditions::Access, cost::Costs, units::GIB};

/// Keeps work that costs nothing from dividing by zero.
const LEAST_SECONDS: f64 = 1e-9;
/// After this many forces, their lengths have varied enough to hide where in one a server returns.
const FORCES_IN_STEP: f64 = 3.0;
/// Fewer forces a second than this are no company.
const LEAST_FORCES: f64 = 1e-3;

/// Like applications that began on one member.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pool {
    pub count: f64,
    /// The member that they are on now.
    pub member: usize,
    pub access: Access,
    /// Messages a second, between them.
    pub rate: f64,
    /// For a message, with its forces and the waits for them.
    pub seconds: f64,
}

/// The forces on one member's log.
#[derive(Clone, Copy, Default)]
pub(super) struct LogLoad {
    /// Of others' commits, in a force.
    shared_bytes: f64,
    /// Sums over the commits of a second: of 1, of the force's time, and of its square.
    moments: [f64; 3],
    bytes_a_second: f64,
    /// The force of a backup's piece, while one is being written. The next follows as soon as the log is free.
    piece_seconds: f64,
}

impl Pool {
    pub const EMPTY: Self = Self {
        count: 0.0,
        member: 0,
        access: Access::Open,
        rate: 0.0,
        seconds: LEAST_SECONDS,
    };

    /// How many of them can work.
    pub fn working(&self) -> f64 {
        if self.access == Access::Open {
            self.count
        } else {
            0.0
        }
    }

    /// Works out `seconds`, and says by what share that moved. `is_regular` is for a fixed time between commits.
    pub fn retime(
        &mut self,
        effort: Effort,
        is_regular: bool,
        log: &LogLoad,
        costs: &Costs,
    ) -> f64 {
        let mut seconds = effort.seconds;
        if effort.forces > 0.0 {
            let force = log.force(effort.bytes_a_force(), costs);
            let wait = self
                .wait(effort, force, is_regular, log)
                .max(log.wait_for_backup(effort, force));
            seconds += effort.forces * (force + wait - effort.written_ahead(costs));
        }
        let before = std::mem::replace(&mut self.seconds, seconds.max(LEAST_SECONDS));
        (self.seconds / before - 1.0).abs()
    }

    /// The mean wait for the force that is under way when a commit comes.
    fn wait(&self, effort: Effort, force: f64, is_regular: bool, log: &LogLoad) -> f64 {
        let away = effort.seconds / effort.forces;
        let own = self.rate * effort.forces / self.count;
        let others = log.moments[0] - own;
        let busy = log.moments[1] - own * force;
        let squares = log.moments[2] - own * force * force;
        if others < LEAST_FORCES || busy <= 0.0 || squares <= 0.0 {
            return 0.0;
        }
        let mean = busy / others;
        // It is likelier to meet a long force than a short one.
        let met = squares / busy;
        let by_chance = busy.min(1.0) * away.min(met) * (1.0 - away.min(met) / (2.0 * met));
        // A commit that came during its own force is forced next, so it returns at a known point of that.
        let in_step = match away / mean {
            ..1.0 => (others * self.seconds / effort.forces).min(1.0),
            ..FORCES_IN_STEP if is_regular => (busy - 1.0).clamp(0.0, 1.0),
            _ => return by_chance,
        };
        in_step * (mean - away % mean) + (1.0 - in_step) * by_chance
    }
}

impl LogLoad {
    /// With no forces yet, each taking as long as it does under this load.
    pub fn emptied(&self) -> Self {
        Self {
            shared_bytes: self.shared_bytes,
            ..Self::default()
        }
    }

    pub fn add(&mut self, forces_a_second: f64, bytes_a_force: f64, costs: &Costs) {
        let force = self.force(bytes_a_force, costs);
        self.moments[0] += forces_a_second;
        self.moments[1] += forces_a_second * force;
        self.moments[2] += forces_a_second * force * force;
        self.bytes_a_second += forces_a_second * bytes_a_force;
    }

    pub fn add_backup(&mut self, piece_bytes: f64, costs: &Costs) {
        self.piece_seconds += costs.log_force(piece_bytes as u64).as_secs_f64();
    }

    /// Its forces and its bytes a second, apart from backups.
    pub fn traffic(&self) -> (f64, f64) {
        (self.moments[0], self.bytes_a_second)
    }

    /// Call it when all are added. Once the log is always busy, a force takes all that came during the one before.
    pub fn share_forces(&mut self) {
        let [forces, busy, _] = self.moments;
        self.shared_bytes = match forces > 0.0 {
            true => (self.bytes_a_second * (busy - 1.0) / forces).clamp(0.0, GIB as f64),
            false => 0.0,
        };
    }

    /// The commits that come during one piece are forced together before the next.
    fn wait_for_backup(&self, effort: Effort, force: f64) -> f64 {
        let away = effort.seconds / effort.forces;
        let piece = self.piece_seconds;
        if away < piece {
            piece - away
        } else {
            piece * piece / (piece + force).max(LEAST_SECONDS) / 2.0
        }
    }

    fn force(&self, bytes: f64, costs: &Costs) -> f64 {
        costs
            .log_force((bytes + self.shared_bytes) as u64)
            .as_secs_f64()
    }
}
