//! What serving a class of message takes, and what comes of it.

use super::{
    backlog::Amount,
    classes::{Class, Stage},
    contention::{LogLoad, Pool},
    effort::{Call, Effort},
    given::Inputs,
};
use crate::{
    model::cost::Costs,
    scenario::plan::{self, Arrivals, RETRY_EVERY, WhenRejected},
};

/// With no limit on deliveries, a message that always fails takes this many.
const ENDLESS_DELIVERIES: f64 = 1e9;
/// Servers any busier than this are taken to fill their batches no further.
const BUSIEST: f64 = 0.97;

/// What becomes of the mean message.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub deliveries: f64,
    pub succeeds: f64,
    /// The shares that leave for [`Class::failed`].
    pub fails: [f64; 2],
}

#[derive(Clone, Default)]
pub(super) struct Service {
    /// All its queue's servers, while they work on this class.
    pools: Vec<Pool>,
    outcome: Outcome,
    /// The get and any put of a delivery that succeeds.
    calls: Vec<Call>,
    /// The share of messages after which a server finds the queue empty.
    goes_idle: f64,
    /// All else that the mean message takes.
    beside: Effort,
    batch: f64,
    /// How many messages a commit of the producers brings.
    burst: f64,
    /// With full batches, as while the servers are behind.
    busy: Effort,
    /// With the batches that they make now.
    current: Effort,
    /// A server's mean time for a message while it is behind, without what offloading adds to the get.
    seconds: f64,
    /// The same if nothing else used its log.
    alone: f64,
    is_regular: bool,
    is_random: bool,
    /// A refused put of `next` is dropped, and does not hold up the queue.
    drops: bool,
}

impl Service {
    pub fn set_servers(&mut self, servers: &[Pool]) {
        self.pools.resize(servers.len(), Pool::EMPTY);
        for (own, pool) in self.pools.iter_mut().zip(servers) {
            // Servers that have just begun have no time of their own yet, and none is faster than on an idle log.
            let seconds = own.seconds.max(self.alone);
            *own = Pool {
                rate: own.rate.min(pool.count / seconds),
                seconds,
                ..*pool
            };
        }
        self.seconds = self.seconds.max(self.alone);
    }

