//! What one message asks of an application, at the engine's prices.

use std::ops::AddAssign;

use crate::model::{
    conditions::Conditions,
    cost::{Costs, LogVolume},
};

/// A put or a get.
#[derive(Clone, Copy)]
pub(super) struct Call {
    structure: usize,
    is_duplexed: bool,
    is_admin_duplexed: bool,
    is_put: bool,
    in_syncpoint: bool,
    /// What it logs, if the message is persistent.
    log_bytes: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effort {
    /// Outside the log.
    pub seconds: f64,
    pub forces: f64,
    pub log_bytes: f64,
    /// Commit calls, whether or not they log.
    pub commits: f64,
    /// Those, and the calls outside syncpoint that log.
    pub units: f64,
}

impl Call {
    pub fn put(
        mean_length: f64,
        persistent: bool,
        structure: usize,
        in_syncpoint: bool,
        conditions: &Conditions,
    ) -> Self {
        let log_bytes = persistent.then_some(mean_length + LogVolume::PUT as f64);
        Self {
            is_put: true,
            log_bytes,
            ..Self::get(persistent, structure, in_syncpoint, conditions)
        }
    }

    pub fn get(
        persistent: bool,
        structure: usize,
        in_syncpoint: bool,
        conditions: &Conditions,
    ) -> Self {
        Self {
            structure,
            is_duplexed: conditions.structures[structure].is_duplexed,
            is_admin_duplexed: conditions.is_admin_duplexed,
            is_put: false,
            in_syncpoint,
            log_bytes: persistent.then_some(LogVolume::REMOVAL as f64),
        }
    }

    /// Whether a commit changes both entries with one request.
    fn shares_request_with(&self, other: &Self) -> bool {
        self.structure == other.structure && self.is_put == other.is_put
    }
}

impl Effort {
    /// The calls for one message, with its share of a commit that covers `batch` messages.
    pub fn of(calls: &[Call], batch: f64, costs: &Costs) -> Self {
        let mut effort = Self::default();
        for call in calls {
            effort.seconds += costs.update(call.is_duplexed).as_secs_f64();
            effort.log_bytes += call.log_bytes.unwrap_or(0.0);
            if call.log_bytes.is_some() && !call.in_syncpoint {
                effort += Self::of_commit([call].into_iter(), 1.0, costs);
            }
        }
        if calls.iter().any(|call| call.in_syncpoint) {
            effort += Self::of_commit(calls.iter().filter(|call| call.in_syncpoint), batch, costs);
            effort.commits = 1.0 / batch;
        }
        effort
    }

    /// One message's share of the commit of a unit that has these calls `batch` times.
    fn of_commit<'a>(
        unit: impl Iterator<Item = &'a Call> + Clone,
        batch: f64,
        costs: &Costs,
    ) -> Self {
        let mut whole = Self {
            units: 1.0,
            ..Self::default()
        };
        let is_admin_duplexed = unit.clone().any(|call| call.is_admin_duplexed);
        whole.seconds += costs.update(is_admin_duplexed).as_secs_f64();
        for (place, call) in unit.clone().enumerate() {
            let mut further_entries = batch;
            if !unit
                .clone()
                .take(place)
                .any(|earlier| earlier.shares_request_with(call))
            {
                whole.seconds += costs.update(call.is_duplexed).as_secs_f64();
                further_entries -= 1.0;
            }
            whole.seconds += further_entries * costs.scanned_entry.as_secs_f64();
        }
        if unit.clone().any(|call| call.log_bytes.is_some()) {
            whole.seconds += costs.logged_commit.as_secs_f64();
            whole.forces = 1.0;
            whole.log_bytes = LogVolume::SYNCPOINT as f64;
        }
        whole.times(1.0 / batch)
    }

    pub fn pause(seconds: f64) -> Self {
        Self {
            seconds,
            ..Self::default()
        }
    }

    pub fn times(self, count: f64) -> Self {
        Self {
            seconds: self.seconds * count,
            forces: self.forces * count,
            log_bytes: self.log_bytes * count,
            commits: self.commits * count,
            units: self.units * count,
        }
    }

    pub fn bytes_a_force(self) -> f64 {
        self.log_bytes / self.forces
    }

    /// How much of a force is done before the commit, since the log writes a long unit while it is being put.
    pub fn written_ahead(self, costs: &Costs) -> f64 {
        let bytes = self.bytes_a_force();
        let threshold = costs.log_limits.threshold_bytes;
        if bytes <= threshold as f64 {
            return 0.0;
        }
        let while_putting = self.seconds / self.forces * (1.0 - threshold as f64 / bytes);
        let all_but_the_end = costs
            .log_force(bytes as u64)
            .saturating_sub(costs.log_force(threshold / 2));
        while_putting.min(all_but_the_end.as_secs_f64())
    }
}

impl AddAssign for Effort {
    fn add_assign(&mut self, more: Self) {
        self.seconds += more.seconds;
        self.forces += more.forces;
        self.log_bytes += more.log_bytes;
        self.commits += more.commits;
        self.units += more.units;
    }
}
