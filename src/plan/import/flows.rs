//! The flows that stand for each queue's load.

use std::time::Duration;

use super::{
    consumers::{self, Demand, enough_for},
    curve::Curve,
    grid::Grid,
    history::History,
    notes::Notes,
    survey::{QueueTotals, TRIVIAL_DEPTH},
};
use crate::{
    formats::smf::{ASSUMED_LENGTH, Traffic},
    model::{
        cost::{Costs, LogVolume},
        definition::{QueueDefinition, StructureDefinition},
        message::MAX_MESSAGE_BYTES,
        name::{QueueName, first_qualifier},
        space::MAX_IN_FACILITY_BYTES,
        space::Residence,
    },
};

/// A scenario takes no lower rate, other than 0.
const LEAST_RATE: f64 = 1e-6;
/// Enough to show that a queue carries a kind of message, without adding another day's batch to this one.
const TRICKLE: f64 = 0.1;
/// Steps whose rates differ by less than this, or by no more than chance, are merged.
const LIKE_RATES: f64 = 0.02;
/// The same for a queue whose depth must be followed.
const EQUAL_RATES: f64 = 0.001;
/// A depth that may be off by more than this share of its peak is worth a note.
const NOTABLE_ERROR: f64 = 0.02;

pub(super) struct Flow {
    pub queue: QueueName,
    pub persistent: bool,
    pub rate: Curve,
    pub is_steady: bool,
    pub length: u32,
    pub backlog: u64,
    /// 0 if it would say nothing more than the backlog does.
    pub peak_depth: u64,
    pub producers: u32,
    pub servers: Curve,
    pub service: Duration,
    /// The messages that it puts in the stretch.
    pub puts: f64,
}

/// Something about a queue's flows that their reader should know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remark {
    FollowsDepths,
    RoughDepths,
    AddedPuts,
    NoServers,
    Trickle,
    OnlyDepth,
    UnseenPuts,
    HiddenOffload,
    SharedExclusive,
}

/// A queue, with what the data says of it.
pub(super) struct QueueLoad<'a> {
    pub name: &'a QueueName,
    pub queue: &'a QueueDefinition,
    pub structure: &'a StructureDefinition,
    pub is_duplexed: bool,
    /// Over all of the data, and over the stretch.
    pub totals: &'a QueueTotals,
    pub in_stretch: Traffic,
}

/// What every queue's flows are made for.
pub(super) struct Setting<'a> {
    pub grid: Grid,
    pub members: usize,
    /// How long all of the data covers.
    pub data_s: f64,
    pub costs: &'a Costs,
}

impl Flow {
    /// As a scenario has it by default.
    pub fn application(&self) -> &str {
        first_qualifier(&self.queue)
    }
}

