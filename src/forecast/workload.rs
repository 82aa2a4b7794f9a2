//! The applications as they are now: how many there are, where they are, and how fast they can work.

use super::{
    backlog::Amount,
    backups::Writing,
    classes::{Classes, Stage},
    contention::{LogLoad, Pool},
    given::Inputs,
    members::Members,
    producers::Producers,
    service::Service,
    space::{Occupancy, amount_of},
    step::Step,
};
use crate::{
    model::{cost::Costs, index::IndexSet},
    scenario::plan::{Plan, RETRY_EVERY, WhenRejected, other_log_interval},
};

/// Below this load, a change in the time that a message takes changes no rate.
pub(super) const NEARLY_FLAT_OUT: f64 = 0.6;
const CALLS_IN_AN_OPEN: f64 = 0.5;

pub(super) struct Workload {
    members: Members,
    /// By flow.
    producers: Vec<Producers>,
    /// By class.
    services: Vec<Service>,
    /// By class: what a message that is put now takes.
    each: Vec<Amount>,
    /// By structure: the longest message that its offload rules now keep.
    longest_kept: Vec<u32>,
    /// By queue: the servers that are running, and those of them that can work.
    running: Vec<f64>,
    working: Vec<f64>,
    /// By queue: whether its gets go through the broker, and so are under syncpoint.
    is_watched: Vec<bool>,
    /// By structure: the members that have a queue on it open.
    users: Vec<IndexSet>,
    /// By member.
    other_log: Vec<f64>,
    logs: Vec<LogLoad>,
}

impl Workload {
    pub fn new(plan: &Plan, classes: &Classes) -> Self {
        let members = plan.group.members.len();
        let is_watched = classes.queues().iter().map(|queue| {
            plan.layout.queues[&queue.name].retry.is_some()
                || queue.flows.iter().any(|&flow| plan.may_fail(flow))
        });
        Self {
            members: Members::at_home(members),
            producers: (0..plan.flows.len())
                .map(|flow| Producers::new(plan, flow))
                .collect(),
            services: vec![Service::default(); classes.all().len()],
            each: vec![Amount::default(); classes.all().len()],
            longest_kept: Vec::new(),
            running: vec![0.0; classes.queues().len()],
            working: vec![0.0; classes.queues().len()],
            is_watched: is_watched.collect(),
            users: vec![IndexSet::default(); plan.layout.structures.len()],
            other_log: vec![0.0; members],
            logs: vec![LogLoad::default(); members],
        }
    }

    pub fn producers(&self, flow: usize) -> &Producers {
        &self.producers[flow]
    }

    pub fn producers_mut(&mut self, flow: usize) -> &mut Producers {
        &mut self.producers[flow]
    }

    pub fn service(&self, class: usize) -> &Service {
        &self.services[class]
    }

    pub fn each(&self, class: usize) -> Amount {
        self.each[class]
    }

    pub fn longest_kept(&self, structure: usize) -> u32 {
        self.longest_kept[structure]
    }

    /// What the engine would do in a second beside putting and getting, as a number of calls: servers that try to
    /// open their queues, and other work's forces.
    pub fn idle_calls(&self) -> f64 {
        let shut_out = self.running.iter().sum::<f64>() - self.working.iter().sum::<f64>();
        let forces = self
            .other_log
            .iter()
            .filter(|&&rate| rate > 0.0)
            .map(|&rate| 1.0 / other_log_interval(rate));
        CALLS_IN_AN_OPEN * shut_out / RETRY_EVERY.as_secs_f64() + forces.sum::<f64>()
    }

    pub fn working_servers(&self, queue: usize) -> f64 {
        self.working[queue]
    }

    pub fn users(&self, structure: usize) -> IndexSet {
        self.users[structure]
    }

    pub fn other_log(&self) -> &[f64] {
        &self.other_log
    }

    /// The forces and the bytes a second that a member's log has, apart from backups.
    pub fn log_traffic(&self, member: usize) -> (f64, f64) {
        self.logs[member].traffic()
    }

    /// Whether an offload rule has come into force or gone out of it since the last update.
    pub fn is_outdated_by(&self, structures: &[Occupancy]) -> bool {
        !structures
            .iter()
            .map(Occupancy::longest_kept)
            .eq(self.longest_kept.iter().copied())
    }

    pub fn move_applications(&mut self, inputs: Inputs) {
        self.members
            .follow(inputs.conditions, inputs.plan.run.backup_member);
    }

