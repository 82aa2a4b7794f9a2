//! Runs the forecast beside the engine: it follows the engine's conditions, tells it the space that amounts take and
//! what a recovery reads, and has the engine run a component's applications while a window is open on it.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;

use super::{applications::Applications, context::RunContext, handover};
use crate::{
    client::Topology,
    experiment::{error::RunError, windows::Windows},
    forecast::{Engine, Forecast, Outlook},
    model::{
        cost::{BACKUP_PIECE_BYTES, Costs, LogVolume, Replay},
        name::StructureName,
        time::Time,
    },
    scenario::plan::{Action, other_log_interval},
};

/// The most messages that a component may hold for a window to open on it, and that all windows may take over.
const MOST_IN_A_COMPONENT: f64 = 250_000.0;
const MOST_TAKEN_OVER: f64 = 600_000.0;
/// The most that it may hold in its retry policy, which go on as amounts.
const MOST_IN_RETRIES: f64 = 500.0;
/// In a structure this full, single messages and amounts would compete for the last of the room.
const NEARLY_FULL: f64 = 0.98;
/// While a window is open, the forecast and the engine are brought together this many times, within these intervals.
const TICKS_IN_A_WINDOW: u32 = 200;
const SHORTEST_TICK: Duration = Duration::from_millis(5);
const LONGEST_TICK: Duration = Duration::from_secs(5);

pub(super) struct Forecaster {
    context: Arc<RunContext>,
    applications: Arc<Applications>,
    /// When the plan's failures come, in order.
    failures: Vec<Duration>,
    peak: Option<[Duration; 2]>,
    /// `None` once it has finished.
    state: Mutex<Option<State>>,
}

struct State {
    forecast: Forecast,
    components: Vec<Component>,
    taken_over: f64,
    /// What the forecast has been told of the engine's work: by member, its log, and by flow, its puts.
    logged: Vec<u64>,
    puts: Vec<u64>,
    /// By member: whether a task is loading its log with the forecast's work.
    is_logging: Vec<bool>,
    is_at_peak: bool,
    standings: Vec<Standing>,
    opened: Vec<[Duration; 2]>,
}

struct Component {
    flows: Vec<usize>,
    queues: Vec<usize>,
    windows: VecDeque<[Duration; 2]>,
    /// The window that is open, or that has closed and whose messages the engine may still hold.
    current: Option<[Duration; 2]>,
    is_open: bool,
}

/// How the group stood from some time on.
pub(in crate::experiment) struct Standing {
    pub since: f64,
    pub topology: Topology,
    /// Some structure is on its way back.
    pub is_recovering: bool,
}

/// What a run's forecast found.
pub(crate) struct Forecasted {
    pub outlook: Outlook,
    pub(in crate::experiment) standings: Vec<Standing>,
    /// The windows that did open, in order of their starts.
    pub opened: Vec<[Duration; 2]>,
}

impl Engine for RunContext {
    fn to_back_up(&self, structure: usize, time: f64) -> LogVolume {
        self.group
            .bulk()
            .contents_to_back_up(structure, self.time_at(time))
    }

    fn found_empty(&self, flow: usize, at: f64) {
        self.queues
            .found_empty(self.progress(flow), self.time_at(at));
    }
}

