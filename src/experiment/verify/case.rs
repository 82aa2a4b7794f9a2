//! What one seed stands for: a group, what its applications will do, and what will strike it.
//!
//! Each seed switches whole features off and leans on others, which reaches more states than one even mixture does.

use std::time::Duration;

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{
    client::{Resolution, Syncpoint},
    experiment::{
        Scenario,
        faults::{FaultKind, PlannedFault},
    },
    model::{
        definition::{
            ConnectivityLoss, DefinitionType, Delivery, Duplex, IndexType, Offload,
            QueueDefinition, StructureDefinition,
        },
        layout::Layout,
        name::{MemberName, QueueName, StructureName},
        retry::RetryPolicy,
        units::{GIB, KIB, MIB},
    },
    scenario::plan::Plan,
};

/// Puts, gets, browses and the ends of units, over all the applications.
const CALLS: usize = 1000;
/// About what a call takes, with its share of waiting.
const CALL_TIME: Duration = Duration::from_micros(250);
const MAX_SCENARIO_FLOWS: usize = 8;
/// One seed in this many is a trial of leases.
const LEASING_EVERY: u64 = 5;
/// Where the senders of a random layout are told of poison.
pub(super) const NOTICES: &str = "VERIFY.NOTICES";

/// The model from which applications make a random layout's permanent dynamic queue.
pub(super) const MODEL: &str = "VERIFY.MODEL";

#[derive(Clone, Debug)]
pub(super) struct Case {
    pub seed: u64,
    /// Its applications go through brokers.
    pub leasing: bool,
    pub members: Vec<MemberName>,
    pub layout: Layout,
    pub segment_bytes: u32,
    pub jitter: Duration,
    /// Real queues, not aliases.
    pub queues: Vec<QueueName>,
    /// Each application's units of work.
    pub scripts: Vec<Vec<Unit>>,
    pub planned_faults: Vec<PlannedFault>,
    /// When an application, by its number, crashes.
    pub crashes: Vec<(Duration, usize)>,
    /// What an administrator does, when, and to which queue.
    pub commands: Vec<(Duration, Command, usize)>,
    /// Applications close their queues after each unit, as a command needs them to.
    pub closes_queues: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Define,
    /// And define it again, as after the next.
    Delete,
    DeleteWithMessages,
    /// Change its index, and change it back.
    Reindex,
    Clear,
    /// Fail its structure, and recover that with TYPE(PURGE).
    Purge,
}

#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub calls: Vec<Call>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Call {
    Put {
        stream: Stream,
        priority: u8,
        lifetime: Option<Duration>,
        syncpoint: Syncpoint,
    },
    Get {
        queue: usize,
        syncpoint: Syncpoint,
        wait: Duration,
        latest_only: bool,
    },
    Browse {
        queue: usize,
        lock: bool,
    },
    /// It makes a temporary queue, uses it and closes it.
    Temporary {
        syncpoint: Syncpoint,
    },
    /// As the coordinator, it settles a prepared unit that its application gave up.
    Resolve,
}

/// A kind of message.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stream {
    pub queue: usize,
    pub persistent: bool,
    pub length: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Commit,
    BackOut,
    /// The connection is dropped.
    Abend,
    Prepare {
        decision: Resolution,
        abandoned: bool,
    },
}

struct CaseRng(Xoshiro256PlusPlus);

/// How often each feature is used.
struct CaseWeights {
    puts: f64,
    outside_syncpoint: f64,
    priorities: f64,
    expiry: f64,
    browses: f64,
    selective: f64,
    undone: f64,
    prepared: f64,
    temporary: f64,
    longest_unit: usize,
}

impl Command {
    const ALL: [Self; 6] = [
        Self::Define,
        Self::Delete,
        Self::DeleteWithMessages,
        Self::Reindex,
        Self::Clear,
        Self::Purge,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Define => "define",
            Self::Delete => "delete",
            Self::DeleteWithMessages => "delete_with_messages",
            Self::Reindex => "reindex",
            Self::Clear => "clear",
            Self::Purge => "purge",
        }
    }
}

impl Case {
    /// The member that has it, if it is private.
    pub fn owner_of(&self, queue: usize) -> Option<&MemberName> {
        self.layout.queues[&self.queues[queue]].member.as_ref()
    }

