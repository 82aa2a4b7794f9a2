//! Counting clients' calls, and striking when a fault's call comes.

use std::{
    fmt, mem,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    entry::{Entry, Happening, call_named},
    fault::{Fault, Moment, Strike},
    grammar::FaultError,
    strike::Damage,
    trace::Trace,
};
use crate::{
    client::{Abandoned, Call, CallKind, Clients, Cut, Group, Observer, Outcome},
    model::{name::StructureName, target::Target},
};

const MAX_ARMED: usize = 1000;

/// Holds the faults that wait for their calls, and keeps the trace. Clones are handles on the same one.
///
/// It sees the connections of [`group`](Self::group), and the clients of a server that is given it.
#[derive(Clone)]
pub struct Injector(Arc<Shared>);

struct Shared {
    group: Group,
    clients: AtomicU64,
    units: AtomicU64,
    /// Spares a call a turn at `state` while no fault waits.
    is_armed: AtomicBool,
    /// The faults whose outage has begun and whose repair has not ended.
    outages: Arc<AtomicUsize>,
    kill: OnceLock<Box<dyn Fn() + Send + Sync>>,
    /// It is taken before the group's lock, and held through a strike, so that the trace has the true order.
    state: Mutex<State>,
}

struct State {
    armed: Vec<Armed>,
    trace: Trace,
    repairs: Vec<PlannedRepair>,
}

struct Armed {
    fault: Fault,
    /// How many of its calls have come.
    seen: u32,
}

/// Dropping it has the repair start now.
struct PlannedRepair {
    structures: Vec<StructureName>,
    wait: oneshot::Sender<()>,
}

impl Injector {
    /// One with no faults.
    pub fn new(group: &Group) -> Self {
        let state = State {
            armed: Vec::new(),
            trace: Trace::of(group),
            repairs: Vec::new(),
        };
        Self(Arc::new(Shared {
            group: group.clone(),
            clients: AtomicU64::new(0),
            units: AtomicU64::new(0),
            is_armed: AtomicBool::new(false),
            outages: Arc::default(),
            kill: OnceLock::new(),
            state: Mutex::new(state),
        }))
    }

    /// A handle on its group whose connections it traces and strikes.
    pub fn group(&self) -> Group {
        self.0.group.for_clients(&self.clients("rust"))
    }

    /// Has a fault strike once, counting the calls from now.
    ///
    /// # Errors
    /// If it names a part that the group lacks, or is a kill and there is no program to kill.
    pub fn arm(&self, fault: Fault) -> Result<(), FaultError> {
        if let Some(part) = missing_part(&self.0.group, &fault.strike) {
            return Err(FaultError::new(
                fault,
                format_args!("the group has no {part}"),
            ));
        }
        if fault.strike == Strike::Kill && self.0.kill.get().is_none() {
            let problem = "only `plexq run` and `plexq torture` have a program to kill";
            return Err(FaultError::new(fault, problem));
        }
        let mut state = self.0.state.lock();
        if state.armed.len() == MAX_ARMED {
            return Err(FaultError::new(
                fault,
                format_args!("{MAX_ARMED} are waiting already"),
            ));
        }
        state.armed.push(Armed { fault, seen: 0 });
        self.0.is_armed.store(true, SeqCst);
        Ok(())
    }

    /// The faults that have not struck yet.
    pub fn armed(&self) -> Vec<Fault> {
        let state = self.0.state.lock();
        state
            .armed
            .iter()
            .map(|armed| armed.fault.clone())
            .collect()
    }

    /// Forgets the faults that have not struck, and starts the repair of those that have.
    pub fn clear(&self) {
        self.0.state.lock().armed.clear();
        self.end_outages();
    }

    pub(crate) fn end_outages(&self) {
        self.0.state.lock().repairs.clear();
    }

    /// Says how a `kill` ends the program. Only the first call counts.
    pub fn on_kill(&self, kill: impl Fn() + Send + Sync + 'static) {
        self.0.kill.get_or_init(|| Box::new(kill));
    }