impl Forecaster {
    pub fn attach(
        context: &Arc<RunContext>,
        applications: &Arc<Applications>,
        windows: &Windows,
        costs: &Costs,
    ) -> Arc<Self> {
        let plan = &context.plan;
        let forecast = Forecast::new(Arc::clone(plan), costs, context.group.bulk().conditions());
        let classes = forecast.classes();
        let component = |index: usize| Component {
            flows: Vec::new(),
            queues: Vec::new(),
            windows: windows.on(index).into(),
            current: None,
            is_open: false,
        };
        let mut components: Vec<_> = (0..classes.components()).map(component).collect();
        for flow in 0..plan.flows.len() {
            components[classes.component_of(flow)].flows.push(flow);
        }
        for (index, queue) in classes.queues().iter().enumerate() {
            components[queue.component].queues.push(index);
        }
        let failing = plan
            .events
            .iter()
            .filter(|event| matches!(event.action, Action::Fail(_)));
        let mut failures: Vec<_> = failing.filter_map(|event| plan.time_of(event.at)).collect();
        failures.sort();
        let state = State {
            forecast,
            components,
            taken_over: 0.0,
            logged: context.group.bulk().work_logged(),
            puts: vec![0; plan.flows.len()],
            is_logging: vec![false; plan.group.members.len()],
            is_at_peak: false,
            standings: Vec::new(),
            opened: Vec::new(),
        };
        let forecaster = Arc::new(Self {
            context: Arc::clone(context),
            applications: Arc::clone(applications),
            failures,
            peak: windows.peak(),
            state: Mutex::new(Some(state)),
        });
        let weak = Arc::downgrade(&forecaster);
        context
            .group
            .bulk()
            .attach_forecast(Arc::new(move |structures, found| {
                Self::replay(&weak, structures, found)
            }));
        forecaster.catch_up();
        forecaster
    }

    /// Brings the forecast up to now, and the engine up to the forecast.
    pub fn catch_up(&self) {
        if let Some(state) = self.state.lock().as_mut() {
            self.advance(state);
            self.show_engine(state);
        }
    }

    pub fn back_up(&self, structure: &StructureName) {
        if let Some(state) = self.state.lock().as_mut()
            && let Some(place) = self.place_of(structure)
        {
            state.forecast.back_up(place);
        }
    }

    /// Runs until it is crashed, or a handover fails.
    pub async fn follow(self: Arc<Self>) -> Result<(), RunError> {
        loop {
            let (conditions, wake) = {
                let mut state = self.state.lock();
                let Some(state) = state.as_mut() else {
                    return Ok(());
                };
                self.advance(state);
                self.move_windows(state);
                self.hand_over(state)?;
                self.show_engine(state);
                (state.forecast.conditions().clone(), self.next_wake(state))
            };
            self.context
                .platform()
                .before(
                    wake,
                    self.context.group.bulk().conditions_differ(&conditions),
                )
                .await;
        }
    }

    pub fn finish(&self) -> Option<Forecasted> {
        let mut state = self.state.lock().take()?;
        self.advance(&mut state);
        Some(Forecasted {
            outlook: state.forecast.finish(&*self.context),
            standings: state.standings,
            opened: state.opened,
        })
    }

    fn replay(forecaster: &Weak<Self>, structures: &[StructureName], found: u64) -> Replay {
        let mut replay = Replay::default();
        if let Some(forecaster) = forecaster.upgrade()
            && let Some(state) = forecaster.state.lock().as_mut()
        {
            forecaster.advance(state);
            let places: Vec<_> = structures
                .iter()
                .filter_map(|name| forecaster.place_of(name))
                .collect();
            replay = state.forecast.replay(&places);
        }
        replay.messages += found;
        replay
    }

    fn place_of(&self, structure: &StructureName) -> Option<usize> {
        self.context
            .plan
            .layout
            .structures
            .keys()
            .position(|name| name == structure)
    }

    fn elapsed(&self) -> Duration {
        self.context.now() - self.context.start
    }

    fn advance(&self, state: &mut State) {
        let context = &*self.context;
        for (member, (told, logged)) in state
            .logged
            .iter_mut()
            .zip(context.group.bulk().work_logged())
            .enumerate()
        {
            state
                .forecast
                .add_engine_log(member, logged - std::mem::replace(told, logged));
        }
        for &flow in state
            .components
            .iter()
            .filter(|one| one.current.is_some())
            .flat_map(|one| &one.flows)
        {
            let puts = context.stats.of(flow).puts.count();
            state
                .forecast
                .add_engine_puts(flow, puts - std::mem::replace(&mut state.puts[flow], puts));
        }
        state
            .forecast
            .advance(self.elapsed().as_secs_f64(), context);
        state
            .forecast
            .set_conditions(context.group.bulk().conditions());
        state
            .forecast
            .set_engine_usage(&context.group.bulk().own_usage());
    }

