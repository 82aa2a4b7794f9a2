//! An application that follows a script, and enters each call in the history.

use std::{fmt::Display, sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};

use super::{
    case::{Call, Case, Ending, MODEL, Stream, Unit},
    check::{BrokenRule, Rule},
    history::{About, History, Moment, Sent, Sighting, Span, Tick, body_of},
    temporary,
};
use crate::{
    client::{
        Access, Browse, CallError, CommitError, Connection, Get, Group, Queue, Resolution,
        Syncpoint,
    },
    model::{
        definition::{DefinitionType, Delivery, IndexType, expiry_cap},
        id::Id,
        message::{Message, Received},
        reason::Reason,
    },
};

/// Keeps a script from being used up by one outage.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_micros(600);

/// What a trial's tasks share.
pub(super) struct Scene {
    pub case: Case,
    pub group: Group,
    pub history: Arc<Mutex<History>>,
}

pub(super) struct Client<'a> {
    scene: &'a Scene,
    name: String,
    home: usize,
    connection: Option<Connection>,
    /// By queue.
    handles: Vec<Option<Queue>>,
    unit: usize,
}

/// A get or a locking browse that is under way. Unless it is answered, it is entered as cut short.
struct Taking<'a> {
    scene: &'a Scene,
    queue: usize,
    began: Tick,
    is_answered: bool,
}

impl Taking<'_> {
    fn end(mut self, outcome: &Result<Received, Reason>) {
        self.is_answered = !matches!(
            outcome,
            Err(Reason::ConnectionBroken | Reason::FacilityNotAvailable | Reason::StructureFailed)
        );
    }
}

impl Drop for Taking<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            let (mut history, now) = self.scene.enter();
            history.cut_short.push(Span {
                queue: self.queue,
                began: self.began,
                ended: now.tick,
            });
        }
    }
}

impl Scene {
    /// The history, with the moment at which it was taken.
    pub fn enter(&self) -> (MutexGuard<'_, History>, Moment) {
        let mut history = self.history.lock();
        let moment = history.moment(self.group.now());
        (history, moment)
    }

    /// Gives a prepared unit the outcome that its coordinator chose. Says whether that is known to have worked.
    pub async fn resolve(&self, unit: usize) -> bool {
        let decision = {
            let (mut history, now) = self.enter();
            history.units[unit].deciding.get_or_insert(now.tick);
            history.units[unit].outcome.unwrap_or(Resolution::BackOut)
        };
        let outcome = self.group.resolve(&unit.to_string(), decision).await;
        let (mut history, now) = self.enter();
        history.narrate(now.time, About::Unit(unit), || {
            format!("coordinator: {decision:?} u{unit}: {}", told(&outcome))
        });
        if outcome.is_ok() {
            history.units[unit].ended = Some(now.tick);
        }
        outcome.is_ok()
    }
}

impl<'a> Client<'a> {
    pub fn new(scene: &'a Scene, name: String, number: usize) -> Self {
        let handles = scene.case.queues.iter().map(|_| None).collect();
        let unit = scene.history.lock().begin_unit();
        Self {
            scene,
            name,
            home: number % scene.case.members.len(),
            connection: None,
            handles,
            unit,
        }
    }

    pub async fn perform(&mut self, unit: &Unit) {
        let mut outcome = Ok(());
        for &call in &unit.calls {
            outcome = self.call(call).await;
            match outcome {
                Err(Reason::ConnectionBroken | Reason::QueueManagerNotAvailable) => break,
                Err(Reason::StructureFailed | Reason::FacilityNotAvailable) => self.recoil().await,
                _ => {}
            }
        }
        if outcome != Err(Reason::ConnectionBroken) {
            outcome = outcome.and(self.end_unit(unit.ending).await);
        }
        if matches!(
            outcome,
            Err(Reason::ConnectionBroken | Reason::QueueManagerNotAvailable)
        ) {
            self.abend();
            self.recoil().await;
        } else if self.scene.case.closes_queues {
            self.handles.fill_with(|| None);
        }
    }