impl QueueLoad<'_> {
    /// SMF does not say what messages that only lie on a queue are, so they are the costlier kind.
    pub fn usual_share(&self) -> f64 {
        let seen = self
            .in_stretch
            .persistent_share()
            .or(self.totals.traffic.persistent_share());
        seen.unwrap_or(f64::from(self.structure.recover))
    }

    pub fn length(&self, kind: usize) -> u32 {
        match [&self.in_stretch, &self.totals.traffic]
            .into_iter()
            .find(|traffic| traffic.puts[kind] > 0.0)
        {
            Some(seen) => {
                ((seen.bytes[kind] / seen.puts[kind]).round() as u32).min(MAX_MESSAGE_BYTES)
            }
            None => self.queue.maxmsgl.min(ASSUMED_LENGTH),
        }
    }

    /// A flow for every kind of message ever seen, since one persistent message a day decides where a queue may go.
    pub fn flows(&self, history: &History, setting: &Setting) -> (Vec<Flow>, Vec<Remark>) {
        let grid = setting.grid;
        let is_behind = consumers::steps_behind(history, grid);
        let is_served = self.totals.traffic.gets > 0.0
            || (0..grid.steps()).any(|step| history.gets(step) > 0.0);
        let mut flows =
            [0, 1].map(|kind| self.unserved_flow(kind, history, is_behind.is_some(), setting));
        let mut remarks = Vec::new();
        match &is_behind {
            Some(is_behind) => {
                self.follow_depths(&mut flows, history, is_behind, setting, &mut remarks)
            }
            None if is_served => self.keep_up(&mut flows, setting, &mut remarks),
            None => {}
        }
        let exists = |flow: &Flow| {
            let was_put = self.totals.traffic.puts[usize::from(flow.persistent)] > 0.0;
            was_put || flow.puts > 0.0 || flow.backlog + flow.peak_depth > 0
        };
        let flows: Vec<_> = flows.into_iter().rev().filter(exists).collect();
        let served = flows
            .iter()
            .filter(|flow| flow.servers.highest() > 0.0)
            .count();
        let hides_offload = self.in_stretch.longest > MAX_IN_FACILITY_BYTES.into()
            && flows
                .iter()
                .all(|flow| flow.length <= MAX_IN_FACILITY_BYTES);
        let findings = [
            (history.has_added_puts, Remark::AddedPuts),
            (served == 0, Remark::NoServers),
            (served > 1 && !self.queue.share, Remark::SharedExclusive),
            (
                flows.iter().any(|flow| flow.rate.highest() == 0.0),
                Remark::OnlyDepth,
            ),
            (self.totals.traffic.all_puts() == 0.0, Remark::UnseenPuts),
            (hides_offload, Remark::HiddenOffload),
        ];
        remarks.extend(
            findings
                .into_iter()
                .filter(|&(holds, _)| holds && !flows.is_empty())
                .map(|(_, remark)| remark),
        );
        (flows, remarks)
    }

    fn unserved_flow(
        &self,
        kind: usize,
        history: &History,
        follows_depths: bool,
        setting: &Setting,
    ) -> Flow {
        let grid = setting.grid;
        let puts = &history.kinds[kind].puts;
        let stands_for = |mean: f64, step: usize| {
            let seconds = grid.seconds(step);
            let by_chance = (3.0 * (mean * seconds).sqrt() + 1.0) / seconds;
            let tolerated = if follows_depths {
                mean * EQUAL_RATES
            } else {
                by_chance.max(mean * LIKE_RATES)
            };
            (puts[step] - mean).abs() <= tolerated
        };
        let rate = Curve::coarsest(puts, grid, stands_for).rounded(LEAST_RATE);
        // A full queue would refuse the first put, and the history that `since_backup` adds.
        let room = f64::from(self.queue.maxdepth.saturating_sub(1));
        let fitting = if history.depth(0) > room {
            room / history.depth(0)
        } else {
            1.0
        };
        let backlog = (history.kinds[kind].depths[0] * fitting).round() as u64;
        let share = self.totals.share_at_peak().unwrap_or(self.usual_share());
        let peak = (self.totals.peak() as f64 * [1.0 - share, share][kind]).round();
        let is_notable = self.totals.peak() as f64 > TRIVIAL_DEPTH && peak > backlog as f64;
        let length = self.length(kind);
        Flow {
            queue: self.name.clone(),
            persistent: kind == 1,
            is_steady: false,
            length,
            backlog,
            peak_depth: if is_notable { peak as u64 } else { 0 },
            // One on each member, so that a recovery reads every log, as it does where work is spread.
            producers: (enough_for(rate.highest(), length) as u32).max(setting.members as u32),
            servers: Curve::constant(0.0),
            service: Duration::ZERO,
            puts: (0..grid.steps())
                .map(|step| puts[step] * grid.seconds(step))
                .sum(),
            rate,
        }
    }

    fn keep_up(&self, flows: &mut [Flow; 2], setting: &Setting, remarks: &mut Vec<Remark>) {
        for (flow, ever_put) in flows.iter_mut().zip(self.totals.traffic.puts) {
            if flow.puts == 0.0 && ever_put > 0.0 {
                flow.rate =
                    Curve::constant((ever_put / setting.data_s).min(TRICKLE)).rounded(LEAST_RATE);
                remarks.push(Remark::Trickle);
            }
            let servers = if self.queue.share {
                enough_for(flow.rate.highest(), flow.length)
            } else {
                1.0
            };
            flow.servers = Curve::constant(servers);
        }
    }

    fn follow_depths(
        &self,
        flows: &mut [Flow; 2],
        history: &History,
        is_behind: &[bool],
        setting: &Setting,
        remarks: &mut Vec<Remark>,
    ) {
        let grid = setting.grid;
        let demand = Demand {
            history,
            grid,
            is_behind,
            rates: flows.each_ref().map(|flow| &flow.rate),
            costs_s: flows
                .each_ref()
                .map(|flow| self.cost_of_a_get(flow, setting.costs).as_secs_f64()),
            is_exclusive: !self.queue.share,
        };
        let consumers = demand.consumers();
        let arrivals =
            |step: usize| (flows[0].rate.at(step) + flows[1].rate.at(step)) * grid.seconds(step);
        let arrivals_behind: f64 = (0..grid.steps())
            .filter(|&step| is_behind[step])
            .map(arrivals)
            .sum();
        let notable_error = history.deepest() * NOTABLE_ERROR;
        for (flow, servers) in flows.iter_mut().zip(consumers.servers) {
            // Servers with no time to spare cannot make up for chance, and the depth would wander.
            flow.is_steady = flow.puts > 0.0 && 4.0 * arrivals_behind.sqrt() > notable_error;
            flow.servers = servers;
        }
        if flows.iter().any(|flow| flow.servers.highest() > 0.0) {
            // A queue's servers take any message, and its flow says how long that takes.
            for (flow, service) in flows.iter_mut().zip(consumers.service) {
                flow.service = service;
            }
            remarks.push(Remark::FollowsDepths);
        }
        if consumers.error > notable_error.max(TRIVIAL_DEPTH) {
            remarks.push(Remark::RoughDepths);
        }
    }

    /// As the engine prices it. Only a persistent get is under syncpoint.
    fn cost_of_a_get(&self, flow: &Flow, costs: &Costs) -> Duration {
        let update = costs.update(self.is_duplexed);
        let residence = Residence::while_there_is_room(self.structure.offloads_to(), flow.length);
        let force = costs.log_force(LogVolume::REMOVAL + LogVolume::SYNCPOINT);
        let commit = costs.request + costs.logged_commit + update + force;
        update
            + costs.data(residence, flow.length)
            + if flow.persistent {
                commit
            } else {
                Duration::ZERO
            }
    }
}

