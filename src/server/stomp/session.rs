//! A connected client's frames as calls on the group.

use std::{collections::BTreeMap, convert::Infallible, pin::pin, sync::Arc};

use tokio::sync::mpsc;

use super::{
    End,
    codec::{Command, Frame, Version},
    headers::{self, invalid, queue_of, required},
    subscription::{Acknowledgement, Deliveries, Delivery, Subscription},
    wire::Wire,
};
use crate::{
    delivery::{Taken, shortened},
    group::{Connection, Syncpoint},
    server::{Site, correlation},
};

const MAX_TRANSACTIONS: usize = 64;
const MAX_SUBSCRIPTIONS: usize = 256;
/// The longest name of a transaction or a subscription.
const MAX_NAME_BYTES: usize = 1024;

pub(super) struct Session<'a> {
    site: &'a Site,
    wire: &'a mut Wire,
    /// It has no unit of work. Each transaction and each delivery has a sibling of its own.
    connection: Connection,
    transactions: BTreeMap<String, Transaction>,
    subscriptions: BTreeMap<String, Subscription>,
    /// Credit bounds how many are on their way.
    deliveries: (Deliveries, mpsc::UnboundedReceiver<Result<Delivery, End>>),
    /// By the number in their `ack` header.
    unacknowledged: BTreeMap<u64, Delivery>,
    delivered: u64,
}

struct Transaction {
    work: Connection,
    /// What it has refused with NACK, and why. A commit hands these to the retry policy, and an abort backs them out.
    refused: Vec<(Taken, String)>,
}

impl Transaction {
    async fn commit(mut self, site: &Site) -> Result<(), End> {
        self.refused.iter().try_for_each(|(taken, _)| taken.work.check())?;
        self.work.commit().await?;
        for (taken, reason) in self.refused {
            // The commit stands. A failure from here on only backs this get out, and the message is tried again.
            let _ = site.broker.fail(taken, &reason).await;
        }
        Ok(())
    }
}

impl<'a> Session<'a> {
    /// Everything that was not committed is backed out before this returns.
    pub async fn run(site: &'a Site, connection: Connection, wire: &'a mut Wire) -> End {
        let mut session = Self {
            site,
            wire,
            connection,
            transactions: BTreeMap::new(),
            subscriptions: BTreeMap::new(),
            deliveries: mpsc::unbounded_channel(),
            unacknowledged: BTreeMap::new(),
            delivered: 0,
        };
        let Err(end) = session.converse().await;
        // First, or what is backed out would be delivered to them again.
        for subscription in std::mem::take(&mut session.subscriptions).into_values() {
            subscription.close().await;
        }
        while let Ok(unsent) = session.deliveries.1.try_recv() {
            unsent.into_iter().for_each(|mut delivery| delivery.taken.work.withdraw());
        }
        end
    }

    async fn converse(&mut self) -> Result<Infallible, End> {
        let notice = &self.site.member_ended;
        let mut member_ended = pin!(notice.notified());
        self.connection.check()?;
        loop {
            self.work().await?;
            let (has_more, may_idle) = (self.wire.is_full(), !self.subscriptions.is_empty());
            let (wire, deliveries) = (&mut *self.wire, &mut self.deliveries.1);
            let exchange = async {
                let has_more = wire.flush().await? || has_more;
                tokio::select! {
                    biased;
                    heard = wire.listen(may_idle), if !has_more => heard.map(|()| None),
                    Some(delivery) = deliveries.recv(), if !has_more => delivery.map(Some),
                    else => Ok(None),
                }
            };
            tokio::select! {
                biased;
                delivery = exchange => if let Some(delivery) = delivery? {
                    self.deliver(delivery).await?;
                },
                () = &mut member_ended => {
                    member_ended.set(notice.notified());
                    self.connection.check()?;
                }
            }
        }
    }

    /// Deals with the frames and deliveries that are at hand, or as many as fill the output.
    async fn work(&mut self) -> Result<(), End> {
        while !self.wire.is_full()
            && let Some(frame) = self.wire.next_frame()?
        {
            self.obey(frame).await?;
            self.wire.acknowledge();
        }
        // One at a time, so that a deep queue cannot keep the client's frames from being read.
        if !self.wire.is_full()
            && let Ok(delivery) = self.deliveries.1.try_recv()
        {
            self.deliver(delivery?).await?;
        }
        Ok(())
    }

    async fn obey(&mut self, frame: Frame) -> Result<(), End> {
        match frame.command {
            Command::Send => self.send(frame).await,
            _ if !frame.body.is_empty() => Err(End::refused("only SEND has a body")),
            Command::Subscribe => self.subscribe(&frame).await,
            Command::Unsubscribe => {
                let id = required(&frame, "id")?;
                self.subscriptions.remove(id).ok_or_else(|| invalid("id", id, "no subscription has it"))?.close().await;
                Ok(())
            }
            Command::Ack | Command::Nack => self.settle(&frame).await,
            Command::Begin => {
                let name = new_name(&frame, "transaction", &self.transactions, MAX_TRANSACTIONS)?;
                self.connection.check()?;
                self.transactions.insert(name, Transaction { work: self.connection.sibling(), refused: Vec::new() });
                Ok(())
            }
            Command::Commit => self.end_transaction(&frame)?.commit(self.site).await,
            Command::Abort => Ok(self.end_transaction(&frame)?.work.back_out().await?),
            Command::Connect => Err(End::refused("this connection is connected already")),
            Command::Disconnect => {
                self.wire.acknowledge();
                Err(End::Parted)
            }
        }
    }

