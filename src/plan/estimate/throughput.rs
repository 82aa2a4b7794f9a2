//! How fast applications can work. Calls have the engine's prices, and the commits on a member share its log.

use bytesize::ByteSize;

use super::Steady;
use crate::{
    model::{
        cost::{Costs, LogVolume},
        definition::{Duplex, Offload},
        space::MAX_IN_FACILITY_BYTES,
        units::GIB,
    },
    scenario::plan::{Flow, Plan, Service},
};

const MAX_ROUNDS: usize = 60;
const TOLERANCE: f64 = 1e-3;
/// Keeps work that costs nothing from dividing by zero.
const LEAST_SECONDS: f64 = 1e-9;
/// How often other work forces a log.
const OTHER_FORCES_A_SECOND: f64 = 50.0;
/// After this many forces, their lengths have varied enough to hide where in one a server returns.
const FORCES_IN_STEP: f64 = 3.0;

/// The rates at which a plan's load and its logs are in balance.
pub(in crate::plan) struct Throughput<'a> {
    steady: &'a Steady<'a>,
    costs: &'a Costs,
    /// By flow.
    producers: Vec<Vec<Crew>>,
    /// By flow: all its queue's servers, while they work on its messages.
    servers: Vec<Vec<Crew>>,
    logs: Vec<Log>,
    /// By flow, in messages a second.
    pub arriving: Vec<f64>,
    pub leaving: Vec<f64>,
    /// By flow: the share of its queue's servers that the arrivals there keep busy.
    pub load: Vec<f64>,
}

/// What one message asks of an application.
#[derive(Clone, Copy, Default)]
struct Effort {
    /// Outside the log.
    seconds: f64,
    forces: f64,
    log_bytes: f64,
    is_regular: bool,
}

/// Like applications on one member.
struct Crew {
    member: usize,
    count: f64,
    effort: Effort,
    /// Messages a second, between them.
    rate: f64,
    /// For a message, its forces and the waits for them included.
    seconds: f64,
}

#[derive(Clone, Copy, Default)]
struct Log {
    /// Of others' commits, in a force.
    shared_bytes: f64,
    /// Sums over the commits of a second: of 1, of the force's time, and of its square.
    moments: [f64; 3],
}

impl<'a> Throughput<'a> {
    /// With nothing held on the queues.
    pub fn of(steady: &'a Steady<'a>, costs: &'a Costs) -> Self {
        let (plan, nothing) = (steady.plan, vec![0.0; steady.plan.flows.len()]);
        let producers = plan.flows.iter().enumerate().map(|(index, flow)| {
            crews(plan, (0..flow.producers as usize).map(|number| number + index), Effort::to_put(plan, flow, costs))
        });
        let servers = plan.flows.iter().map(|flow| {
            let queue = plan.queue_of(flow);
            let all =
                steady.queues[queue].iter().flat_map(|&own| own..own + plan.flows[own].servers.highest() as usize);
            crews(plan, all.take(steady.servers(queue) as usize), Effort::to_serve(plan, flow, costs))
        });
        let mut throughput = Self {
            steady,
            costs,
            producers: producers.collect(),
            servers: servers.collect(),
            logs: vec![Log::default(); plan.group.members.len()],
            arriving: steady.rates.clone(),
            leaving: steady.rates.clone(),
            load: nothing.clone(),
        };
        throughput.balance(&nothing, &nothing);
        throughput
    }

    /// Finds the rates while each flow has `held` messages waiting, which each take `slower` seconds more to get.
    pub fn balance(&mut self, held: &[f64], slower: &[f64]) {
        for _ in 0..MAX_ROUNDS {
            self.load_logs();
            for crew in self.producers.iter_mut().chain(&mut self.servers).flatten() {
                crew.time(self.logs[crew.member], self.costs);
            }
            if self.route(held, slower) < TOLERANCE {
                break;
            }
        }
    }