    fn show_engine(&self, state: &mut State) {
        let group = &self.context.group;
        for structure in 0..self.context.plan.layout.structures.len() {
            let (space, usage, users) = state.forecast.bulk(structure);
            group.bulk().set_bulk(structure, space, usage, users);
        }
        let topology = group.bulk().topology();
        let structures = &state.forecast.conditions().structures;
        let is_recovering = structures
            .iter()
            .any(|one| one.is_paused || one.is_failed && !one.reachable_by.is_empty());
        if state
            .standings
            .last()
            .is_none_or(|last| last.topology != topology || last.is_recovering != is_recovering)
        {
            state.standings.push(Standing {
                since: self.elapsed().as_secs_f64(),
                topology,
                is_recovering,
            });
        }
    }

    fn move_windows(self: &Arc<Self>, state: &mut State) {
        let now = self.elapsed();
        let end = self.context.plan.run.duration;
        let mut opening = Vec::new();
        for (index, component) in state.components.iter_mut().enumerate() {
            if component.is_open
                && component
                    .current
                    .is_some_and(|[_, until]| until <= now && until < end)
            {
                component.is_open = false;
                state.forecast.set_simulated(index, false);
            }
            if component
                .windows
                .front()
                .is_some_and(|[from, _]| *from <= now)
            {
                opening.extend(component.windows.pop_front().map(|window| (index, window)));
            }
        }
        let crowded = self.crowded_structures(state);
        for (index, window) in opening {
            if self.can_open(state, index, &crowded) {
                self.open(state, index, [now, window[1]]);
            }
        }
        let is_at_peak = self
            .peak
            .is_some_and(|[from, until]| (from..until).contains(&now));
        if std::mem::replace(&mut state.is_at_peak, is_at_peak) != is_at_peak {
            for flow in 0..self.context.plan.flows.len() {
                let is_keeping_up = state
                    .forecast
                    .is_keeping_up(state.forecast.classes().queue_of(flow));
                self.context
                    .stats
                    .of(flow)
                    .set_typical(is_at_peak && is_keeping_up);
            }
        }
    }

    /// The structures that are nearly full, and hold a backlog that must stay an amount while it is served.
    fn crowded_structures(&self, state: &State) -> Vec<usize> {
        let queues = state.forecast.classes().queues().iter().enumerate();
        let is_crowding = |index: usize, structure: usize| {
            state.forecast.fullness(structure) > NEARLY_FULL
                && state.forecast.held_on(index).0 > MOST_IN_A_COMPONENT
        };
        queues
            .filter(|(index, queue)| is_crowding(*index, queue.structure))
            .map(|(_, queue)| queue.structure)
            .collect()
    }

    fn can_open(&self, state: &State, component: usize, crowded: &[usize]) -> bool {
        let queues = &state.components[component].queues;
        let fresh: f64 = queues
            .iter()
            .map(|&queue| state.forecast.held_on(queue).0)
            .sum();
        let in_retries: f64 = queues
            .iter()
            .map(|&queue| state.forecast.held_on(queue).1)
            .sum();
        let is_crowded = queues
            .iter()
            .any(|&queue| crowded.contains(&state.forecast.classes().queues()[queue].structure));
        let fits = fresh
            <= MOST_IN_A_COMPONENT
                .min(MOST_TAKEN_OVER - state.taken_over)
                .max(1.0);
        fits && in_retries <= MOST_IN_RETRIES && !is_crowded
    }

