//! The deliveries that await an ACK or a NACK, and which of them the client is working on.
//!
//! STOMP does not say when a client takes up a message that it was sent. It is taken to work on the oldest of each
//! subscription, and only a back-out of that one counts.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    arrivals::Delivery,
    terms::{Acknowledgement, Terms},
};
use crate::{model::name::QueueName, server::correlation};

/// After this long with none settled, a closed subscription keeps only the delivery that its client may be working on.
const PREFETCH_KEPT: Duration = Duration::from_secs(5);

/// Dropping it backs them out, each subscription's oldest first, so that a waiting consumer gets them in order.
pub(super) struct Unacknowledged {
    /// By subscription. None is empty.
    windows: BTreeMap<u64, Window>,
    delivered: u64,
    /// How long a closed subscription's deliveries are kept with none of them settled.
    patience: Duration,
}

struct Window {
    terms: Arc<Terms>,
    /// `None` until the subscription is closed. Many clients then drop what they were sent, and stay connected.
    unused_since: Option<Instant>,
    /// By the number in their `ack` header.
    deliveries: BTreeMap<u64, Delivery>,
    /// The one whose back-out counts.
    in_hand: Option<u64>,
}

impl Unacknowledged {
    pub fn new(patience: Duration) -> Self {
        Self {
            windows: BTreeMap::new(),
            delivered: 0,
            patience,
        }
    }

    /// The `ack` header of the next to be added.
    pub fn next_number(&self) -> u64 {
        self.delivered + 1
    }

    pub fn add(&mut self, terms: Arc<Terms>, delivery: Delivery) {
        self.delivered += 1;
        let window = self
            .windows
            .entry(terms.serial())
            .or_insert_with(|| Window {
                terms,
                unused_since: None,
                deliveries: BTreeMap::new(),
                in_hand: None,
            });
        window.deliveries.insert(self.delivered, delivery);
    }

    /// Has a back-out count against the oldest delivery of each subscription.
    pub fn count_oldest(&mut self) {
        for window in self
            .windows
            .values_mut()
            .filter(|window| window.unused_since.is_none() && window.in_hand.is_none())
        {
            if let Some((&number, oldest)) = window.deliveries.iter_mut().next() {
                oldest.taken.unit.count_back_outs(true);
                window.in_hand = Some(number);
            }
        }
    }

    /// The subscription has ended in good order. Its deliveries can still be settled, and otherwise count for nothing.
    pub fn unsubscribe(&mut self, terms: &Terms) {
        let Some(window) = self.windows.get_mut(&terms.serial()) else {
            return;
        };
        window.unused_since = Some(Instant::now());
        if let Some(delivery) = window
            .in_hand
            .take()
            .and_then(|number| window.deliveries.get_mut(&number))
        {
            delivery.taken.unit.count_back_outs(false);
        }
    }

    /// Returns once it has backed out some of what was left of a closed subscription. It can be cancelled.
    pub async fn release_abandoned(&mut self) {
        let patience = self.patience;
        let closed = self.windows.iter_mut().filter_map(|(&serial, window)| {
            let kept = if window.deliveries.len() > 1 {
                PREFETCH_KEPT.min(patience)
            } else {
                patience
            };
            Some((window.unused_since? + kept, kept, serial, window))
        });
        let Some((until, kept, serial, window)) = closed.min_by_key(|&(until, ..)| until) else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(until).await;
        match window.deliveries.keys().next() {
            Some(&oldest) if kept < patience => drop(window.deliveries.split_off(&(oldest + 1))),
            _ => drop(self.windows.remove(&serial)),
        }
    }

    /// Backs out what is left of the closed subscriptions to a queue.
    pub fn release_closed_on(&mut self, queue: &QueueName) {
        self.windows
            .retain(|_, window| window.unused_since.is_none() || window.terms.queue() != queue);
    }

    /// The deliveries that an ACK or NACK of `id` covers. The client has worked on them, so a back-out now counts.
    pub fn take(&mut self, id: &str, subscription: Option<&str>) -> Option<Vec<Delivery>> {
        let (serial, last) = self
            .by_number(id)
            .or_else(|| self.by_message_id(id, subscription))?;
        let window = self.windows.get_mut(&serial)?;
        let first = if window.terms.acknowledgement() == Acknowledgement::Cumulative {
            0
        } else {
            last
        };
        let numbers: Vec<_> = window
            .deliveries
            .range(first..=last)
            .map(|(&number, _)| number)
            .collect();
        let mut covered = Vec::new();
        for number in numbers {
            let mut delivery = window.deliveries.remove(&number)?;
            if window
                .in_hand
                .take_if(|in_hand| *in_hand == number)
                .is_none()
            {
                delivery.taken.unit.count_back_outs(true);
            }
            covered.push(delivery);
        }
        if let Some(since) = &mut window.unused_since {
            *since = Instant::now();
        }
        if window.deliveries.is_empty() {
            self.windows.remove(&serial);
        }
        Some(covered)
    }

    fn by_number(&self, id: &str) -> Option<(u64, u64)> {
        let number = id.parse().ok()?;
        let (&serial, _) = self
            .windows
            .iter()
            .find(|(_, window)| window.deliveries.contains_key(&number))?;
        Some((serial, number))
    }

    /// Many clients name a delivery by its message-id, whatever the version.
    fn by_message_id(&self, id: &str, subscription: Option<&str>) -> Option<(u64, u64)> {
        let wanted = correlation::id_for(id);
        let windows = self
            .windows
            .iter()
            .filter(|(_, window)| subscription.is_none_or(|id| id == window.terms.id()));
        let found = windows.filter_map(|(&serial, window)| {
            let (&number, _) = window
                .deliveries
                .iter()
                .find(|(_, delivery)| delivery.taken.message.id() == wanted)?;
            Some((serial, number))
        });
        found.min_by_key(|&(_, number)| number)
    }
}