    /// `in_engine` is by component. The engine's own producers put the messages of those.
    pub fn update(
        &mut self,
        now: f64,
        inputs: Inputs,
        structures: &[Occupancy],
        in_engine: &[bool],
    ) {
        let Inputs {
            plan,
            classes,
            timetables,
            conditions,
            costs,
        } = inputs;
        if self.is_outdated_by(structures) {
            self.longest_kept = structures.iter().map(Occupancy::longest_kept).collect();
            for (each, class) in self.each.iter_mut().zip(classes.all()) {
                let mixture = plan.flows[class.key.flow].size.0.iter();
                let mixture = mixture.map(|&(length, share)| (length + class.extra_bytes, share));
                let definition = structures[class.structure].definition();
                *each = amount_of(
                    mixture,
                    self.longest_kept[class.structure],
                    definition,
                    costs,
                );
            }
        }
        for (member, rate) in self.other_log.iter_mut().enumerate() {
            *rate = if conditions.active.contains(member) {
                timetables.other_log(member, now)
            } else {
                0.0
            };
        }
        self.users.fill(IndexSet::default());
        for (index, flow) in plan.flows.iter().enumerate() {
            let class = &classes.all()[index];
            let rate = timetables.rate(index, now);
            let retries =
                flow.when_rejected == WhenRejected::Retry && now < plan.run.duration.as_secs_f64();
            let producers = &mut self.producers[index];
            producers.set_load(
                if in_engine[classes.component_of(index)] {
                    0.0
                } else {
                    rate
                },
                retries,
            );
            producers.price(
                flow,
                class.structure,
                self.each[index].data_seconds,
                conditions,
                costs,
            );
            producers.connect(
                flow,
                class.structure,
                class.refusal,
                &self.members,
                conditions,
            );
            for pool in producers.pools().filter(|_| rate > 0.0) {
                self.users[class.structure].insert(pool.member);
            }
        }
        for queue in 0..classes.queues().len() {
            self.update_servers(queue, now, inputs);
        }
        if self.members.any_has_moved() {
            // Applications that have lost their member spread over all the others.
            for users in self.users.iter_mut().filter(|users| !users.is_empty()) {
                *users = users
                    .iter()
                    .chain(
                        conditions
                            .linked
                            .iter()
                            .filter(|&member| plan.works(member)),
                    )
                    .collect();
            }
        }
    }

    fn update_servers(&mut self, index: usize, now: f64, inputs: Inputs) {
        let Inputs {
            plan,
            classes,
            timetables,
            conditions,
            ..
        } = inputs;
        let queue = &classes.queues()[index];
        let mut pools = vec![Pool::EMPTY; plan.group.members.len()];
        let servers = queue
            .flows
            .iter()
            .flat_map(|&flow| flow..flow + timetables.servers(flow, now) as usize);
        for application in servers.take(queue.most_servers as usize) {
            pools[plan.home_of(application)].count += 1.0;
        }
        for (home, pool) in pools.iter_mut().enumerate() {
            self.members
                .connect(pool, home, queue.structure, conditions);
        }
        self.running[index] = pools.iter().map(|pool| pool.count).sum();
        self.working[index] = pools.iter().map(Pool::working).sum();

        for &place in &queue.classes {
            let class = &classes.all()[place];
            if matches!(class.key.stage, Stage::Poisoned | Stage::Stuck) {
                continue;
            }
            let service = &mut self.services[place];
            service.price(
                class,
                timetables.failures(class.key.flow, now),
                self.is_watched[index],
                inputs,
                &self.each,
            );
            if class.key.stage.is_served() {
                service.set_servers(&pools);
            }
            for pool in service.pools() {
                for used in class.targets().chain([place]) {
                    self.users[classes.all()[used].structure].insert(pool.member);
                }
            }
        }
    }

    /// Works out everyone's times for the rates of `step`, going by `weight` of the way there. Says by what share the
    /// times of those who are working flat out moved, at most.
    pub fn retime(
        &mut self,
        step: &Step,
        weight: f64,
        backups: &[Writing],
        classes: &Classes,
        costs: &Costs,
    ) -> f64 {
        for (flow, producers) in self.producers.iter_mut().enumerate() {
            producers.approach(step.seconds(), step.class(flow).admitted, weight);
        }
        for (place, class) in classes.all().iter().enumerate() {
            let queue = step.queue(class.queue);
            self.services[place].fill_batches(queue.load, queue.is_behind, costs);
            self.services[place].approach(step.class(place).served / step.seconds(), weight);
        }
        let mut logs: Vec<_> = self.logs.iter().map(LogLoad::emptied).collect();
        self.visit_forces(|member, forces, bytes| logs[member].add(forces, bytes, costs));
        for backup in backups {
            logs[backup.member].add_backup(backup.piece_bytes, costs);
        }
        for log in &mut logs {
            log.share_forces();
        }
        self.logs = logs;

        let mut moved = 0.0_f64;
        for producers in &mut self.producers {
            let change = producers.retime(&self.logs, costs);
            if producers.behind() > 0.0 || producers.load() > NEARLY_FLAT_OUT {
                moved = moved.max(change);
            }
        }
        for (place, class) in classes.all().iter().enumerate() {
            let left = step.class(place).left;
            let data_seconds = if left.messages > 0.0 {
                left.data_seconds / left.messages
            } else {
                0.0
            };
            let change = self.services[place].retime(data_seconds, &self.logs, costs);
            let queue = step.queue(class.queue);
            if queue.is_behind || queue.load > NEARLY_FLAT_OUT {
                moved = moved.max(change);
            }
        }
        moved
    }

    /// Shows `visit` each source of forces: its member, its forces a second, and the bytes of one.
    fn visit_forces(&self, mut visit: impl FnMut(usize, f64, f64)) {
        for (member, &rate) in self
            .other_log
            .iter()
            .enumerate()
            .filter(|(_, rate)| **rate > 0.0)
        {
            let interval = other_log_interval(rate);
            visit(member, 1.0 / interval, rate * interval);
        }
        for producers in self
            .producers
            .iter()
            .filter(|producers| producers.effort().forces > 0.0)
        {
            let effort = producers.effort();
            for pool in producers.pools() {
                visit(
                    pool.member,
                    pool.rate * effort.forces,
                    effort.bytes_a_force(),
                );
            }
        }
        for service in self
            .services
            .iter()
            .filter(|service| service.current().forces > 0.0)
        {
            let effort = service.current();
            for pool in service.pools() {
                visit(
                    pool.member,
                    pool.rate * effort.forces,
                    effort.bytes_a_force(),
                );
            }
        }
    }
}