    pub async fn call(&mut self, call: Call) -> Result<(), Reason> {
        self.scene.history.lock().operations += 1;
        match call {
            Call::Put {
                stream,
                priority,
                lifetime,
                syncpoint,
            } => self.put(stream, priority, lifetime, syncpoint).await,
            Call::Get {
                queue,
                syncpoint,
                wait,
                latest_only,
            } => self.get(queue, syncpoint, wait, latest_only).await,
            Call::Browse { queue, lock } => self.browse(queue, lock).await,
            Call::Temporary { syncpoint } => {
                let scene = self.scene;
                temporary::exercise(scene, self.connected()?, syncpoint).await
            }
            Call::Resolve => {
                let unit = self.scene.history.lock().abandoned.pop();
                if let Some(unit) = unit
                    && !self.scene.resolve(unit).await
                {
                    self.scene.history.lock().abandoned.insert(0, unit);
                }
                Ok(())
            }
        }
    }

    async fn recoil(&mut self) {
        self.handles.fill_with(|| None);
        self.scene.group.sleep(PAUSE_AFTER_FAILURE).await;
    }

    fn abend(&mut self) {
        self.connection = None;
        self.handles.fill_with(|| None);
        self.unit = self.scene.history.lock().begin_unit();
    }

    fn connected(&mut self) -> Result<&mut Connection, Reason> {
        let Scene { case, group, .. } = self.scene;
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => group
                .connect_to(&case.members[self.home])
                .or_else(|_| group.connect())
                .map_err(reason)?,
        };
        Ok(self.connection.insert(connection))
    }

    async fn ready(&mut self, queue: usize) -> Result<(&mut Connection, &Queue), Reason> {
        let case = &self.scene.case;
        let handle = match self.handles[queue].take() {
            Some(handle) => handle,
            None => open(case, self.connected()?, queue).await.map_err(reason)?,
        };
        let connection = self
            .connection
            .as_mut()
            .ok_or(Reason::QueueManagerNotAvailable)?;
        Ok((connection, self.handles[queue].insert(handle)))
    }

    async fn put(
        &mut self,
        stream: Stream,
        priority: u8,
        lifetime: Option<Duration>,
        syncpoint: Syncpoint,
    ) -> Result<(), Reason> {
        let scene = self.scene;
        let open_unit = self.unit;
        let Stream {
            queue,
            persistent,
            length,
        } = stream;
        let (connection, handle) = self.ready(queue).await?;
        let name = &scene.case.queues[queue];
        let alone = !syncpoint.covers(persistent);
        let (number, unit) = {
            let (mut history, began) = scene.enter();
            let definition = &scene.case.layout.queues[name];
            let unit = if alone {
                history.begin_unit()
            } else {
                open_unit
            };
            if alone {
                (history.units[unit].outcome, history.units[unit].deciding) =
                    (None, Some(began.tick));
            }
            let level = if definition.msgdlvsq == Delivery::Fifo {
                0
            } else {
                priority
            };
            let lifetime = lifetime
                .into_iter()
                .chain(expiry_cap(definition.capexpry))
                .min();
            let ended = Moment {
                tick: u32::MAX,
                time: Duration::MAX,
            };
            history.messages.push(Sent {
                queue,
                persistent,
                length,
                level,
                lifetime,
                unit: Some(unit),
                began,
                ended,
            });
            (history.messages.len() - 1, unit)
        };
        let mut message = Message::new(body_of(number, length).collect::<Vec<_>>());
        (message.padding, message.expiry) = (length - message.body.len() as u32, lifetime);
        let message = message
            .persistent(persistent)
            .priority(priority)
            .correl_id(correl_id(number));
        let outcome = connection
            .put(handle, message, syncpoint)
            .await
            .map(drop)
            .map_err(reason);

        let (mut history, now) = scene.enter();
        match outcome {
            Ok(()) if alone => {
                (history.units[unit].outcome, history.units[unit].ended) =
                    (Some(Resolution::Commit), Some(now.tick))
            }
            Ok(()) | Err(Reason::ConnectionBroken) => {}
            Err(_) => history.messages[number].unit = None,
        }
        history.messages[number].ended = now;
        history.narrate(now.time, About::Message(number), || {
            let kind = if persistent { "P" } else { "NP" };
            let within = within((!alone).then_some(unit));
            format!(
                "{}: put m{number} ({kind}, priority {priority}) on {name} {within}: {}",
                self.name,
                told(&outcome)
            )
        });
        outcome
    }

    async fn get(
        &mut self,
        queue: usize,
        syncpoint: Syncpoint,
        wait: Duration,
        latest_only: bool,
    ) -> Result<(), Reason> {
        let scene = self.scene;
        let open_unit = self.unit;
        let (connection, handle) = self.ready(queue).await?;
        let indexed =
            scene.case.layout.queues[&scene.case.queues[queue]].indxtype == IndexType::CorrelId;
        let (began, wanted) = {
            let (mut history, began) = scene.enter();
            let latest = || {
                history
                    .messages
                    .iter()
                    .rposition(|message| message.queue == queue)
            };
            let wanted = (latest_only && indexed).then(latest).flatten();
            history
                .blind_gets
                .extend((syncpoint == Syncpoint::No).then_some((queue, began.tick)));
            (began, wanted)
        };
        let options = Get::new(syncpoint)
            .wait(wait)
            .correl_id(wanted.map_or(Id::NONE, correl_id));
        let taking = Taking {
            scene,
            queue,
            began: began.tick,
            is_answered: false,
        };
        let outcome = connection.get(handle, options).await.map_err(reason);
        taking.end(&outcome);

        let (mut history, now) = scene.enter();
        if wanted.is_none() && matches!(outcome, Err(Reason::NoMessageAvailable)) {
            history.misses.push(Span {
                queue,
                began: began.tick,
                ended: now.tick,
            });
        }
        if !matches!(outcome, Err(Reason::ConnectionBroken)) {
            history.blind_gets.retain(|&(_, tick)| tick != began.tick);
        }
        let received = outcome.inspect_err(|error| {
            history.narrate(now.time, About::Nothing, || {
                format!(
                    "{}: get from {}: {}",
                    self.name,
                    scene.case.queues[queue],
                    error.code()
                )
            });
        })?;
        let alone = !syncpoint.covers(received.is_persistent());
        let unit = if alone {
            history.begin_unit()
        } else {
            open_unit
        };
        if alone {
            history.units[unit].outcome = Some(Resolution::Commit);
        }
        let sighting = |message| Sighting {
            message,
            held_by: Some(unit),
            unselective: wanted.is_none(),
            began,
            ended: now.tick,
        };
        if let Some(message) = identify(&mut history, queue, &received, wanted) {
            // On a private queue a unit may get its own put, and then it is as if that had never been made.
            if scene.case.owner_of(queue).is_some() && history.messages[message].unit == Some(unit)
            {
                history.messages[message].unit = None;
            } else {
                history.sightings.push(sighting(message));
            }
            history.narrate(now.time, About::Message(message), || {
                format!(
                    "{}: got m{message} {}",
                    self.name,
                    within((!alone).then_some(unit))
                )
            });
        }
        Ok(())
    }

    async fn browse(&mut self, queue: usize, lock: bool) -> Result<(), Reason> {
        let scene = self.scene;
        let name = self.name.clone();
        let (connection, handle) = self.ready(queue).await?;
        let began = scene.enter().1;
        let options = if lock {
            Browse::first().lock()
        } else {
            Browse::first()
        };
        let taking = Taking {
            scene,
            queue,
            began: began.tick,
            is_answered: !lock,
        };
        let outcome = connection.browse(handle, options).await.map_err(reason);
        if lock {
            taking.end(&outcome);
        }
        if matches!(outcome, Err(Reason::NoMessageAvailable)) {
            let (mut history, now) = scene.enter();
            history.misses.push(Span {
                queue,
                began: began.tick,
                ended: now.tick,
            });
        }
        let received = outcome?;
        let held_by = {
            let (mut history, now) = scene.enter();
            let held_by = lock.then(|| history.begin_unit());
            if let Some(message) = identify(&mut history, queue, &received, None) {
                history.sightings.push(Sighting {
                    message,
                    held_by,
                    unselective: true,
                    began,
                    ended: now.tick,
                });
                let verb = if lock { "locked" } else { "browsed" };
                history.narrate(now.time, About::Message(message), || {
                    format!("{name}: {verb} m{message}")
                });
            }
            held_by
        };
        if let Some(unit) = held_by {
            scene.group.sleep(PAUSE_AFTER_FAILURE).await;
            connection.unlock(handle).map_err(reason)?;
            let (mut history, now) = scene.enter();
            history.units[unit].ended = Some(now.tick);
        }
        Ok(())
    }

    pub async fn end_unit(&mut self, ending: Ending) -> Result<(), Reason> {
        let scene = self.scene;
        let unit = self.unit;
        {
            let mut history = scene.history.lock();
            history.operations += 1;
            self.unit = history.begin_unit();
        }
        let (outcome, leaves) = match ending {
            Ending::Commit => (self.decide(unit, Resolution::Commit, false).await, false),
            Ending::BackOut => (self.decide(unit, Resolution::BackOut, false).await, false),
            Ending::Abend => (Ok(()), true),
            Ending::Prepare {
                decision,
                abandoned,
            } => {
                let mut outcome = self.prepare(unit, decision).await;
                if outcome.is_ok() && !abandoned {
                    outcome = self.decide(unit, decision, true).await;
                }
                if abandoned || outcome == Err(Reason::ConnectionBroken) {
                    scene.history.lock().abandoned.push(unit);
                }
                (outcome, abandoned)
            }
        };
        let (mut history, now) = scene.enter();
        history.narrate(now.time, About::Unit(unit), || {
            format!("{}: {ending:?} u{unit}: {}", self.name, told(&outcome))
        });
        drop(history);
        if leaves {
            self.abend();
        }
        outcome
    }

    /// Until the vote is known to be yes, the coordinator presumes a back-out.
    async fn prepare(&mut self, unit: usize, decision: Resolution) -> Result<(), Reason> {
        let connection = self
            .connection
            .as_mut()
            .ok_or(Reason::QueueManagerNotAvailable)?;
        connection
            .prepare(&unit.to_string())
            .await
            .map_err(CommitError::reason)?;
        self.scene.history.lock().units[unit].outcome = Some(decision);
        Ok(())
    }

    /// A prepared unit must end as decided, whatever the answer.
    async fn decide(
        &mut self,
        unit: usize,
        decision: Resolution,
        prepared: bool,
    ) -> Result<(), Reason> {
        let connection = self
            .connection
            .as_mut()
            .ok_or(Reason::QueueManagerNotAvailable)?;
        if decision == Resolution::Commit {
            let (mut history, now) = self.scene.enter();
            (history.units[unit].outcome, history.units[unit].deciding) =
                (prepared.then_some(decision), Some(now.tick));
        }
        let answer = match decision {
            Resolution::Commit => connection.commit().await,
            Resolution::BackOut => connection
                .back_out()
                .await
                .map_err(|error| CommitError::BackedOut(error.reason())),
        };
        let (mut history, now) = self.scene.enter();
        let record = &mut history.units[unit];
        match answer {
            Ok(()) => (record.outcome, record.ended) = (Some(decision), Some(now.tick)),
            Err(CommitError::BackedOut(_)) if !prepared => {
                record.outcome = Some(Resolution::BackOut)
            }
            Err(_) => {}
        }
        answer.map_err(CommitError::reason)
    }
}