    /// The mean time that a server spends on one of the flow's messages.
    pub fn serving_seconds(&self, flow: usize) -> f64 {
        let crews = &self.servers[flow];
        crews.iter().map(|crew| crew.count).sum::<f64>() / capacity(crews)
    }

    fn load_logs(&mut self) {
        let others =
            self.steady.plan.group.other_log.iter().map(|c| c.highest()).enumerate().filter(|(_, rate)| *rate > 0.0);
        let others = others.map(|(member, rate)| (member, OTHER_FORCES_A_SECOND, rate / OTHER_FORCES_A_SECOND));
        let logging = self.producers.iter().chain(&self.servers).flatten().filter(|crew| crew.effort.forces > 0.0);
        let commits = logging
            .map(|crew| (crew.member, crew.rate * crew.effort.forces, crew.effort.bytes_a_force()))
            .chain(others);
        let mut sums = vec![([0.0; 3], 0.0); self.logs.len()];
        for (member, rate, bytes) in commits {
            let ([count, busy, squares], logged) = &mut sums[member];
            let force = self.logs[member].force(bytes, self.costs);
            (*count, *busy, *squares) = (*count + rate, *busy + rate * force, *squares + rate * force * force);
            *logged += rate * bytes;
        }
        for (log, (moments @ [count, busy, _], logged)) in self.logs.iter_mut().zip(sums) {
            // Once the log is always busy, a force takes all that came during the one before.
            let shared = if count > 0.0 { (logged * (busy - 1.0) / count).clamp(0.0, GIB as f64) } else { 0.0 };
            *log = Log { shared_bytes: shared, moments };
        }
    }

    /// Says by what share the rates moved. Servers keep up with the arrivals if they can, and spend the rest of their
    /// time on what is held.
    fn route(&mut self, held: &[f64], slower: &[f64]) -> f64 {
        let (flows, mut moved) = (&self.steady.plan.flows, 0.0_f64);
        for (index, flow) in flows.iter().enumerate() {
            let each = flow.rate.highest() / f64::from(flow.producers.max(1));
            self.arriving[index] = 0.0;
            for crew in &mut self.producers[index] {
                let rate = crew.count * each.min(1.0 / crew.seconds);
                self.arriving[index] += rate;
                moved = moved.max(crew.approach(rate));
            }
        }
        for (flow, leaving) in flows.iter().zip(&self.leaving) {
            flow.next.into_iter().for_each(|next| self.arriving[next] += leaving);
        }
        for (queue, own) in &self.steady.queues {
            let servers = f64::from(self.steady.servers(queue));
            let load: f64 = own.iter().map(|&flow| self.arriving[flow] / capacity(&self.servers[flow])).sum();
            let clearing = |&flow: &usize| held[flow] * (1.0 / capacity(&self.servers[flow]) + slower[flow] / servers);
            let to_clear: f64 = own.iter().map(clearing).sum();
            for &flow in own {
                let leaving = match () {
                    () if servers == 0.0 => 0.0,
                    () if load >= 1.0 => self.arriving[flow] / load,
                    () if to_clear > 0.0 => self.arriving[flow] + held[flow] * (1.0 - load) / to_clear,
                    () => self.arriving[flow],
                };
                moved = moved.max(change(self.leaving[flow], leaving));
                (self.leaving[flow], self.load[flow]) = (leaving, load);
                let share = leaving / capacity(&self.servers[flow]);
                for crew in &mut self.servers[flow] {
                    moved = moved.max(crew.approach(share * crew.count / crew.seconds));
                }
            }
        }
        moved
    }

