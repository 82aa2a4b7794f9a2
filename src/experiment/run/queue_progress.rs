//! A queue that flows use, and when its servers caught up after the load was last upset.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::chains;
use crate::{
    model::{name::QueueName, time::Time},
    scenario::plan::Plan,
    scenario::timetable::Timetable,
};

pub(super) struct Stations {
    all: Vec<QueueProgress>,
    /// By flow.
    place_of: Vec<usize>,
}

pub(super) struct QueueProgress {
    /// After any alias.
    pub queue: QueueName,
    pub flows: Vec<usize>,
    /// Its flows' producers and servers that have not ended.
    pub running: AtomicU32,
    pub waiting_on_commit: AtomicU32,
    /// What keeps an empty queue from meaning that all is well: producers that are behind, and repairs still to come.
    pub arrears: AtomicU32,
    /// The queues whose servers put to it, but for any that it feeds in turn.
    feeders: BTreeSet<usize>,
    /// Itself, and the queues that its messages lead to.
    downstream: BTreeSet<usize>,
    /// Something has upset the load, and the servers have not caught up since.
    disturbed: AtomicBool,
    caught_up: Mutex<Option<Time>>,
}

/// Counts one more for as long as it lives.
pub(super) struct Counted<'a>(&'a AtomicU32);

impl Stations {
    pub fn of(plan: &Plan) -> Self {
        let mut all = Vec::<QueueProgress>::new();
        let mut place_of = Vec::new();
        let mut places = BTreeMap::new();
        for (index, flow) in plan.flows.iter().enumerate() {
            let queue = plan.queue_of(flow);
            let place = *places.entry(queue).or_insert_with(|| {
                all.push(QueueProgress::new(queue.clone()));
                all.len() - 1
            });
            all[place].flows.push(index);
            place_of.push(place);
        }
        let mut is_served = vec![false; all.len()];
        for (flow, &place) in place_of.iter().enumerate() {
            is_served[place] |= Timetable::of_servers(plan, flow).most() > 0;
        }
        for (place, downstream) in chains::downstream(plan, &place_of, all.len())
            .into_iter()
            .enumerate()
        {
            all[place].downstream = downstream;
        }
        for (flow, &place) in plan
            .flows
            .iter()
            .zip(&place_of)
            .filter(|&(_, &place)| is_served[place])
        {
            if let Some(fed) = flow.next.map(|next| &mut all[place_of[next]])
                && !fed.downstream.contains(&place)
            {
                fed.feeders.insert(place);
            }
        }
        let queues = Self { all, place_of };
        let backlogged = (0..plan.flows.len()).filter(|&flow| plan.flows[flow].backlog > 0);
        for flow in backlogged {
            queues.disturb(queues.of_flow(flow));
        }
        queues
    }

    pub fn iter(&self) -> impl Iterator<Item = &QueueProgress> {
        self.all.iter()
    }

    pub fn of_flow(&self, flow: usize) -> &QueueProgress {
        &self.all[self.place_of[flow]]
    }

    /// What upsets a queue upsets the steps after it.
    pub fn disturb(&self, progress: &QueueProgress) {
        for &place in progress.downstream.iter() {
            self.all[place].disturb();
        }
    }

    pub fn disturb_all(&self) {
        self.iter().for_each(QueueProgress::disturb);
    }

    pub fn found_empty(&self, progress: &QueueProgress, now: Time) {
        let is_starved = || {
            progress
                .feeders
                .iter()
                .any(|&feeder| self.all[feeder].is_disturbed())
        };
        if progress.is_disturbed() && progress.arrears.load(Relaxed) == 0 && !is_starved() {
            progress.disturbed.store(false, Relaxed);
            *progress.caught_up.lock() = Some(now);
        }
    }

    /// A producer is late with a message that was `due`. If an upset made it so, the queue was empty only for want of
    /// that message, and the producer is in arrears.
    pub fn held_up<'a>(&self, progress: &'a QueueProgress, due: Time) -> Option<Counted<'a>> {
        (progress.is_disturbed() || progress.caught_up().is_some_and(|at| at > due)).then(|| {
            let arrears = Counted::among(&progress.arrears);
            self.disturb(progress);
            arrears
        })
    }
}

impl QueueProgress {
    fn new(queue: QueueName) -> Self {
        Self {
            queue,
            flows: Vec::new(),
            running: AtomicU32::new(0),
            waiting_on_commit: AtomicU32::new(0),
            arrears: AtomicU32::new(0),
            feeders: BTreeSet::new(),
            downstream: BTreeSet::new(),
            disturbed: AtomicBool::new(false),
            caught_up: Mutex::new(None),
        }
    }

    fn disturb(&self) {
        *self.caught_up.lock() = None;
        self.disturbed.store(true, Relaxed);
    }

    pub fn is_disturbed(&self) -> bool {
        self.disturbed.load(Relaxed)
    }

    pub fn caught_up(&self) -> Option<Time> {
        *self.caught_up.lock()
    }
}

impl<'a> Counted<'a> {
    pub fn among(count: &'a AtomicU32) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