pub(super) fn note(remarks: &[(&QueueName, Vec<Remark>)], notes: &mut Notes) {
    notes.add(
        "Assumed: arrivals are Poisson, and every message has its flow's mean size and its own commit. A queue that \
         kept up has servers that take no time, and enough of them.",
    );
    let openings = [
        (
            Remark::FollowsDepths,
            "Servers and service times are fitted to the depths seen, with no time to spare while messages wait, and \
             are not the application's own, on",
        ),
        (
            Remark::RoughDepths,
            "The depth may be off by more than 2% of its peak on",
        ),
        (
            Remark::AddedPuts,
            "Assumed: the depth rose by more than the puts that were counted, so puts are added, on",
        ),
        (
            Remark::NoServers,
            "No gets were seen, so there are no servers, on",
        ),
        (
            Remark::Trickle,
            "Assumed: a kind of message that was put only outside the stretch trickles in, at 0.1 a second or less, on",
        ),
        (
            Remark::OnlyDepth,
            "No puts fell in the stretch, so a flow has only its depth, on",
        ),
        (
            Remark::UnseenPuts,
            "Assumed: messages whose puts were never seen are of 1 KiB, and persistent if the structure is \
             recoverable, on",
        ),
        (
            Remark::HiddenOffload,
            "A mean size hides messages over 63 KiB, which are offloaded, on",
        ),
        (
            Remark::SharedExclusive,
            "Each flow has a server so that it can be routed elsewhere, but NOSHARE lets only one work at a time, on",
        ),
    ];
    for (remark, opening) in openings {
        notes.add_list(
            opening,
            remarks
                .iter()
                .filter(|(_, own)| own.contains(&remark))
                .map(|(name, _)| name),
        );
    }
}
