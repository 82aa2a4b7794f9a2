//! What one message asks of an application, at the engine's prices.

use std::ops::AddAssign;

use crate::model::cost::{Costs, LogVolume};

/// A put or a get.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub is_duplexed: bool,
    pub in_syncpoint: bool,
    /// What it logs, if the message is persistent.
    pub log_bytes: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effort {
    /// Outside the log.
    pub seconds: f64,
    pub forces: f64,
    pub log_bytes: f64,
    /// Commit calls, whether or not they log.
    pub commits: f64,
}

impl Call {
    pub fn put(mean_length: f64, persistent: bool, is_duplexed: bool, in_syncpoint: bool) -> Self {
        Self { is_duplexed, in_syncpoint, log_bytes: persistent.then_some(mean_length + LogVolume::PUT as f64) }
    }

    pub fn get(persistent: bool, is_duplexed: bool, in_syncpoint: bool) -> Self {
        Self { is_duplexed, in_syncpoint, log_bytes: persistent.then_some(LogVolume::REMOVAL as f64) }
    }
}

impl Effort {
    /// The calls for one message, with its share of a commit that covers `batch` messages.
    pub fn of(calls: &[Call], batch: f64, costs: &Costs) -> Self {
        let mut effort = Self::default();
        for call in calls {
            effort.seconds += costs.update(call.is_duplexed).as_secs_f64();
            effort.log_bytes += call.log_bytes.unwrap_or(0.0);
            effort.forces += f64::from(call.log_bytes.is_some() && !call.in_syncpoint);
        }
        let unit = || calls.iter().filter(|call| call.in_syncpoint);
        if unit().next().is_some() {
            let is_duplexed = unit().any(|call| call.is_duplexed);
            let logs = unit().any(|call| call.log_bytes.is_some());
            let fixed = costs.syncpoint(0, is_duplexed, logs).as_secs_f64();
            let whole = costs.syncpoint(unit().count(), is_duplexed, logs).as_secs_f64();
            effort.seconds += whole - fixed + fixed / batch;
            effort.forces += f64::from(logs) / batch;
            effort.commits = 1.0 / batch;
        }
        effort.log_bytes += effort.forces * LogVolume::SYNCPOINT as f64;
        effort
    }

    pub fn pause(seconds: f64) -> Self {
        Self { seconds, ..Self::default() }
    }

    pub fn times(self, count: f64) -> Self {
        Self {
            seconds: self.seconds * count,
            forces: self.forces * count,
            log_bytes: self.log_bytes * count,
            commits: self.commits * count,
        }
    }

    pub fn bytes_a_force(self) -> f64 {
        self.log_bytes / self.forces
    }
}

impl AddAssign for Effort {
    fn add_assign(&mut self, more: Self) {
        self.seconds += more.seconds;
        self.forces += more.forces;
        self.log_bytes += more.log_bytes;
        self.commits += more.commits;
    }
}
