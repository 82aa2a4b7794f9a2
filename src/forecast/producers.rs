//! A flow's producers: how fast they can put, and how far behind they are.

use super::{
    backlog::TRACE,
    contention::{LogLoad, Pool},
    effort::{Call, Effort},
    members::Members,
};
use crate::{
    model::{
        conditions::{Access, Conditions},
        cost::Costs,
        reason::Reason,
        space::MAX_IN_FACILITY_BYTES,
    },
    scenario::plan::{Arrivals, Flow, Plan, RETRY_EVERY},
};

pub(super) struct Producers {
    /// By the member that they began on.
    pools: Vec<Pool>,
    /// Likewise: the messages that are due and have not been put.
    behind: Vec<f64>,
    count: f64,
    arrivals: Arrivals,
    /// Messages a second, between them all.
    rate: f64,
    effort: Effort,
    /// What a refused put takes.
    refusal_seconds: f64,
    retries: bool,
}

/// What the puts of one pool came to in a step.
pub(super) struct Puts {
    pub member: usize,
    pub made: f64,
    /// Attempts, and the reason if it is not a lack of room.
    pub refused: f64,
    pub reason: Option<Reason>,
}

impl Producers {
    /// `index` is the flow's place.
    pub fn new(plan: &Plan, index: usize) -> Self {
        let flow = &plan.flows[index];
        let mut pools = vec![Pool::EMPTY; plan.group.members.len()];
        for number in 0..flow.producers as usize {
            pools[plan.home_of(number + index)].count += 1.0;
        }
        Self {
            behind: vec![0.0; pools.len()],
            pools,
            count: f64::from(flow.producers.max(1)),
            arrivals: flow.arrivals,
            rate: 0.0,
            effort: Effort::default(),
            refusal_seconds: 0.0,
            retries: false,
        }
    }

    pub fn set_load(&mut self, rate: f64, retries: bool) {
        self.rate = rate;
        self.retries = retries;
    }

    /// `data_seconds` is what the data adds to a put.
    pub fn price(
        &mut self,
        flow: &Flow,
        structure: usize,
        data_seconds: f64,
        conditions: &Conditions,
        costs: &Costs,
    ) {
        let put = Call::put(
            flow.size.mean(),
            flow.persistent,
            structure,
            flow.puts_under_syncpoint(),
            conditions,
        );
        self.effort = Effort::of(&[put], flow.batch.into(), costs);
        self.effort.seconds += data_seconds;
        self.refusal_seconds = costs.request.as_secs_f64();
    }

    /// `refusal` is how the definitions refuse every put, if they do.
    pub fn connect(
        &mut self,
        flow: &Flow,
        structure: usize,
        refusal: Option<Reason>,
        members: &Members,
        conditions: &Conditions,
    ) {
        let needs_data_set = flow
            .size
            .0
            .iter()
            .all(|&(length, _)| length > MAX_IN_FACILITY_BYTES);
        for (home, pool) in self.pools.iter_mut().enumerate() {
            members.connect(pool, home, structure, conditions);
            let is_without = needs_data_set
                && conditions.structures[structure]
                    .failed_data_sets
                    .contains(pool.member);
            if let Some(reason) = refusal.or(is_without.then_some(Reason::DataSetNotAvailable))
                && pool.access == Access::Open
            {
                pool.access = Access::Refused(reason);
            }
        }
    }

    pub fn effort(&self) -> Effort {
        self.effort
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().filter(|pool| pool.working() > 0.0)
    }

    pub fn behind(&self) -> f64 {
        self.behind.iter().sum()
    }

    /// How many of the flow's messages a producer that began on `home` must go back, to reach its first unput one.
    pub fn lag_of(&self, home: usize) -> f64 {
        self.behind[home] * self.count / self.pools[home].count.max(1.0)
    }

    pub fn longest_lag(&self) -> f64 {
        (0..self.pools.len())
            .map(|home| self.lag_of(home))
            .fold(0.0, f64::max)
    }

    pub fn add_behind(&mut self, home: usize, messages: f64) {
        self.behind[home] += messages;
    }

    pub fn clear_behind(&mut self) {
        self.behind.fill(0.0);
    }