    /// A note for each log, flow's producers and queue's servers that cannot carry the load.
    pub fn overloads(&self) -> Vec<String> {
        let (Steady { plan, rates, queues }, mut notes) = (self.steady, Vec::new());
        let mut asked = plan.group.other_log.iter().map(|c| c.highest()).collect::<Vec<_>>();
        for (index, flow) in plan.flows.iter().enumerate() {
            for (crews, rate) in [(&self.producers[index], flow.rate.highest()), (&self.servers[index], rates[index])] {
                let all: f64 = crews.iter().map(|crew| crew.count).sum();
                crews.iter().for_each(|crew| asked[crew.member] += rate * crew.count / all * crew.effort.log_bytes);
            }
        }
        let most = GIB as f64 / self.costs.log_force(GIB).as_secs_f64();
        for (member, asked) in plan.group.members.iter().zip(asked).filter(|&(_, asked)| asked >= most) {
            let [asked, most] = [asked, most].map(|rate| ByteSize(rate as u64));
            notes.push(format!("{member}'s log is overloaded: it is asked for {asked} a second and can write {most}"));
        }
        for (flow, crews) in plan.flows.iter().zip(&self.producers).filter(|(flow, _)| flow.producers > 0) {
            let slowest = crews.iter().map(|crew| crew.seconds).fold(0.0, f64::max);
            let (name, most) = (&flow.name, f64::from(flow.producers) / slowest);
            if flow.rate.highest() >= most {
                notes
                    .push(format!("the producers of {name} are overloaded: they keep up with {most:.0} puts a second"));
            }
        }
        for (queue, own) in queues {
            let servers = self.steady.servers(queue);
            let load: f64 = own.iter().map(|&flow| rates[flow] / capacity(&self.servers[flow])).sum();
            if servers > 0 && load >= 1.0 {
                let busy = load * f64::from(servers);
                notes.push(format!(
                    "{queue} is overloaded: it needs {busy:.1} servers and has {servers}, so its depth grows without limit"
                ));
            }
        }
        notes.iter().map(|note| format!("In {}, {note}. These figures do not allow for that.", plan.name)).collect()
    }
}

fn crews(plan: &Plan, applications: impl Iterator<Item = usize>, effort: Effort) -> Vec<Crew> {
    let mut counts = vec![0.0; plan.group.members.len()];
    applications.for_each(|number| counts[plan.home_of(number)] += 1.0);
    let present = counts.into_iter().enumerate().filter(|&(_, count)| count > 0.0);
    present.map(|(member, count)| Crew { member, count, effort, rate: 0.0, seconds: effort.seconds }).collect()
}

/// Messages a second.
fn capacity(crews: &[Crew]) -> f64 {
    crews.iter().map(|crew| crew.count / crew.seconds).sum()
}

fn change(before: f64, after: f64) -> f64 {
    (after - before).abs() / before.max(after).max(f64::MIN_POSITIVE)
}

impl Log {
    fn force(self, bytes: f64, costs: &Costs) -> f64 {
        costs.log_force((bytes + self.shared_bytes) as u64).as_secs_f64()
    }
}

impl Crew {
    /// Goes half way, since a whole step would swing between a busy log and an idle one.
    fn approach(&mut self, rate: f64) -> f64 {
        let moved = if self.effort.forces > 0.0 { change(self.rate, rate) } else { 0.0 };
        self.rate = self.rate.midpoint(rate);
        moved
    }

    fn time(&mut self, log: Log, costs: &Costs) {
        let Effort { seconds, forces, is_regular, .. } = self.effort;
        if forces == 0.0 {
            self.seconds = seconds.max(LEAST_SECONDS);
            return;
        }
        let (force, away, own) =
            (log.force(self.effort.bytes_a_force(), costs), seconds / forces, self.rate * forces / self.count);
        let [others, busy, squares] = [0, 1, 2].map(|power| log.moments[power] - own * force.powi(power as i32));
        let mut wait = 0.0;
        if others > TOLERANCE && busy > 0.0 && squares > 0.0 {
            // It is likelier to meet a long force than a short one.
            let (mean, met) = (busy / others, squares / busy);
            let by_chance = busy.min(1.0) * away.min(met) * (1.0 - away.min(met) / (2.0 * met));
            // A commit that came during its own force is forced next, so it returns at a known point of that.
            let in_step = match away / mean {
                ..1.0 => (others * self.seconds / forces).min(1.0),
                ..FORCES_IN_STEP if is_regular => (busy - 1.0).clamp(0.0, 1.0),
                _ => 0.0,
            };
            wait = in_step * (mean - away % mean) + (1.0 - in_step) * by_chance;
        }
        self.seconds = (seconds + forces * (wait + force)).max(LEAST_SECONDS);
    }
}