    pub fn draw(seed: u64, scenario: Option<&Scenario>) -> Self {
        let mut rng = CaseRng(Xoshiro256PlusPlus::seed_from_u64(seed));
        let plan = scenario
            .map(|scenario| &scenario.plans()[(seed % scenario.plans().len() as u64) as usize]);
        let (members, mut layout) = match plan {
            Some(plan) => (plan.group.members.clone(), plan.layout.clone()),
            None => (
                MemberName::numbered(rng.one_of(&[1, 2, 2, 3, 3, 4])),
                rng.layout(),
            ),
        };
        if plan.is_none() && !seed.is_multiple_of(LEASING_EVERY) {
            rng.add_private_queues(&mut layout, &members);
        }
        let (queues, streams) =
            plan.map_or_else(Default::default, |plan| rng.streams_of_flows(plan));
        let (queues, streams) = if streams.is_empty() {
            rng.streams(&layout)
        } else {
            (queues, streams)
        };
        let leasing = seed.is_multiple_of(LEASING_EVERY) && !is_side_queue_used(&layout, &queues);
        if leasing {
            rng.prepare_for_leases(&mut layout, &queues, plan.is_none());
        }

        let applications = rng.0.random_range(2..=8);
        let weights = rng.weights();
        let calls = if streams.is_empty() {
            0
        } else {
            CALLS / applications
        };
        let span = CALL_TIME * calls.max(1) as u32;
        let crashes = (0..rng.one_of(&[0, 0, 2, 12]))
            .map(|_| (rng.up_to(span), rng.0.random_range(0..applications)));
        let crashes = crashes.collect();
        let commands = if leasing || queues.is_empty() {
            Vec::new()
        } else {
            rng.commands(span, queues.len())
        };
        Self {
            crashes,
            closes_queues: !commands.is_empty(),
            commands,
            scripts: (0..applications)
                .map(|_| rng.script(calls, &streams, &weights))
                .collect(),
            planned_faults: rng.planned_faults(span),
            segment_bytes: rng.one_of(&[2, 8, 32]) * KIB as u32,
            jitter: Duration::from_micros(rng.one_of(&[1, 100, 600])),
            seed,
            leasing,
            members,
            layout,
            queues,
        }
    }
}

/// A trial of leases tells a message's fate from the queue that it is on, so each queue must have one part.
fn is_side_queue_used(layout: &Layout, queues: &[QueueName]) -> bool {
    let is_used = |target: &QueueName| {
        layout
            .resolve(target)
            .is_some_and(|(base, _)| queues.contains(base))
    };
    queues
        .iter()
        .filter_map(|queue| layout.queues[queue].retry_policy())
        .any(|policy| policy.targets().any(is_used))
}

impl CaseRng {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    fn chance(&mut self, share: f64) -> bool {
        self.0.random_bool(share)
    }

    fn up_to(&mut self, longest: Duration) -> Duration {
        Duration::from_micros(self.0.random_range(0..=longest.as_micros() as u64))
    }

    fn layout(&mut self) -> Layout {
        let mut layout = Layout::default();
        let losses = [
            ConnectivityLoss::Tolerate,
            ConnectivityLoss::Tolerate,
            ConnectivityLoss::Terminate,
        ];
        layout.qmgr.cfconlos = self.one_of(&losses);
        layout.admin.duplex = self.one_of(&[Duplex::Disabled, Duplex::Disabled, Duplex::Enabled]);
        layout.qmgr.maxumsgs = self.one_of(&[4, 10_000, 10_000, 10_000]);
        for number in 1..=self.one_of(&[1, 2, 2, 3]) {
            let recover = number == 1 || self.chance(0.5);
            let name: StructureName = format!("APP{number}").parse().expect("the name is valid");
            let structure = StructureDefinition {
                recover,
                cflevel: self.one_of(&[if recover { 3 } else { 2 }, 4, 5, 5, 5, 5, 5, 5]),
                recauto: self.chance(0.75),
                cfconlos: self.one_of(&losses),
                offload: self.one_of(&[Offload::Smds, Offload::Smds, Offload::Db2]),
                duplex: if self.chance(0.2) {
                    Duplex::Enabled
                } else {
                    Duplex::Disabled
                },
                encrypt: self.chance(0.3),
                size: self.one_of(&[23 * MIB, GIB, GIB]),
                ..StructureDefinition::non_recoverable()
            };
            layout.structures.insert(name.clone(), structure);
            for letter in &["A", "B"][..self.one_of(&[1, 2])] {
                let queue = QueueDefinition {
                    msgdlvsq: self.one_of(&[
                        Delivery::Priority,
                        Delivery::Priority,
                        Delivery::Fifo,
                    ]),
                    indxtype: self.one_of(&[IndexType::None, IndexType::CorrelId]),
                    maxdepth: self.one_of(&[20, 100_000, 100_000, 100_000]),
                    ..QueueDefinition::on(name.clone())
                };
                layout.queues.insert(
                    format!("Q{number}{letter}")
                        .parse()
                        .expect("the name is valid"),
                    queue,
                );
            }
        }
        layout
    }