async fn open(case: &Case, connection: &mut Connection, queue: usize) -> Result<Queue, CallError> {
    let name = &case.queues[queue];
    let access = Access::OUTPUT | Access::INPUT_SHARED | Access::BROWSE;
    let is_its_to_make = case.layout.queues[name].deftype == DefinitionType::Permanent
        && case.owner_of(queue) == Some(connection.member());
    match connection.open(name, access).await {
        Err(error) if error.reason() == Reason::UnknownObjectName && is_its_to_make => {
            connection.open_dynamic(MODEL, name, access).await
        }
        opened => opened,
    }
}

fn correl_id(message: usize) -> Id {
    Id::from(message as u64 + 1)
}

/// The message's number, unless it is not what was put on that queue or not the one `wanted`.
fn identify(
    history: &mut History,
    queue: usize,
    received: &Received,
    wanted: Option<usize>,
) -> Option<usize> {
    let id = received.correl_id();
    let number = u64::from_be_bytes(*id.0.last_chunk()?).wrapping_sub(1) as usize;
    let is_right = history.messages.get(number).is_some_and(|sent| {
        (id, sent.queue, sent.persistent) == (correl_id(number), queue, received.is_persistent())
            && body_of(number, sent.length).eq(received.body().iter().copied())
            && wanted.is_none_or(|wanted| wanted == number)
    });
    if !is_right {
        let text =
            format!("the message with CorrelId {id} is not as it was put, or was not asked for");
        history
            .first_broken_rule
            .get_or_insert(BrokenRule::of(Rule::Invented, text));
    }
    is_right.then_some(number)
}

fn reason(error: CallError) -> Reason {
    error.reason()
}

fn within(unit: Option<usize>) -> String {
    unit.map_or("outside syncpoint".to_owned(), |unit| format!("in u{unit}"))
}

fn told(outcome: &Result<(), impl Display>) -> String {
    outcome
        .as_ref()
        .map_or_else(ToString::to_string, |()| "ok".to_owned())
}
