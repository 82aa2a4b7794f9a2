//! The engine, on real files, against a plain model: one list of messages, each with its place and who holds it.

use std::time::Duration;

use plexq::{Access, BackupRequest, Connection, Group, GroupOptions, Queue, Syncpoint};
use proptest::{prelude::*, test_runner::RngSeed};
use proptest_state_machine::{ReferenceStateMachine, StateMachineTest, prop_state_machine};

use crate::support::*;

const QUEUES: [&str; 4] = ["P", "Q", "R", "N"];
const STRUCTURES: [&str; 3] = ["KEPT", "OTHER", "LOST"];
/// By queue.
const STRUCTURE_OF: [usize; 4] = [0, 0, 1, 2];
const NON_RECOVERABLE: usize = 2;
const MEMBERS: [&str; 2] = ["MQ01", "MQ02"];

#[derive(Clone, Debug)]
enum Step {
    Put {
        app: usize,
        queue: usize,
        persistent: bool,
        priority: u8,
        in_syncpoint: bool,
    },
    Get {
        app: usize,
        queue: usize,
        in_syncpoint: bool,
    },
    Commit(usize),
    BackOut(usize),
    Backup {
        exclint_ms: u64,
    },
    Fail(usize),
    Recover,
    Reopen {
        cleanly: bool,
    },
}

#[derive(Clone, Debug, Default)]
struct Model {
    /// In order of put.
    messages: Vec<Entry>,
    puts: u32,
    failed: [bool; 3],
    doomed: [bool; 2],
    /// What the last step must give: a get's body, or a reason code.
    answer: Option<Result<String, u16>>,
}

#[derive(Clone, Debug)]
struct Entry {
    body: String,
    queue: usize,
    persistent: bool,
    priority: u8,
    put_by: Option<usize>,
    got_by: Option<usize>,
}

impl Model {
    /// The places of a queue's available messages, in order of delivery.
    fn available(&self, queue: usize) -> Vec<usize> {
        let is_available =
            |entry: &Entry| entry.queue == queue && entry.put_by.or(entry.got_by).is_none();
        let mut places: Vec<_> = (0..self.messages.len())
            .filter(|&place| is_available(&self.messages[place]))
            .collect();
        places.sort_by_key(|&place| std::cmp::Reverse(self.messages[place].priority));
        places
    }

    fn end_unit(&mut self, app: usize, committed: bool) {
        self.messages.retain(|entry| if committed { entry.got_by } else { entry.put_by } != Some(app));
        for holder in self
            .messages
            .iter_mut()
            .flat_map(|entry| [&mut entry.put_by, &mut entry.got_by])
        {
            holder.take_if(|holder| *holder == app);
        }
    }

    fn fail(&mut self, structure: usize) {
        for app in 0..MEMBERS.len() {
            let touched = |entry: &Entry| {
                STRUCTURE_OF[entry.queue] == structure && entry.put_by.or(entry.got_by) == Some(app)
            };
            if self.messages.iter().any(touched) {
                self.end_unit(app, false);
                self.doomed[app] = true;
            }
        }
        self.messages
            .retain(|entry| entry.persistent || STRUCTURE_OF[entry.queue] != structure);
        self.failed[structure] = structure != NON_RECOVERABLE;
    }

    fn take(&mut self, step: &Step) -> Option<Result<String, u16>> {
        match *step {
            Step::Put { queue, .. } | Step::Get { queue, .. }
                if self.failed[STRUCTURE_OF[queue]] =>
            {
                return Some(Err(2373));
            }
            Step::Put {
                queue,
                persistent: true,
                ..
            } if STRUCTURE_OF[queue] == NON_RECOVERABLE => {
                return Some(Err(2048));
            }
            Step::Put {
                app,
                queue,
                persistent,
                priority,
                in_syncpoint,
            } => {
                let (body, put_by) = (body(self.puts), in_syncpoint.then_some(app));
                self.messages.push(Entry {
                    body,
                    queue,
                    persistent,
                    priority,
                    put_by,
                    got_by: None,
                });
                self.puts += 1;
            }
            Step::Get {
                app,
                queue,
                in_syncpoint,
            } => {
                let Some(&place) = self.available(queue).first() else {
                    return Some(Err(2033));
                };
                self.messages[place].got_by = Some(app);
                return Some(Ok(if in_syncpoint {
                    self.messages[place].body.clone()
                } else {
                    self.messages.remove(place).body
                }));
            }
            Step::Commit(app) | Step::BackOut(app) => {
                let (commits, doomed) = (
                    matches!(step, Step::Commit(_)),
                    std::mem::take(&mut self.doomed[app]),
                );
                self.end_unit(app, commits && !doomed);
                return (commits && doomed).then_some(Err(2003));
            }
            Step::Backup { .. } => {}
            Step::Fail(structure) => self.fail(structure),
            Step::Recover => self.failed = [false; 3],
            Step::Reopen { .. } => {
                (0..STRUCTURES.len()).for_each(|structure| self.fail(structure));
                (self.failed, self.doomed) = Default::default();
            }
        }
        None
    }
}

/// Long enough that a few fill a segment.
fn body(number: u32) -> String {
    format!("{number:<200}")
}

impl ReferenceStateMachine for Model {
    type State = Self;
    type Transition = Step;

    fn init_state() -> BoxedStrategy<Self> {
        Just(Self::default()).boxed()
    }