    /// `fails` is the share of its flow's attempts that fail now. `each` is what a message of each class now takes.
    pub fn price(
        &mut self,
        class: &Class,
        fails: f64,
        is_watched: bool,
        inputs: Inputs,
        each: &[Amount],
    ) {
        let Inputs {
            plan,
            classes,
            conditions,
            costs,
            ..
        } = inputs;
        let flow = &plan.flows[class.key.flow];
        let put_of = |target: usize, in_syncpoint: bool| {
            let target = &classes.all()[target];
            let flow = &plan.flows[target.key.flow];
            let length = flow.size.mean() + f64::from(target.extra_bytes);
            Call::put(
                length,
                flow.persistent,
                target.structure,
                in_syncpoint || flow.puts_under_syncpoint(),
                conditions,
            )
        };
        let is_moved = !class.key.stage.is_served();
        let in_syncpoint = is_moved || flow.syncpoint.unwrap_or(flow.persistent || is_watched);
        let get = Call::get(flow.persistent, class.structure, in_syncpoint, conditions);
        self.outcome = outcome(class, if is_moved { 0.0 } else { fails }, flow.poison);
        self.calls = [get]
            .into_iter()
            .chain(class.next.map(|next| put_of(next, in_syncpoint)))
            .collect();
        self.batch = if is_moved { 1.0 } else { flow.batch.into() };
        self.burst = if flow.puts_under_syncpoint() && class.key.head == class.key.flow {
            self.batch
        } else {
            1.0
        };
        self.is_regular = matches!(flow.service, plan::Service::Fixed(_));
        self.is_random = !self.is_regular || flow.arrivals == Arrivals::Poisson || fails > 0.0;
        self.drops = !in_syncpoint
            && flow
                .next
                .is_some_and(|next| plan.flows[next].when_rejected == WhenRejected::Drop);

        let Outcome {
            deliveries,
            succeeds,
            fails,
        } = self.outcome;
        let service = if is_moved {
            0.0
        } else {
            flow.service.mean().as_secs_f64()
        };
        let next_data = class.next.map_or(0.0, |next| each[next].data_seconds);
        self.beside = Effort::pause(deliveries * service + succeeds * next_data);
        let mut backed_out = deliveries - succeeds;
        for (target, share) in class
            .failed
            .into_iter()
            .zip(fails)
            .filter(|_| class.deliveries.is_some())
        {
            let Some(target) = target else { continue };
            let mut moving = Effort::of(&[get, put_of(target, true)], 1.0, costs);
            moving.seconds += costs.request.as_secs_f64() + each[target].data_seconds;
            // The broker commits a move, and the server does not.
            moving.commits = 0.0;
            self.beside += moving.times(share);
            backed_out -= share;
        }
        let pause = if class.deliveries.is_some() {
            0.0
        } else {
            RETRY_EVERY.as_secs_f64()
        };
        self.beside += Effort::pause(Effort::of(&[get], 1.0, costs).seconds + pause)
            .times(backed_out.max(0.0));
        self.busy = self.effort(self.batch, costs);
        self.current = self.busy;
        self.alone = self.busy.seconds;
        if self.busy.forces > 0.0 {
            let force = costs
                .log_force(self.busy.bytes_a_force() as u64)
                .as_secs_f64();
            self.alone += self.busy.forces * (force - self.busy.written_ahead(costs));
        }
        if is_moved {
            // The broker opens both queues for each message, and moves one at a time.
            let force =
                costs.log_force(self.busy.log_bytes as u64).as_secs_f64() * self.busy.forces;
            self.seconds = self.busy.seconds + force + 2.0 * costs.request.as_secs_f64();
        }
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    pub fn current(&self) -> Effort {
        self.current
    }

    pub fn goes_idle(&self) -> f64 {
        self.goes_idle
    }

    pub fn drops(&self) -> bool {
        self.drops
    }

    /// Whether chance bears on when its messages come or on how long they take.
    pub fn is_random(&self) -> bool {
        self.is_random
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().filter(|pool| pool.working() > 0.0)
    }

    /// Each member that its servers are on, with the share of the messages that they take.
    pub fn shares(&self) -> impl Iterator<Item = (usize, f64)> {
        let capacity = self.capacity();
        self.pools()
            .map(move |pool| (pool.member, pool.count / pool.seconds / capacity))
    }

    /// The share of its servers' time that they spend at the log.
    pub fn share_at_log(&self) -> f64 {
        (1.0 - self.busy.seconds / self.seconds).max(0.0)
    }

    /// Works out how full the batches are, when the queue's arrivals keep its servers this busy.
    pub fn fill_batches(&mut self, load: f64, is_behind: bool, costs: &Costs) {
        let servers: f64 = self.pools().map(|pool| pool.count).sum();
        let finds_more = if self.is_random {
            chance_of_waiting(load.min(BUSIEST), servers)
        } else {
            0.0
        };
        self.goes_idle = if is_behind {
            0.0
        } else {
            (1.0 - finds_more) / (self.burst / servers).max(1.0)
        };
        if self.batch == 1.0 {
            return;
        }
        let unbatched = self.effort(1.0, costs);
        let force = costs.log_force(unbatched.log_bytes as u64).as_secs_f64();
        let at_log = self.seconds - self.busy.seconds;
        let load = load * (unbatched.seconds + at_log.max(unbatched.forces * force)) / self.seconds;
        // A batch ends when its server finds the queue empty.
        let goes_on = if self.is_random || load >= 1.0 {
            chance_of_waiting(load.min(BUSIEST), servers)
        } else {
            0.0
        };
        let mean = (self.burst / servers).max(1.0) / (1.0 - goes_on);
        self.current = self.effort(
            if is_behind {
                self.batch
            } else {
                mean.min(self.batch)
            },
            costs,
        );
    }

    /// Moves its servers' rates by `weight` towards serving `rate` messages a second between them.
    pub fn approach(&mut self, rate: f64, weight: f64) {
        let capacity = self.capacity();
        for pool in self.pools.iter_mut().filter(|pool| pool.working() > 0.0) {
            pool.rate += (rate * pool.count / pool.seconds / capacity - pool.rate) * weight;
        }
    }

    /// `data_seconds` is what the data adds to a get now. Says by what share its servers' times moved, at most.
    pub fn retime(&mut self, data_seconds: f64, logs: &[LogLoad], costs: &Costs) -> f64 {
        let mut effort = self.busy;
        effort.seconds += data_seconds;
        let mut moved = 0.0_f64;
        let mut servers = 0.0;
        for pool in self.pools.iter_mut().filter(|pool| pool.working() > 0.0) {
            moved = moved.max(pool.retime(effort, self.is_regular, &logs[pool.member], costs));
            servers += pool.count;
        }
        if servers > 0.0 {
            self.seconds = servers / self.capacity() - data_seconds;
        }
        moved
    }

    /// Messages a second, if all the servers worked on this class.
    fn capacity(&self) -> f64 {
        self.pools().map(|pool| pool.count / pool.seconds).sum()
    }

    fn effort(&self, batch: f64, costs: &Costs) -> Effort {
        let mut effort = Effort::of(&self.calls, batch, costs).times(self.outcome.succeeds);
        effort += self.beside;
        effort
    }
}

/// The chance that a random arrival finds all the servers busy: Sakasegawa's approximation to Erlang's formula.
pub(super) fn chance_of_waiting(load: f64, servers: f64) -> f64 {
    load.powf((2.0 * (servers + 1.0)).sqrt() - 1.0)
}

fn outcome(class: &Class, fails: f64, poison: f64) -> Outcome {
    let poison = match class.key.stage {
        Stage::Fresh => poison,
        Stage::Returned { is_poison, .. } => is_poison.into(),
        _ => 0.0,
    };
    let (deliveries, all_fail) = match class.deliveries.map(f64::from) {
        None => ((1.0 / (1.0 - fails)).min(ENDLESS_DELIVERIES), 0.0),
        Some(most) if fails == 1.0 => (most, 1.0),
        Some(most) => ((1.0 - fails.powf(most)) / (1.0 - fails), fails.powf(most)),
    };
    Outcome {
        deliveries: (1.0 - poison) * deliveries + poison * f64::from(class.deliveries.unwrap_or(1)),
        succeeds: (1.0 - poison) * (1.0 - all_fail),
        fails: [(1.0 - poison) * all_fail, poison],
    }
}
