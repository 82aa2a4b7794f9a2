//! A subscription: gets under syncpoint, as far as its window goes.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, mpsc},
    task::JoinHandle,
};

use super::{
    End,
    arrivals::{Arrival, Delivery, Unwritten},
    terms::{Acknowledgement, Terms},
};
use crate::{
    client::{Access, Connection, Get, Queue, Syncpoint, UnitOfWork},
    delivery::{Broker, Taken},
    model::reason::Reason,
};

/// A subscription gets no more while this much of what it has got is waiting for the socket.
const MAX_UNWRITTEN_BYTES: usize = 32 << 20;

pub(super) struct Subscription {
    terms: Arc<Terms>,
    task: JoinHandle<()>,
}

struct Feed {
    broker: Broker,
    queue: Queue,
    /// Each get is split off from it.
    unit: UnitOfWork,
    get: Get,
    credit: Arc<Semaphore>,
    /// In bytes, and what the last delivery has yet to take of it.
    room: Arc<Semaphore>,
    owed_bytes: u32,
    terms: Arc<Terms>,
    arrivals: mpsc::UnboundedSender<Arrival>,
}

impl Subscription {
    /// The first get is tried here, so that a refusal comes in place of the receipt.
    pub async fn open(
        terms: Terms,
        broker: Broker,
        connection: &mut Connection,
        arrivals: mpsc::UnboundedSender<Arrival>,
    ) -> Result<Self, End> {
        let mut get = Get::new(Syncpoint::Yes).correl_id(terms.selected());
        if terms.acknowledgement() == Acknowledgement::Automatic {
            get = get.refusing_persistent();
        }
        let mut unit = connection.begin_unit();
        // A delivery starts to count once the client is working on it.
        unit.count_back_outs(false);
        let queue = connection.open(terms.queue(), Access::INPUT).await?;
        let credit = Arc::new(Semaphore::new(terms.window()));
        let terms = Arc::new(terms);
        let mut feed = Feed {
            broker,
            queue,
            unit,
            get,
            credit,
            room: Arc::new(Semaphore::new(MAX_UNWRITTEN_BYTES)),
            owed_bytes: 0,
            terms: Arc::clone(&terms),
            arrivals,
        };
        feed.get_one(Duration::ZERO).await?;
        Ok(Self {
            terms,
            task: tokio::spawn(feed.run()),
        })
    }

    pub fn terms(&self) -> Arc<Terms> {
        Arc::clone(&self.terms)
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
    async fn run(mut self) {
        loop {
            if let Err(end) = self.get_one(Duration::MAX).await {
                return self.send(Err(end));
            }
        }
    }

    async fn get_one(&mut self, wait: Duration) -> Result<(), End> {
        let owed_bytes = std::mem::take(&mut self.owed_bytes);
        self.room
            .acquire_many(owed_bytes)
            .await
            .map_err(|_| End::Gone)?
            .forget();
        let credit = Arc::clone(&self.credit)
            .acquire_owned()
            .await
            .map_err(|_| End::Gone)?;
        let message = match self.queue.get_in(&mut self.unit, self.get.wait(wait)).await {
            Ok(message) => message,
            Err(error) if error.reason() == Reason::NoMessageAvailable => return Ok(()),
            Err(error) if error.reason() == Reason::PersistentNotAllowed => {
                return Err(End::refused(format_args!(
                    "the next message on {} is persistent, and stays queued. With ack:auto a lost connection would \
                     lose it; subscribe with ack:client-individual, and send an ACK for each message",
                    self.terms.queue()
                )));
            }
            Err(error) => return Err(error.into()),
        };
        let taken = Taken {
            unit: self.unit.split_off_get()?,
            queue: self.terms.queue().clone(),
            message,
        };
        if let Some(taken) = self.broker.screen(taken).await {
            self.owed_bytes = taken.message.body().len() as u32;
            let unwritten = Some(Unwritten::new(&self.room, self.owed_bytes));
            self.send(Ok(Delivery {
                taken,
                credit,
                unwritten,
            }));
        }
        Ok(())
    }

    fn send(&self, outcome: Result<Delivery, End>) {
        // The session closes its subscriptions before it stops receiving.
        let _ = self.arrivals.send((Arc::clone(&self.terms), outcome));
    }
}
