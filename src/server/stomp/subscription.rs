//! A subscription: gets under syncpoint, as far as its credit goes.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::JoinHandle,
};

use super::{
    End,
    codec::Frame,
    headers::{invalid, queue_of, required, selected_id},
};
use crate::{
    delivery::{Broker, Taken, queue_name},
    group::{Access, Connection, Get, Queue, Syncpoint},
    model::{name::QueueName, reason::Reason},
};

const MAX_PREFETCH: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Acknowledgement {
    Automatic,
    Cumulative,
    Individual,
}

/// What the SUBSCRIBE frame said.
pub(super) struct Terms {
    pub id: String,
    pub destination: String,
    pub acknowledgement: Acknowledgement,
}

/// A message and the unit of work that holds it. Dropping it backs the get out and gives the credit back.
pub(super) struct Delivery {
    pub taken: Taken,
    pub terms: Arc<Terms>,
    pub credit: OwnedSemaphorePermit,
}

pub(super) type Deliveries = mpsc::UnboundedSender<Result<Delivery, End>>;

pub(super) struct Subscription {
    pub terms: Arc<Terms>,
    task: JoinHandle<()>,
}

struct Feed {
    broker: Broker,
    name: QueueName,
    queue: Queue,
    connection: Connection,
    get: Get,
    credit: Arc<Semaphore>,
    terms: Arc<Terms>,
}

impl Subscription {
    /// The first get is tried here, so that a refusal comes in place of the receipt.
    pub async fn open(
        frame: &Frame,
        broker: Broker,
        mut connection: Connection,
        deliveries: Deliveries,
    ) -> Result<Self, End> {
        let acknowledgement = match frame.header("ack").unwrap_or("auto") {
            "auto" => Acknowledgement::Automatic,
            "client" => Acknowledgement::Cumulative,
            "client-individual" => Acknowledgement::Individual,
            other => return Err(invalid("ack", other, "use auto, client or client-individual")),
        };
        let stated = frame.header("prefetch-count").unwrap_or("1");
        let prefetch = stated.parse().ok().filter(|count| (1..=MAX_PREFETCH).contains(count));
        let prefetch =
            prefetch.ok_or_else(|| invalid("prefetch-count", stated, format_args!("use 1 to {MAX_PREFETCH}")))?;
        let (id, destination) = (required(frame, "id")?.to_owned(), required(frame, "destination")?.to_owned());
        let get = Get::new(Syncpoint::Yes).correl_id(selected_id(frame)?);
        let name = queue_name(queue_of(&destination)?)?;
        let queue = connection.open(&name, Access::INPUT).await?;

        let terms = Arc::new(Terms { id, destination, acknowledgement });
        let mut feed = Feed {
            broker,
            name,
            queue,
            connection,
            get,
            credit: Arc::new(Semaphore::new(prefetch)),
            terms: Arc::clone(&terms),
        };
        // The session closes its subscriptions before it stops receiving.
        let send = move |delivery| _ = deliveries.send(delivery);
        feed.next(Duration::ZERO).await?.map(Ok).into_iter().for_each(&send);
        let task = tokio::spawn(async move {
            loop {
                match feed.next(Duration::MAX).await {
                    Ok(delivery) => delivery.map(Ok).into_iter().for_each(&send),
                    Err(end) => return send(Err(end)),
                }
            }
        });
        Ok(Self { terms, task })
    }

    /// Once this returns the queue is closed.
    pub async fn close(mut self) {
        self.task.abort();
        let _ = (&mut self.task).await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Feed {
    async fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, End> {
        let credit = Arc::clone(&self.credit).acquire_owned().await.map_err(|_| End::Parted)?;
        match self.connection.get(&self.queue, self.get.wait(wait)).await {
            Ok(message) => {
                let taken = Taken { work: self.connection.split_off_get()?, queue: self.name.clone(), message };
                Ok(self.broker.screen(taken).await.map(|taken| Delivery {
                    taken,
                    terms: Arc::clone(&self.terms),
                    credit,
                }))
            }
            Err(error) if error.reason() == Reason::NoMessageAvailable => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
