//! The producers and servers that run message by message: for the whole run, or for a window of it.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{arrivals::Schedule, consumer::serve, context::RunContext, producer::produce};
use crate::{platform::task::Task, scenario::timetable::Timetable};

pub(super) struct Applications {
    context: Arc<RunContext>,
    producers: Mutex<Vec<Task<()>>>,
    /// By flow.
    servers: Mutex<Vec<Servers>>,
}

#[derive(Default)]
struct Servers {
    tasks: Vec<Task<()>>,
    /// When their window ends.
    until: Duration,
}

impl Applications {
    pub fn new(context: &Arc<RunContext>) -> Self {
        let servers = context
            .plan
            .flows
            .iter()
            .map(|_| Servers::default())
            .collect();
        Self {
            context: Arc::clone(context),
            producers: Mutex::default(),
            servers: Mutex::new(servers),
        }
    }

    pub fn start_all(&self) {
        let plan = &self.context.plan;
        for flow in 0..plan.flows.len() {
            self.start_servers(flow, Duration::ZERO, plan.run.duration);
        }
        for flow in 0..plan.flows.len() {
            self.start_producers(
                flow,
                Duration::ZERO,
                plan.run.duration,
                &vec![0.0; plan.group.members.len()],
            );
        }
    }

    pub fn start_servers(&self, flow: usize, from: Duration, until: Duration) {
        let timetable = Timetable::of_servers(&self.context.plan, flow);
        let mut servers = self.servers.lock();
        servers[flow].until = until;
        for number in 0..timetable.most() {
            let shifts = timetable.shifts_of(number, from, until);
            servers[flow].tasks.push(self.context.group.spawn(serve(
                Arc::clone(&self.context),
                flow,
                number,
                shifts,
            )));
        }
    }

    /// `lags` is by member: how many of the flow's messages the producers there are behind by.
    pub fn start_producers(&self, flow: usize, from: Duration, until: Duration, lags: &[f64]) {
        let context = &self.context;
        let settings = &context.plan.flows[flow];
        let rates = Timetable::of_rate(&context.plan, flow);
        if rates.most() == 0.0 {
            return;
        }
        let due = rates.between(Duration::ZERO, from);
        for number in 0..settings.producers {
            let skipped = (due - lags[context.plan.home_of(number as usize + flow)]).max(0.0);
            let schedule =
                Schedule::new(settings, flow, number, rates.clone(), context.seed, skipped);
            self.producers.lock().push(context.group.spawn(produce(
                Arc::clone(context),
                flow,
                number,
                schedule,
                until,
            )));
        }
    }

    /// They start again at once, if their window is still open.
    pub async fn crash_servers(&self, flow: usize) {
        let Servers { tasks, until } = std::mem::take(&mut self.servers.lock()[flow]);
        for server in tasks {
            server.crash().await;
        }
        self.context.queues.disturb(self.context.progress(flow));
        let now = self.context.now() - self.context.start;
        if now < until {
            self.start_servers(flow, now, until);
        }
    }

    /// Waits until all have ended.
    pub async fn finished(&self) {
        let mut tasks = std::mem::take(&mut *self.producers.lock());
        for servers in self.servers.lock().iter_mut() {
            tasks.append(&mut servers.tasks);
        }
        for task in tasks {
            task.output().await;
        }
    }
}