    /// One that is defined, and one that the first application to need it makes.
    fn add_private_queues(&mut self, layout: &mut Layout, members: &[MemberName]) {
        let name = |name: &str| name.parse::<QueueName>().expect("the name is valid");
        for (queue, deftype) in [
            ("PRIVATE", DefinitionType::Predefined),
            ("DYNAMIC", DefinitionType::Permanent),
        ] {
            if !self.chance(0.3) {
                continue;
            }
            let model = QueueDefinition {
                deftype,
                indxtype: self.one_of(&[IndexType::None, IndexType::CorrelId]),
                ..QueueDefinition::model()
            };
            let member = &members[self.0.random_range(0..members.len())];
            layout.queues.insert(name(queue), model.made_on(member));
            if deftype == DefinitionType::Permanent {
                layout.models.insert(name(MODEL), model);
            }
        }
    }

    /// A scenario keeps its policies, with delays as brief as the rest of this world. A random layout gets some, whose
    /// queues may be small or on any structure.
    fn prepare_for_leases(&mut self, layout: &mut Layout, queues: &[QueueName], is_random: bool) {
        let name = |name: &str| name.parse::<QueueName>().expect("the name is valid");
        let homes: Vec<_> = layout.structures.keys().cloned().collect();
        let is_secret = is_random && layout.needs_key();
        for structure in layout.structures.values_mut() {
            structure.encrypt |= is_secret;
        }
        let sides = [
            ("ERROR", self.one_of(&[0, 0, 1])),
            ("POISON", self.one_of(&[0, 0, 2])),
            (NOTICES, 0),
        ];
        for (side, home) in sides.into_iter().filter(|_| is_random) {
            let maxdepth = self.one_of(&[3, 100_000, 100_000]);
            let queue = QueueDefinition {
                maxdepth,
                ..QueueDefinition::on(homes[home % homes.len()].clone())
            };
            layout.queues.insert(name(side), queue);
        }
        for (_, queue) in layout
            .queues
            .iter_mut()
            .filter(|(name, _)| queues.contains(name))
        {
            if is_random {
                (queue.bothresh, queue.boqname) = (self.one_of(&[0, 2]), Some(name("POISON")));
                let attempts = self.one_of(&[1, 2, 4]);
                let immediate = self.one_of(&[0, 0, 1]);
                let policy = RetryPolicy {
                    attempts,
                    immediate,
                    error_queue: Some(name("ERROR")),
                    ..RetryPolicy::default()
                };
                queue.retry = self.chance(0.75).then_some(policy);
            }
            for policy in queue
                .retry
                .iter_mut()
                .filter(|policy| policy.error_queue.is_some())
            {
                policy.delay = self.up_to(CALL_TIME * 20);
            }
        }
    }

    fn streams(&mut self, layout: &Layout) -> (Vec<QueueName>, Vec<Stream>) {
        let queues: Vec<_> = layout
            .queues
            .iter()
            .filter(|(_, queue)| queue.structure().is_some() || queue.member.is_some())
            .take(MAX_SCENARIO_FLOWS)
            .map(|(name, _)| name.clone())
            .collect();
        let persistence = self.one_of(&[0.5, 0.8, 1.0]);
        let longest = self.one_of(&[3, 4, 6]);
        let mut streams = Vec::new();
        for (queue, name) in queues.iter().enumerate() {
            let recoverable = layout
                .structure_of(name)
                .is_none_or(|(_, structure)| structure.recover);
            for _ in 0..4 {
                let persistent = self.chance(if recoverable { persistence } else { 0.03 });
                streams.push(Stream {
                    queue,
                    persistent,
                    length: self.one_of(&[0, 30, 200, 1200, 20_000, 70_000][..longest]),
                });
            }
        }
        (queues, streams)
    }

    /// A few flows at a time, so that a seed's messages meet each other.
    fn streams_of_flows(&mut self, plan: &Plan) -> (Vec<QueueName>, Vec<Stream>) {
        let mut queues = Vec::new();
        let mut streams = Vec::new();
        for flow in plan.flows.sample(&mut self.0, MAX_SCENARIO_FLOWS) {
            let name = plan.queue_of(flow);
            let queue = queues
                .iter()
                .position(|known| known == name)
                .unwrap_or(queues.len());
            queues.extend((queue == queues.len()).then(|| name.clone()));
            let lengths = [(); 3].map(|()| flow.size.pick(self.0.random()));
            streams.extend(lengths.map(|length| Stream {
                queue,
                persistent: flow.persistent,
                length,
            }));
        }
        (queues, streams)
    }