    fn open(self: &Arc<Self>, state: &mut State, index: usize, [from, until]: [Duration; 2]) {
        let component = &mut state.components[index];
        component.current = Some([from, until]);
        component.is_open = true;
        state.taken_over += component
            .queues
            .iter()
            .map(|&queue| state.forecast.held_on(queue).0)
            .sum::<f64>();
        state.forecast.set_simulated(index, true);
        if state.opened.last() != Some(&[from, until]) {
            state.opened.push([from, until]);
        }
        for &flow in &component.flows {
            self.applications.start_servers(flow, from, until);
            self.applications.start_producers(
                flow,
                from,
                until,
                &state.forecast.hand_over_lags(flow),
            );
        }
        if component
            .flows
            .iter()
            .any(|&flow| self.context.plan.flows[flow].persistent)
        {
            for member in 0..state.is_logging.len() {
                if !std::mem::replace(&mut state.is_logging[member], true) {
                    self.context.group.spawn(Arc::clone(self).load_log(member));
                }
            }
        }
    }

    fn hand_over(&self, state: &mut State) -> Result<(), RunError> {
        let context = &*self.context;
        let State {
            forecast,
            components,
            ..
        } = state;
        for component in components
            .iter_mut()
            .filter(|component| component.current.is_some())
        {
            for &flow in &component.flows {
                for (home, messages) in std::mem::take(&mut context.stats.of(flow).unput) {
                    forecast.take_back_unput(flow, home, messages);
                }
            }
            if handover::is_too_late(context, &self.failures) {
                continue;
            }
            let mut is_complete = component
                .flows
                .iter()
                .all(|&flow| context.progress(flow).running.load(Relaxed) == 0);
            for &queue in &component.queues {
                if !forecast
                    .conditions()
                    .is_open(forecast.classes().queues()[queue].structure)
                {
                    is_complete = false;
                } else if component.is_open {
                    handover::to_engine(context, forecast, queue);
                } else {
                    handover::to_forecast(context, forecast, queue)?;
                    let left = context
                        .group
                        .queue(&forecast.classes().queues()[queue].name)?;
                    is_complete &= left.depth == 0 && left.uncommitted_gets == 0;
                }
            }
            if is_complete && !component.is_open {
                component.current = None;
            }
        }
        forecast.set_engine_usage(&context.group.bulk().own_usage());
        Ok(())
    }

    fn next_wake(&self, state: &State) -> Time {
        let now = self.elapsed();
        let mut wake = self
            .peak
            .into_iter()
            .flatten()
            .find(|&at| at > now)
            .unwrap_or(Duration::MAX);
        for component in &state.components {
            wake = wake.min(
                component
                    .windows
                    .front()
                    .map_or(Duration::MAX, |[from, _]| *from),
            );
            let Some([from, until]) = component.current else {
                continue;
            };
            let tick = ((until - from) / TICKS_IN_A_WINDOW).clamp(SHORTEST_TICK, LONGEST_TICK);
            wake = match component.is_open {
                true => wake.min(now + tick).min(until),
                // Messages on a failed structure can be handed back only when it is recovered.
                false => wake.min(now + SHORTEST_TICK.max((now - until) / 2)),
            };
        }
        if wake >= self.context.plan.run.duration {
            Time::NEVER
        } else {
            self.context.start + wake
        }
    }

    /// While a window is open, its commits share the logs with all that the forecast has the member write.
    async fn load_log(self: Arc<Self>, member: usize) {
        let context = &self.context;
        let mut due = context.now();
        loop {
            let rate = match self.state.lock().as_mut() {
                Some(state)
                    if state.components.iter().any(|one| one.is_open)
                        && !context.is_past(context.end) =>
                {
                    state.forecast.log_rate(member)
                }
                Some(state) => return state.is_logging[member] = false,
                None => return,
            };
            let interval = other_log_interval(rate).min(BACKUP_PIECE_BYTES as f64 / rate);
            due = context.now().max(due + Duration::from_secs_f64(interval));
            context.platform().pass_until(due).await;
            // A member that is down does no other work either.
            let _ = context
                .group
                .operator()
                .log_other_work(
                    &context.plan.group.members[member],
                    (rate * interval) as u64,
                )
                .await;
        }
    }
}