    /// The share of their time that the busiest need, to put what is due.
    pub fn load(&self) -> f64 {
        self.pools()
            .map(|pool| self.rate / self.count * pool.seconds)
            .fold(0.0, f64::max)
    }

    /// The share of their time that the slowest spend at the log.
    pub fn share_at_log(&self) -> f64 {
        self.pools()
            .map(|pool| 1.0 - self.effort.seconds / pool.seconds)
            .fold(0.0, f64::max)
    }

    /// The puts that they would try in `seconds`.
    pub fn offered(&self, seconds: f64) -> f64 {
        (0..self.pools.len())
            .map(|home| self.offered_by(home, seconds))
            .sum()
    }

    /// How long until a pool that is behind has caught up, if `admitted` is the share of its puts that succeed.
    pub fn time_to_catch_up(&self, admitted: f64) -> f64 {
        let mut soonest = f64::INFINITY;
        for (pool, behind) in self
            .pools
            .iter()
            .zip(&self.behind)
            .filter(|(_, behind)| **behind > TRACE)
        {
            let cleared = pool.working() / pool.seconds * if self.retries { admitted } else { 1.0 };
            let gain = cleared - self.rate * pool.count / self.count;
            if gain > 0.0 {
                soonest = soonest.min(behind / gain);
            }
        }
        soonest
    }

    /// Moves their rates by `weight` towards those of a step.
    pub fn approach(&mut self, seconds: f64, admitted: f64, weight: f64) {
        for home in 0..self.pools.len() {
            let rate = self.offered_by(home, seconds) * admitted / seconds;
            self.pools[home].rate += (rate - self.pools[home].rate) * weight;
        }
    }

    /// Says by what share their times moved, at most.
    pub fn retime(&mut self, logs: &[LogLoad], costs: &Costs) -> f64 {
        let mut moved = 0.0_f64;
        for pool in self.pools.iter_mut().filter(|pool| pool.count > 0.0) {
            moved = moved.max(pool.retime(self.effort, false, &logs[pool.member], costs));
        }
        moved
    }

    /// Lets `seconds` pass, and shows `visit` what each pool did.
    pub fn put(&mut self, seconds: f64, admitted: f64, mut visit: impl FnMut(Puts)) {
        for home in 0..self.pools.len() {
            let pool = self.pools[home];
            let before = self.behind[home];
            let waiting = before + self.rate * pool.count / self.count * seconds;
            if waiting == 0.0 {
                continue;
            }
            let offered = self.offered_by(home, seconds);
            let made = offered * admitted;
            let (reason, mut refused) = match pool.access {
                Access::Open => (None, offered - made),
                Access::Paused => (None, 0.0),
                Access::Refused(reason) => (
                    Some(reason),
                    waiting.min(pool.count * seconds / self.refusal_seconds),
                ),
            };
            let after = waiting - made - if self.retries { 0.0 } else { refused };
            if self.retries && refused > 0.0 {
                let attempts = seconds / (RETRY_EVERY.as_secs_f64() + self.refusal_seconds);
                refused = attempts * self.held_up(pool.count, before, after);
            }
            self.behind[home] = if after > TRACE { after } else { 0.0 };
            visit(Puts {
                member: pool.member,
                made,
                refused,
                reason,
            });
        }
    }

    fn offered_by(&self, home: usize, seconds: f64) -> f64 {
        let pool = &self.pools[home];
        let waiting = self.behind[home] + self.rate * pool.count / self.count * seconds;
        waiting.min(pool.working() / pool.seconds * seconds)
    }

    /// How many of `count` producers have a message to try again, on average while they go from one lag to another.
    fn held_up(&self, count: f64, before: f64, after: f64) -> f64 {
        let low = before.min(after) / count;
        let high = (before.max(after) / count).max(low + 1e-6);
        let idle = match self.arrivals {
            Arrivals::Poisson => (-low).exp() - (-high).exp(),
            Arrivals::Steady => {
                ((1.0 - low).max(0.0).powi(2) - (1.0 - high).max(0.0).powi(2)) / 2.0
            }
        };
        count * (1.0 - idle / (high - low))
    }
}