    fn weights(&mut self) -> CaseWeights {
        CaseWeights {
            puts: self.one_of(&[0.45, 0.55, 0.7]),
            outside_syncpoint: self.one_of(&[0.0, 0.0, 0.1, 0.5]),
            priorities: self.one_of(&[0.0, 0.5]),
            expiry: self.one_of(&[0.0, 0.0, 0.2]),
            browses: self.one_of(&[0.0, 0.15, 0.5]),
            selective: self.one_of(&[0.0, 0.2]),
            undone: self.one_of(&[0.0, 0.1, 0.3]),
            prepared: self.one_of(&[0.0, 0.1, 0.5]),
            temporary: self.one_of(&[0.0, 0.0, 0.02]),
            longest_unit: self.one_of(&[1, 3, 7]),
        }
    }

    fn script(&mut self, mut calls: usize, streams: &[Stream], weights: &CaseWeights) -> Vec<Unit> {
        let mut script = Vec::new();
        while calls > 0 {
            let length = self.0.random_range(1..=weights.longest_unit);
            calls = calls.saturating_sub(length + 1);
            let ending = if self.chance(weights.prepared) {
                let decision =
                    self.one_of(&[Resolution::Commit, Resolution::Commit, Resolution::BackOut]);
                Ending::Prepare {
                    decision,
                    abandoned: self.chance(0.25),
                }
            } else if self.chance(weights.undone) {
                self.one_of(&[Ending::BackOut, Ending::BackOut, Ending::Abend])
            } else {
                Ending::Commit
            };
            script.push(Unit {
                calls: (0..length).map(|_| self.call(streams, weights)).collect(),
                ending,
            });
        }
        script
    }

    fn call(&mut self, streams: &[Stream], weights: &CaseWeights) -> Call {
        let stream = self.one_of(streams);
        let syncpoint = match self.chance(weights.outside_syncpoint) {
            true => self.one_of(&[Syncpoint::No, Syncpoint::IfPersistent]),
            false => Syncpoint::Yes,
        };
        if self.chance(weights.prepared / 8.0) {
            Call::Resolve
        } else if self.chance(weights.temporary) {
            Call::Temporary { syncpoint }
        } else if self.chance(weights.puts) {
            let priority = if self.chance(weights.priorities) {
                self.one_of(&[4, 9])
            } else {
                0
            };
            let lifetime = self
                .chance(weights.expiry)
                .then(|| CALL_TIME + self.up_to(CALL_TIME * 80));
            Call::Put {
                stream,
                priority,
                lifetime,
                syncpoint,
            }
        } else if self.chance(weights.browses) {
            Call::Browse {
                queue: stream.queue,
                lock: self.chance(0.5),
            }
        } else {
            let wait = CALL_TIME * self.one_of(&[0, 0, 1, 4]);
            Call::Get {
                queue: stream.queue,
                syncpoint,
                wait,
                latest_only: self.chance(weights.selective),
            }
        }
    }

    fn commands(&mut self, span: Duration, queues: usize) -> Vec<(Duration, Command, usize)> {
        let mut commands = Vec::new();
        for _ in 0..self.one_of(&[0, 0, 0, 6, 16]) {
            commands.push((
                self.up_to(span),
                self.one_of(&Command::ALL),
                self.0.random_range(0..queues),
            ));
        }
        commands
    }

    /// They come in bursts, so that one strikes while a backup or the recovery from another is under way.
    fn planned_faults(&mut self, span: Duration) -> Vec<PlannedFault> {
        let mut kinds: Vec<_> = FaultKind::ALL
            .into_iter()
            .filter(|_| self.chance(0.4))
            .collect();
        kinds.push(FaultKind::Backup);
        let mut planned_faults = Vec::new();
        for _ in 0..self.one_of(&[0, 2, 4, 4, 6, 6, 10, 10]) {
            // Some fall after the load, where nothing later can hide what they did.
            let mut at = self.up_to(span + span / 4);
            let backup = self.chance(0.4).then_some(FaultKind::Backup);
            let faults: Vec<_> = (0..self.one_of(&[1, 1, 2, 3]))
                .map(|_| self.one_of(&kinds))
                .collect();
            for kind in backup.into_iter().chain(faults) {
                planned_faults.push(PlannedFault {
                    at,
                    kind,
                    picks: self.0.random(),
                    mend_after: self.up_to(CALL_TIME * 12),
                });
                at += self.up_to(CALL_TIME * 5);
            }
        }
        planned_faults
    }
}