    fn transitions(_: &Self) -> BoxedStrategy<Step> {
        let (app, queue, mostly) = (
            || 0..MEMBERS.len(),
            || 0..QUEUES.len(),
            || prop::bool::weighted(0.7),
        );
        prop_oneof![
            12 => (app(), queue(), mostly(), 0..3_u8, mostly()).prop_map(|(app, queue, persistent, priority, in_syncpoint)| {
                Step::Put { app, queue, persistent, priority, in_syncpoint }
            }),
            7 => (app(), queue(), mostly()).prop_map(|(app, queue, in_syncpoint)| Step::Get { app, queue, in_syncpoint }),
            6 => app().prop_map(Step::Commit),
            2 => app().prop_map(Step::BackOut),
            2 => prop_oneof![Just(0), Just(5), Just(30_000)].prop_map(|exclint_ms| Step::Backup { exclint_ms }),
            1 => (0..STRUCTURES.len()).prop_map(Step::Fail),
            3 => Just(Step::Recover),
            1 => any::<bool>().prop_map(|cleanly| Step::Reopen { cleanly }),
        ]
        .boxed()
    }

    fn apply(mut model: Self, step: &Step) -> Self {
        model.answer = model.take(step);
        model
    }
}

struct Engine {
    connections: Vec<Connection>,
    group: Group,
    puts: u32,
    directory: tempfile::TempDir,
}

struct Subject(Engine, tokio::runtime::Runtime);

impl Engine {
    async fn open(directory: tempfile::TempDir, puts: u32) -> Self {
        let mut layout = layout();
        layout
            .structures
            .values_mut()
            .for_each(|structure| structure.recauto = false);
        let group = GroupOptions::new(layout)
            .members(MEMBERS.len())
            .segment_bytes(1024)
            .open(&directory)
            .await
            .unwrap();
        Self {
            connections: MEMBERS
                .iter()
                .map(|member| group.connect_to(member).unwrap())
                .collect(),
            group,
            puts,
            directory,
        }
    }

    async fn handle(&mut self, app: usize, queue: usize) -> Result<Queue, u16> {
        self.connections[app]
            .open(QUEUES[queue], Access::OUTPUT | Access::INPUT)
            .await
            .map_err(|error| error.reason().code())
    }

    async fn take(&mut self, step: Step) -> Result<Option<String>, u16> {
        let syncpoint = |in_syncpoint| {
            if in_syncpoint {
                Syncpoint::Yes
            } else {
                Syncpoint::No
            }
        };
        let usable = |failed: bool| {
            self.group
                .structures()
                .into_iter()
                .filter(move |s| &*s.name != "LOST" && s.available != failed)
        };
        match step {
            Step::Put {
                app,
                queue,
                persistent: kept,
                priority,
                in_syncpoint,
            } => {
                let (handle, message) = (
                    self.handle(app, queue).await?,
                    persistent(&body(self.puts)).persistent(kept),
                );
                let put = self.connections[app].put(
                    &handle,
                    message.priority(priority),
                    syncpoint(in_syncpoint),
                );
                put.await.map_err(|error| error.reason().code())?;
                self.puts += 1;
            }
            Step::Get {
                app,
                queue,
                in_syncpoint,
            } => {
                let handle = self.handle(app, queue).await?;
                let got = self.connections[app]
                    .get(&handle, syncpoint(in_syncpoint))
                    .await;
                return Ok(String::from_utf8(
                    got.map_err(|error| error.reason().code())?.body().to_vec(),
                )
                .ok());
            }
            Step::Commit(app) => self.connections[app]
                .commit()
                .await
                .map_err(|error| error.reason().code())?,
            Step::BackOut(app) => self.connections[app].back_out().await.unwrap(),
            Step::Backup { exclint_ms } => {
                for structure in usable(false) {
                    let request = BackupRequest::of(&structure.name)
                        .exclint(Duration::from_millis(exclint_ms));
                    self.group
                        .backup(request.on(MEMBERS[self.puts as usize % 2]))
                        .await
                        .unwrap();
                }
            }
            Step::Fail(structure) => {
                fail(&self.group, &format!("structure:{}", STRUCTURES[structure])).await
            }
            Step::Recover => {
                let failed: Vec<_> = usable(true).map(|structure| structure.name).collect();
                if !failed.is_empty() {
                    self.group
                        .recover(failed.iter().map(|name| &**name))
                        .await
                        .unwrap();
                }
            }
            Step::Reopen { cleanly: true } => self.group.close().await.unwrap(),
            Step::Reopen { cleanly: false } => {}
        }
        Ok(None)
    }
}

impl StateMachineTest for Subject {
    type SystemUnderTest = Self;
    type Reference = Model;

    fn init_test(_: &Model) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        Self(
            runtime.block_on(Engine::open(tempfile::tempdir().unwrap(), 0)),
            runtime,
        )
    }

    fn apply(Self(mut engine, runtime): Self, model: &Model, step: Step) -> Self {
        assert_eq!(
            runtime.block_on(engine.take(step.clone())).transpose(),
            model.answer
        );
        if let Step::Reopen { .. } = step {
            let Engine {
                connections,
                group,
                puts,
                directory,
            } = engine;
            drop((connections, group));
            engine = runtime.block_on(Engine::open(directory, puts));
        }
        Self(engine, runtime)
    }

    fn check_invariants(Self(engine, runtime): &Self, model: &Model) {
        for queue in (0..QUEUES.len()).filter(|&queue| !model.failed[STRUCTURE_OF[queue]]) {
            let expected: Vec<_> = model
                .available(queue)
                .into_iter()
                .map(|place| &*model.messages[place].body)
                .collect();
            assert_eq!(
                runtime.block_on(contents(&engine.group, QUEUES[queue])),
                expected
            );
            let depth = model
                .messages
                .iter()
                .filter(|entry| entry.queue == queue && entry.got_by.is_none())
                .count();
            assert_eq!(
                engine.group.queue(QUEUES[queue]).unwrap().depth,
                depth as u64
            );
        }
    }
}

prop_state_machine! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn the_engine_agrees_with_a_plain_model(sequential 50..200 => Subject);
}