    /// Shows `reader` each entry of the trace from now on. It must not use the injector or its group.
    pub(crate) fn on_entry(&self, reader: impl FnMut(&Entry) + Send + 'static) {
        self.0.state.lock().trace.add_sink(Box::new(reader));
    }

    /// Those of the latest 2,000 entries that are numbered `first` or more, and the number that the next will have.
    pub fn trace(&self, first: u64) -> (Vec<Entry>, u64) {
        let mut state = self.0.state.lock();
        state.trace.catch_up();
        state.trace.since(first)
    }

    pub(crate) fn clients(&self, protocol: &'static str) -> Arc<Clients> {
        Clients::new(Arc::clone(&self.0) as Arc<dyn Observer>, protocol)
    }

    /// Adds the group's new events to the trace, which otherwise waits for the next call.
    pub(crate) fn catch_up(&self) {
        self.0.state.lock().trace.catch_up();
    }

    pub(crate) fn note(&self, text: String) {
        self.0.add(Happening::Note(text));
    }

    pub(crate) fn has_outage(&self) -> bool {
        self.0.outages.load(SeqCst) > 0
    }

    /// Starts the repairs that keep that structure failed, or any, since an operator wants it back.
    pub(crate) fn hasten_recovery(&self, structure: Option<&StructureName>) {
        let is_wanted = |name: &StructureName| structure.is_none_or(|wanted| wanted == name);
        let mut state = self.0.state.lock();
        state
            .repairs
            .retain(|repair| !repair.structures.iter().any(is_wanted));
    }
}

impl fmt::Debug for Injector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Injector").field(&self.armed()).finish()
    }
}

impl Shared {
    fn add(&self, happening: Happening) {
        let mut state = self.state.lock();
        state.trace.catch_up();
        let now = self.group.now();
        state.trace.add(now, happening);
    }

    /// Strikes with the faults that this call brings due. It gives them as entries, and what becomes of the connection.
    fn strike(
        &self,
        state: &mut State,
        call: &Call,
        moment: Moment,
    ) -> (Vec<Happening>, Option<Cut>) {
        let mut struck = Vec::new();
        let mut cut = None;
        for mut armed in mem::take(&mut state.armed) {
            armed.seen +=
                u32::from(armed.fault.moment == moment && self.is_its_call(&armed.fault, call));
            if armed.seen < armed.fault.nth {
                state.armed.push(armed);
                continue;
            }
            let Some(damage) = Damage::inflict(&self.group, &armed.fault, call) else {
                // The call has no such part, so the next one counts in its place.
                armed.seen -= 1;
                state.armed.push(armed);
                continue;
            };
            let has_ended_its_member = call
                .member
                .as_ref()
                .is_some_and(|member| damage.has_ended(member));
            cut = cut.max(match (&armed.fault.strike, moment) {
                (Strike::Disconnect, Moment::After) => Some(Cut::AfterTheAnswer),
                (Strike::Disconnect | Strike::LostAnswer | Strike::Kill, _) => {
                    Some(Cut::WithNoAnswer)
                }
                (_, Moment::After) if has_ended_its_member => Some(Cut::WithNoAnswer),
                _ => None,
            });
            if let (Strike::Kill, Some(kill)) = (&armed.fault.strike, self.kill.get()) {
                kill();
            }
            self.plan_repair(state, damage, armed.fault.lasts);
            struck.push(Happening::Fault(armed.fault));
        }
        self.is_armed.store(!state.armed.is_empty(), SeqCst);
        (struck, cut)
    }

    /// A fault on a local queue also counts the calls that reach it through an alias.
    fn is_its_call(&self, fault: &Fault, call: &Call) -> bool {
        let is_its_queue = |wanted: &str, named: &str| {
            named == wanted
                || self.group.with_layout(|layout| {
                    layout
                        .resolve(named)
                        .is_some_and(|(local, _)| **local == *wanted)
                })
        };
        fault.call == call.kind
            && fault.queue.as_ref().is_none_or(|wanted| {
                call.queue
                    .as_ref()
                    .is_some_and(|named| is_its_queue(wanted, named))
            })
    }