impl Effort {
    fn to_put(plan: &Plan, flow: &Flow, costs: &Costs) -> Self {
        let put = (flow, flow.puts_under_syncpoint(), flow.size.mean() + LogVolume::PUT as f64);
        Self::of_calls(plan, &[put], flow.batch, costs)
    }

    /// A server that is behind fills its batches.
    fn to_serve(plan: &Plan, flow: &Flow, costs: &Costs) -> Self {
        let in_unit = flow.syncpoint.unwrap_or(flow.persistent);
        let put = flow.next.map(|next| &plan.flows[next]);
        let put =
            put.map(|next| (next, in_unit || next.puts_under_syncpoint(), next.size.mean() + LogVolume::PUT as f64));
        let calls: Vec<_> = [(flow, in_unit, LogVolume::REMOVAL as f64)].into_iter().chain(put).collect();
        let effort = Self::of_calls(plan, &calls, flow.batch, costs);
        let is_regular = matches!(flow.service, Service::Fixed(_));
        Self { seconds: effort.seconds + flow.service.mean().as_secs_f64(), is_regular, ..effort }
    }

    /// Each call has its flow, whether it is under syncpoint, and what it logs if it is persistent.
    fn of_calls(plan: &Plan, calls: &[(&Flow, bool, f64)], batch: u32, costs: &Costs) -> Self {
        let (mut effort, batch) = (Self::default(), f64::from(batch));
        let (mut in_unit, mut dearest, mut unit_logs) = (0.0, 0.0_f64, false);
        for &(flow, is_in_unit, log_bytes) in calls {
            let home = plan.layout.structure_of(&flow.queue);
            let is_duplexed =
                home.is_some_and(|(_, home)| home.duplex == Duplex::Enabled) && plan.layout.facilities.len() > 1;
            let update = if is_duplexed { costs.duplexed_request } else { costs.request }.as_secs_f64();
            effort.seconds +=
                update + offload_seconds(plan, flow, costs, |length| f64::from(length > MAX_IN_FACILITY_BYTES));
            effort.log_bytes += log_bytes * f64::from(flow.persistent);
            if is_in_unit {
                (in_unit, dearest, unit_logs) = (in_unit + 1.0, dearest.max(update), unit_logs || flow.persistent);
            } else if flow.persistent {
                effort.seconds += costs.logged_commit.as_secs_f64();
                effort.forces += 1.0;
            }
        }
        if in_unit > 0.0 {
            let commit = costs.request + costs.logged_commit * u32::from(unit_logs);
            effort.seconds += in_unit * dearest + commit.as_secs_f64() / batch;
            effort.forces += f64::from(unit_logs) / batch;
        }
        effort.log_bytes += effort.forces * LogVolume::SYNCPOINT as f64;
        effort
    }

    fn bytes_a_force(self) -> f64 {
        self.log_bytes / self.forces
    }
}

/// What offloading adds to a mean put or get of the flow, given the share of each length that is offloaded.
pub(in crate::plan) fn offload_seconds(plan: &Plan, flow: &Flow, costs: &Costs, offloaded: impl Fn(u32) -> f64) -> f64 {
    let transfer = match plan.layout.structure_of(&flow.queue).and_then(|(_, home)| home.offloads_to()) {
        Some(Offload::Smds) => costs.data_set,
        Some(Offload::Db2) => costs.db2,
        None => return 0.0,
    };
    flow.size
        .0
        .iter()
        .map(|&(length, share)| share * offloaded(length) * transfer.of(length.into()).as_secs_f64())
        .sum()
}
