//! The trials of leases, retries and encryption. Each message must end consumed once, expired, or poisoned once.
//!
//! They follow the same scripts as the others: a put is a send, a get is a lease, and a unit's ending settles the
//! leases that it took. Each application has a broker of its own, which crashes with it.

mod audit;

use std::time::Duration;

use self::audit::Fate;
pub(super) use self::audit::{Parcel, audit};
use super::{
    case::{Call, Ending, NOTICES, Stream, Unit},
    client::Scene,
    history::About,
};
use crate::{
    client::CommitError,
    delivery::{Broker, Lease, LeaseError},
    model::{id::Id, message::Message, reason::Reason},
};

const LEASE_TIME: Duration = Duration::from_millis(4);
const DELAY: Duration = Duration::from_millis(3);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_micros(600);
/// What no file may hold if the structure is encrypted.
const SECRET: &str = "a secret";

/// These are never acknowledged.
fn is_poison(parcel: usize) -> bool {
    parcel.is_multiple_of(7)
}

fn parcel_of(id: Id) -> usize {
    id.0.last_chunk()
        .map_or(0, |&bytes| u64::from_be_bytes(bytes))
        .wrapping_sub(1) as usize
}

pub(super) struct Worker<'a> {
    scene: &'a Scene,
    name: String,
    broker: Broker,
}

impl<'a> Worker<'a> {
    pub fn new(scene: &'a Scene, name: String) -> Self {
        Self {
            scene,
            name,
            broker: Broker::new(&scene.group),
        }
    }

    pub async fn perform(&self, unit: &Unit) {
        let mut leases = Vec::new();
        for &call in &unit.calls {
            self.scene.history.lock().operations += 1;
            let outcome = match call {
                Call::Put {
                    stream,
                    priority,
                    lifetime,
                    ..
                } => self.send(stream, priority, lifetime).await,
                Call::Get { queue, wait, .. } => self
                    .lease(queue, wait)
                    .await
                    .map(|lease| leases.push(lease)),
                Call::Browse { queue, lock: true } => self.send_back(queue).await,
                Call::Browse { .. } | Call::Resolve | Call::Temporary { .. } => Ok(()),
            };
            if outcome.is_err_and(|reason| reason != Reason::NoMessageAvailable) {
                self.scene.group.sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        for lease in leases {
            self.settle(lease, unit.ending).await;
        }
    }

    fn narrate(&self, parcel: usize, text: impl FnOnce() -> String) {
        let line = || format!("{}: m{parcel} {}", self.name, text());
        self.scene
            .history
            .lock()
            .narrate(self.scene.group.now(), About::Message(parcel), line);
    }

    async fn send(
        &self,
        Stream {
            queue, persistent, ..
        }: Stream,
        priority: u8,
        lifetime: Option<Duration>,
    ) -> Result<(), Reason> {
        let Scene {
            case,
            group,
            history,
        } = self.scene;
        let (number, delay) = {
            let parcels = &mut history.lock().parcels;
            let delay = if parcels.len().is_multiple_of(4) {
                DELAY
            } else {
                Duration::ZERO
            };
            parcels.push(Parcel::new(
                queue,
                persistent,
                lifetime.is_some(),
                group.now() + delay,
            ));
            (parcels.len() - 1, delay)
        };
        let name = &case.queues[queue];
        let id = Id::from(number as u64 + 1);
        let is_secret = case
            .layout
            .structure_of(name)
            .is_some_and(|(_, structure)| structure.encrypt);
        let text = if is_secret { SECRET } else { "open" };
        let message = Message {
            expiry: lifetime,
            ..Message::new(text)
        }
        .property("note", text);
        let message = message.id(id).persistent(persistent).priority(priority);
        let notices = case
            .layout
            .queues
            .get_key_value(NOTICES)
            .map(|(name, _)| name.clone());
        let outcome = self
            .broker
            .send(
                name,
                notices.into_iter().fold(message, Message::reply_to),
                delay,
            )
            .await;
        let outcome = outcome.map(drop).map_err(|error| error.reason());
        history.lock().parcels[number].sent = match outcome {
            Ok(()) => Fate::Done,
            Err(Reason::ConnectionBroken) => Fate::Unknown,
            Err(_) => Fate::NotDone,
        };
        self.narrate(number, || {
            format!(
                "sent to {name}, {}, after {delay:?}: {outcome:?}",
                if persistent { "P" } else { "NP" }
            )
        });
        outcome
    }

    async fn lease(&self, queue: usize, wait: Duration) -> Result<Lease, Reason> {
        let Scene {
            case,
            group,
            history,
        } = self.scene;
        let lease = self
            .broker
            .lease(&case.queues[queue], LEASE_TIME, wait)
            .await
            .map_err(|error| error.reason())?;
        let number = parcel_of(lease.message.id());
        audit::check_delivery(&mut history.lock(), case, queue, &lease, group.now());
        self.narrate(number, || format!("leased, delivery {}", lease.deliveries));
        Ok(lease)
    }

    async fn send_back(&self, queue: usize) -> Result<(), Reason> {
        let case = &self.scene.case;
        let policy = case.layout.queues[&case.queues[queue]].retry_policy();
        let Some(poison_queue) = policy
            .as_ref()
            .and_then(|policy| policy.poison_queue.as_ref())
        else {
            return Ok(());
        };
        self.scene.history.lock().poison_was_sent_back = true;
        self.broker
            .send_back(poison_queue, None)
            .await
            .map(drop)
            .map_err(|error| error.reason())
    }

    async fn settle(&self, lease: Lease, ending: Ending) {
        let Scene { group, history, .. } = self.scene;
        let number = parcel_of(lease.message.id());
        match ending {
            Ending::Abend => return self.narrate(number, || "left to lapse".to_owned()),
            Ending::Prepare { .. } if self.broker.extend(lease.id, 2 * LEASE_TIME).is_ok() => {
                group.sleep(LEASE_TIME).await
            }
            _ => {}
        }
        if ending == Ending::BackOut || is_poison(number) {
            let outcome = self.broker.reject(lease.id, "it was rejected").await;
            return self.narrate(number, || format!("rejected: {outcome:?}"));
        }
        let Some(place) = history
            .lock()
            .parcels
            .get_mut(number)
            .map(Parcel::begin_acknowledgement)
        else {
            return;
        };
        let outcome = self.broker.acknowledge(lease.id).await;
        history.lock().parcels[number].acknowledgements[place] = match outcome {
            Ok(()) => Fate::Done,
            Err(LeaseError::Broken(CommitError::OutcomeUnknown)) => Fate::Unknown,
            Err(_) => Fate::NotDone,
        };
        self.narrate(number, || format!("acknowledged: {outcome:?}"));
    }
}
