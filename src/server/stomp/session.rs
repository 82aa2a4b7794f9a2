//! A connected client's frames as calls on the group.

use std::{collections::BTreeMap, convert::Infallible, mem, pin::pin};

use super::{
    End,
    arrivals::{Arrival, Arrivals, Delivery},
    codec::{Command, Frame, Version},
    headers::{self, invalid, queue_of, required},
    subscription::Subscription,
    terms::{Acknowledgement, Terms},
    transaction::Transaction,
    unacknowledged::Unacknowledged,
    wire::Wire,
};
use crate::{
    client::{Connection, Syncpoint},
    server::Site,
};

const MAX_TRANSACTIONS: usize = 64;
const MAX_SUBSCRIPTIONS: usize = 256;
/// The longest name of a transaction or a subscription.
const MAX_NAME_BYTES: usize = 1024;

pub(super) struct Session<'a> {
    site: &'a Site,
    wire: &'a mut Wire,
    /// Its own unit of work stays empty. Each transaction and each delivery has one of its own.
    connection: Connection,
    transactions: BTreeMap<String, Transaction>,
    subscriptions: BTreeMap<String, Subscription>,
    /// How many subscriptions it has made.
    subscribed: u64,
    unacknowledged: Unacknowledged,
    arrivals: Arrivals,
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
            subscribed: 0,
            unacknowledged: Unacknowledged::new(site.limits.idle),
            arrivals: Arrivals::new(),
        };
        let Err(mut end) = session.converse().await;
        if let End::Gone = end {
            Err(end) = session.obey_last_frames().await;
        }
        session.back_out(matches!(end, End::Disconnected)).await;
        end
    }

    /// A client may close its socket straight after its last frames, and a write may find that before they are read.
    async fn obey_last_frames(&mut self) -> Result<Infallible, End> {
        loop {
            while let Some(frame) = self.wire.next_frame()? {
                self.obey(frame).await?;
                self.wire.acknowledge();
            }
            self.wire.listen(false).await?;
        }
    }

    async fn back_out(mut self, is_orderly: bool) {
        // First, or what is backed out would be delivered to them again.
        for subscription in mem::take(&mut self.subscriptions).into_values() {
            if is_orderly {
                self.unacknowledged.unsubscribe(&subscription.terms());
            }
            subscription.close().await;
        }
        // From the earliest deliveries to the latest, so that a waiting consumer gets them in order.
        let mut transactions: Vec<_> = self.transactions.into_values().collect();
        transactions.sort_by_key(Transaction::first_key);
        for transaction in transactions {
            if is_orderly {
                transaction.withdraw();
            }
        }
        drop(self.unacknowledged);
        while let Some(unsent) = self.arrivals.try_next() {
            drop(unsent);
        }
    }

    async fn converse(&mut self) -> Result<Infallible, End> {
        let notice = &self.site.member_ended;
        let mut member_ended = pin!(notice.notified());
        self.connection.unit().check()?;
        loop {
            self.work().await?;
            let has_more = self.wire.is_full();
            let may_idle = !self.subscriptions.is_empty();
            let exchange = async {
                let has_more = self.wire.flush().await? || has_more;
                tokio::select! {
                    biased;
                    heard = self.wire.listen(may_idle), if !has_more => heard.map(|()| None),
                    arrival = self.arrivals.next(), if !has_more => Ok(arrival),
                    else => Ok(None),
                }
            };
            tokio::select! {
                biased;
                arrival = exchange => if let Some(arrival) = arrival? {
                    self.deliver(arrival).await?;
                },
                () = self.unacknowledged.release_abandoned() => {}
                () = &mut member_ended => {
                    member_ended.set(notice.notified());
                    self.connection.unit().check()?;
                }
            }
        }
    }

    /// Deals with the frames and deliveries that are at hand, or as many as fill the output.
    async fn work(&mut self) -> Result<(), End> {
        while self.wire.has_room_for_receipts()
            && let Some(frame) = self.wire.next_frame()?
        {
            self.obey(frame).await?;
            self.wire.acknowledge();
        }
        // One at a time, so that a deep queue cannot keep the client's frames from being read.
        if !self.wire.is_full()
            && let Some(arrival) = self.arrivals.try_next()
        {
            self.deliver(arrival).await?;
        }
        Ok(())
    }

    async fn obey(&mut self, frame: Frame) -> Result<(), End> {
        match frame.command {
            Command::Send => self.send(frame).await,
            _ if !frame.body.is_empty() => Err(End::refused("only SEND has a body")),
            Command::Subscribe => self.subscribe(&frame).await,
            Command::Unsubscribe => self.unsubscribe(&frame).await,
            Command::Ack | Command::Nack => self.settle(&frame).await,
            Command::Begin => {
                let name = new_name(&frame, "transaction", &self.transactions, MAX_TRANSACTIONS)?;
                self.connection.unit().check()?;
                self.transactions
                    .insert(name, Transaction::begin(&self.connection));
                Ok(())
            }
            Command::Commit | Command::Abort => self.end_transaction(&frame).await,
            Command::Connect => Err(End::refused("this connection is connected already")),
            Command::Disconnect => {
                self.wire.acknowledge();
                Err(End::Disconnected)
            }
        }
    }

    async fn send(&mut self, mut frame: Frame) -> Result<(), End> {
        let message = headers::message_of(&mut frame, self.site.group.now())?;
        let queue = queue_of(required(&frame, "destination")?)?;
        match transaction_of(&frame, &mut self.transactions)? {
            Some(transaction) => {
                self.connection
                    .put_one_in(transaction.unit(), queue, message)
                    .await?
            }
            None => {
                self.connection
                    .put_one(queue, message, Syncpoint::No)
                    .await?
            }
        };
        Ok(())
    }

    async fn subscribe(&mut self, frame: &Frame) -> Result<(), End> {
        let id = new_name(frame, "id", &self.subscriptions, MAX_SUBSCRIPTIONS)?;
        self.subscribed += 1;
        let terms = Terms::of(frame, self.subscribed)?;
        // Or the new one would be sent later messages first.
        self.unacknowledged.release_closed_on(terms.queue());
        let subscription = Subscription::open(
            terms,
            self.site.broker.clone(),
            &mut self.connection,
            self.arrivals.sender(),
        )
        .await?;
        self.subscriptions.insert(id, subscription);
        Ok(())
    }

    async fn unsubscribe(&mut self, frame: &Frame) -> Result<(), End> {
        let id = required(frame, "id")?;
        let subscription = self
            .subscriptions
            .remove(id)
            .ok_or_else(|| invalid("id", id, "no subscription has it"))?;
        let terms = subscription.terms();
        subscription.close().await;
        self.unacknowledged.unsubscribe(&terms);
        self.arrivals.discard(&terms);
        Ok(())
    }

    async fn deliver(&mut self, (terms, delivery): Arrival) -> Result<(), End> {
        let mut delivery = delivery?;
        delivery.unwritten = None;
        let is_automatic = terms.acknowledgement() == Acknowledgement::Automatic;
        if is_automatic {
            delivery.taken.unit.commit().await?;
        }
        let frame = self
            .wire
            .frame("MESSAGE")
            .header("destination", terms.destination())
            .header("subscription", terms.id());
        let frame = frame.header_if(
            "ack",
            (!is_automatic).then(|| self.unacknowledged.next_number().to_string()),
        );
        let deliveries = self.site.broker.deliveries_of(&delivery.taken);
        headers::describe(
            frame,
            &delivery.taken.message,
            deliveries,
            self.site.group.now(),
        );
        if !is_automatic {
            self.unacknowledged.add(terms, delivery);
            self.note_work_in_hand();
        }
        Ok(())
    }

    /// While a transaction holds deliveries, those are what the client is working on. What has come since may even be
    /// the same message again, if a failure has backed the transaction out.
    fn note_work_in_hand(&mut self) {
        if !self.transactions.values().any(Transaction::has_deliveries) {
            self.unacknowledged.count_oldest();
        }
    }

    async fn settle(&mut self, frame: &Frame) -> Result<(), End> {
        if let Some(requeue) = frame
            .header("requeue")
            .filter(|requeue| !requeue.eq_ignore_ascii_case("true"))
        {
            return Err(invalid(
                "requeue",
                requeue,
                "the queue's retry policy decides; to discard a message, ACK it",
            ));
        }
        let name = if self.wire.version == Some(Version::V1_1) {
            "message-id"
        } else {
            "id"
        };
        let id = required(frame, name)?;
        let mut alone = None;
        let transaction = match transaction_of(frame, &mut self.transactions)? {
            Some(transaction) => transaction,
            None => alone.insert(Transaction::begin(&self.connection)),
        };
        let deliveries = self.unacknowledged.take(id, frame.header("subscription"));
        let deliveries = deliveries
            .ok_or_else(|| invalid(name, id, "no delivery with it awaits an acknowledgement"))?;
        let mut credits = Vec::new();
        for Delivery { taken, credit, .. } in deliveries {
            match frame.command {
                Command::Ack => transaction.acknowledge(taken)?,
                _ => transaction.reject(
                    taken,
                    frame.header("reason").unwrap_or("a consumer sent NACK"),
                ),
            }
            credits.push(credit);
        }
        if let Some(transaction) = alone {
            transaction.commit(&self.site.broker).await?;
            self.note_work_in_hand();
        }
        // Only now, so that a message that was refused is the next to be delivered.
        drop(credits);
        Ok(())
    }

    async fn end_transaction(&mut self, frame: &Frame) -> Result<(), End> {
        let name = required(frame, "transaction")?;
        let transaction = self
            .transactions
            .remove(name)
            .ok_or_else(|| not_begun(name))?;
        match frame.command {
            Command::Commit => transaction.commit(&self.site.broker).await?,
            _ => transaction.abort().await?,
        }
        self.note_work_in_hand();
        Ok(())
    }
}

fn transaction_of<'t>(
    frame: &Frame,
    open: &'t mut BTreeMap<String, Transaction>,
) -> Result<Option<&'t mut Transaction>, End> {
    frame
        .header("transaction")
        .map(|name| open.get_mut(name).ok_or_else(|| not_begun(name)))
        .transpose()
}

fn not_begun(transaction: &str) -> End {
    invalid("transaction", transaction, "it has not begun, or has ended")
}

/// The name that `header` gives to one more of `taken`.
fn new_name<T>(
    frame: &Frame,
    header: &str,
    taken: &BTreeMap<String, T>,
    most: usize,
) -> Result<String, End> {
    match required(frame, header)? {
        name if name.len() > MAX_NAME_BYTES => Err(invalid(
            header,
            name,
            format_args!("use at most {MAX_NAME_BYTES} bytes"),
        )),
        name if taken.contains_key(name) => Err(invalid(header, name, "it is in use")),
        name if taken.len() == most => Err(invalid(
            header,
            name,
            format_args!("a connection has at most {most} open"),
        )),
        name => Ok(name.to_owned()),
    }
}