    fn plan_repair(&self, state: &mut State, damage: Damage, lasts: Duration) {
        if damage.is_none() {
            return;
        }
        let (wait, hastened) = oneshot::channel();
        state.repairs.retain(|repair| !repair.wait.is_closed());
        state.repairs.push(PlannedRepair {
            structures: damage.failed_structures().to_vec(),
            wait,
        });
        let group = self.group.clone();
        let outages = Arc::clone(&self.outages);
        // A quiescing member may never stop, and until it does nothing is out.
        outages.fetch_add(usize::from(damage.quiescing_member().is_none()), SeqCst);
        self.group.platform().start(async move {
            if let Some(member) = damage.quiescing_member() {
                group.operator().member_stopped(member).await;
                outages.fetch_add(1, SeqCst);
            }
            group.timeout(lasts, hastened).await;
            damage.repair(&group).await;
            outages.fetch_sub(1, SeqCst);
        });
    }
}

impl Observer for Shared {
    fn new_client(&self) -> u64 {
        self.clients.fetch_add(1, SeqCst) + 1
    }

    fn new_unit(&self) -> u64 {
        self.units.fetch_add(1, SeqCst) + 1
    }

    fn before(&self, call: &Call) -> Option<Cut> {
        if !self.is_armed.load(SeqCst) {
            return None;
        }
        let mut state = self.state.lock();
        state.trace.catch_up();
        let now = self.group.now();
        let (struck, cut) = self.strike(&mut state, call, Moment::Before);
        for fault in struck {
            state.trace.add(now, fault);
        }
        cut
    }

    fn after(&self, call: Call, outcome: Outcome, is_cut: bool) -> Option<Cut> {
        let mut state = self.state.lock();
        state.trace.catch_up();
        let now = self.group.now();
        let (struck, cut) = if outcome.took_effect && !state.armed.is_empty() {
            self.strike(&mut state, &call, Moment::After)
        } else {
            (Vec::new(), None)
        };
        state.trace.add(
            now,
            Happening::Call {
                call,
                outcome,
                is_answered: !is_cut && cut != Some(Cut::WithNoAnswer),
            },
        );
        for fault in struck {
            state.trace.add(now, fault);
        }
        cut
    }

    fn abandoned(&self, work: Abandoned) {
        self.add(Happening::Note(match work {
            Abandoned::Task(place) => {
                format!("the task that was spawned at {place} is ended unfinished")
            }
            Abandoned::Call(call) => {
                let consequence = match call.kind {
                    CallKind::Get => {
                        ", which loses any message that it had taken outside syncpoint"
                    }
                    CallKind::Put | CallKind::Commit => ", and may still take effect",
                    _ => "",
                };
                format!("{}: given up while waiting{consequence}", call_named(&call))
            }
        }));
    }

    fn departed(&self, client: u64, units: Vec<u64>) {
        self.add(Happening::Departure { client, units });
    }
}

/// The queue of its call is left out, since a program may define its own.
fn missing_part(group: &Group, strike: &Strike) -> Option<String> {
    let (member, structure, facility) = match strike {
        Strike::Named(Target::Member(member)) | Strike::Quiesce(Some(member)) => {
            (Some(member), None, None)
        }
        Strike::Named(Target::Structure(structure)) | Strike::StructureFull(Some(structure)) => {
            (None, Some(structure), None)
        }
        Strike::Named(Target::Link(member, facility)) => (Some(member), None, facility.as_ref()),
        Strike::Named(Target::DataSet(structure, member)) => (Some(member), Some(structure), None),
        Strike::Named(Target::Facility(facility)) => (None, None, Some(facility)),
        Strike::QueueFull(Some(name)) => {
            return group.queue(name).is_err().then(|| format!("queue {name}"));
        }
        _ => return None,
    };
    if let Some(name) =
        member.filter(|name| group.members().iter().all(|known| known.name != **name))
    {
        return Some(format!("member {name}"));
    }
    if let Some(name) = structure.filter(|name| group.structure(name).is_err()) {
        return Some(format!("structure {name}"));
    }
    let name = facility
        .filter(|name| !group.with_layout(|layout| layout.facilities.contains_key(*name)))?;
    Some(format!("facility {name}"))
}
