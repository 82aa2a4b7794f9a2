//! What a connection's subscriptions have got, on its way to the client.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::{End, terms::Terms};
use crate::delivery::Taken;

/// A message and the unit of work that holds it. Dropping it backs the get out and gives the credit back.
pub(super) struct Delivery {
    pub taken: Taken,
    pub credit: OwnedSemaphorePermit,
    /// `None` once it has been given to the socket.
    pub unwritten: Option<Unwritten>,
}

/// A delivery's share of the bytes that its subscription may get ahead of the socket. Dropping it gives that back.
pub(super) struct Unwritten {
    room: Arc<Semaphore>,
    bytes: u32,
}

impl Unwritten {
    pub fn new(room: &Arc<Semaphore>, bytes: u32) -> Self {
        Self {
            room: Arc::clone(room),
            bytes,
        }
    }
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        self.room.add_permits(self.bytes as usize);
    }
}

/// A subscription's next message, or why it has ended.
pub(super) type Arrival = (Arc<Terms>, Result<Delivery, End>);

/// Each subscription's window bounds how many there are.
pub(super) struct Arrivals {
    /// These came before any in the channel.
    earlier: VecDeque<Arrival>,
    receiver: mpsc::UnboundedReceiver<Arrival>,
    sender: mpsc::UnboundedSender<Arrival>,
}

impl Arrivals {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            earlier: VecDeque::new(),
            receiver,
            sender,
        }
    }

    pub fn sender(&self) -> mpsc::UnboundedSender<Arrival> {
        self.sender.clone()
    }

    pub fn try_next(&mut self) -> Option<Arrival> {
        self.earlier
            .pop_front()
            .or_else(|| self.receiver.try_recv().ok())
    }

    /// It can be cancelled.
    pub async fn next(&mut self) -> Option<Arrival> {
        match self.earlier.pop_front() {
            Some(arrival) => Some(arrival),
            None => self.receiver.recv().await,
        }
    }

    /// Puts back what a closed subscription had got, before another can get the messages behind it.
    pub fn discard(&mut self, closed: &Terms) {
        while let Ok(arrival) = self.receiver.try_recv() {
            self.earlier.push_back(arrival);
        }
        self.earlier
            .retain(|(terms, _)| terms.serial() != closed.serial());
    }
}