    async fn send(&mut self, mut frame: Frame) -> Result<(), End> {
        let message = headers::message_of(&mut frame, self.site.group.now())?;
        let queue = queue_of(required(&frame, "destination")?)?;
        let (connection, syncpoint) = match transaction_of(&frame, &mut self.transactions)? {
            Some(transaction) => (&mut transaction.work, Syncpoint::Yes),
            None => (&mut self.connection, Syncpoint::No),
        };
        connection.put_one(queue, message, syncpoint).await?;
        Ok(())
    }

    async fn subscribe(&mut self, frame: &Frame) -> Result<(), End> {
        let id = new_name(frame, "id", &self.subscriptions, MAX_SUBSCRIPTIONS)?;
        let subscription =
            Subscription::open(frame, self.site.broker.clone(), self.connection.sibling(), self.deliveries.0.clone())
                .await?;
        self.subscriptions.insert(id, subscription);
        Ok(())
    }

    async fn deliver(&mut self, mut delivery: Delivery) -> Result<(), End> {
        let terms = Arc::clone(&delivery.terms);
        // Its subscription may have closed while it was on its way.
        if !self.subscriptions.get(&terms.id).is_some_and(|current| Arc::ptr_eq(&current.terms, &terms)) {
            delivery.taken.work.withdraw();
            return Ok(());
        }
        let is_automatic = terms.acknowledgement == Acknowledgement::Automatic;
        if is_automatic {
            delivery.taken.work.commit().await?;
        }
        self.delivered += 1;
        let frame =
            self.wire.frame("MESSAGE").header("destination", &terms.destination).header("subscription", &terms.id);
        let frame = frame.header_if("ack", (!is_automatic).then(|| self.delivered.to_string()));
        let deliveries = self.site.broker.deliveries_of(&delivery.taken);
        headers::describe(frame, &delivery.taken.message, deliveries, self.site.group.now());
        if !is_automatic {
            self.unacknowledged.insert(self.delivered, delivery);
        }
        Ok(())
    }

    async fn settle(&mut self, frame: &Frame) -> Result<(), End> {
        let deliveries = self.take_settled(frame)?;
        let mut alone = None;
        let transaction = match transaction_of(frame, &mut self.transactions)? {
            Some(transaction) => transaction,
            None => alone.insert(Transaction { work: self.connection.sibling(), refused: Vec::new() }),
        };
        let mut credits = Vec::new();
        for Delivery { mut taken, credit, .. } in deliveries {
            match frame.command {
                Command::Ack => transaction.work.absorb(&mut taken.work)?,
                _ => transaction
                    .refused
                    .push((taken, shortened(frame.header("reason").unwrap_or("a consumer sent NACK")))),
            }
            credits.push(credit);
        }
        if let Some(transaction) = alone {
            transaction.commit(self.site).await?;
        }
        // Only now, so that a message that was refused is the next to be delivered.
        drop(credits);
        Ok(())
    }

    /// The deliveries that an ACK or NACK covers. Many clients name one by its message-id whatever the version.
    fn take_settled(&mut self, frame: &Frame) -> Result<Vec<Delivery>, End> {
        let name = if self.wire.version == Some(Version::V1_1) { "message-id" } else { "id" };
        let (id, subscription) = (required(frame, name)?, frame.header("subscription"));
        let by_message_id = || {
            let wanted = correlation::id_for(id);
            self.unacknowledged.iter().find(|(_, delivery)| {
                delivery.taken.message.id() == wanted && subscription.is_none_or(|id| id == delivery.terms.id)
            })
        };
        let found =
            id.parse().ok().and_then(|number| self.unacknowledged.get_key_value(&number)).or_else(by_message_id);
        let (&last, Delivery { terms, .. }) =
            found.ok_or_else(|| invalid(name, id, "no delivery with it awaits an acknowledgement"))?;
        let first = if terms.acknowledgement == Acknowledgement::Cumulative { 0 } else { last };
        let covered = self.unacknowledged.range(first..=last).filter(|(_, other)| Arc::ptr_eq(&other.terms, terms));
        let numbers: Vec<_> = covered.map(|(&number, _)| number).collect();
        Ok(numbers.iter().filter_map(|number| self.unacknowledged.remove(number)).collect())
    }

    fn end_transaction(&mut self, frame: &Frame) -> Result<Transaction, End> {
        let name = required(frame, "transaction")?;
        self.transactions.remove(name).ok_or_else(|| not_begun(name))
    }
}

fn transaction_of<'t>(
    frame: &Frame,
    open: &'t mut BTreeMap<String, Transaction>,
) -> Result<Option<&'t mut Transaction>, End> {
    frame.header("transaction").map(|name| open.get_mut(name).ok_or_else(|| not_begun(name))).transpose()
}

fn not_begun(transaction: &str) -> End {
    invalid("transaction", transaction, "it has not begun, or has ended")
}

/// The name that `header` gives to one more of `taken`.
fn new_name<T>(frame: &Frame, header: &str, taken: &BTreeMap<String, T>, most: usize) -> Result<String, End> {
    match required(frame, header)? {
        name if name.len() > MAX_NAME_BYTES => {
            Err(invalid(header, name, format_args!("use at most {MAX_NAME_BYTES} bytes")))
        }
        name if taken.contains_key(name) => Err(invalid(header, name, "it is in use")),
        name if taken.len() == most => Err(invalid(header, name, format_args!("a connection has at most {most} open"))),
        name => Ok(name.to_owned()),
    }
}
