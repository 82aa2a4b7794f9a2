//! A client's unit of work: its sends, and the deliveries that it has settled.

use super::End;
use crate::{
    client::{Connection, UnitOfWork},
    delivery::{Broker, Taken, shortened},
    model::id::Lrsn,
};

/// Dropping it backs it out, which counts against each of its deliveries.
pub(super) struct Transaction {
    unit: UnitOfWork,
    /// What it has returned with NACK, and why. A commit applies the retry policy to these.
    returned: Vec<(Taken, String)>,
    /// The place in its queue of the first delivery that it settled.
    first_key: Option<Lrsn>,
}

impl Transaction {
    pub fn begin(connection: &Connection) -> Self {
        Self {
            unit: connection.begin_unit(),
            returned: Vec::new(),
            first_key: None,
        }
    }

    pub fn unit(&mut self) -> &mut UnitOfWork {
        &mut self.unit
    }

    pub fn has_deliveries(&self) -> bool {
        self.first_key.is_some()
    }

    pub fn first_key(&self) -> Option<Lrsn> {
        self.first_key
    }

    pub fn acknowledge(&mut self, mut taken: Taken) -> Result<(), End> {
        self.first_key.get_or_insert(taken.message.key);
        Ok(self.unit.absorb(&mut taken.unit)?)
    }

    pub fn reject(&mut self, taken: Taken, reason: &str) {
        self.first_key.get_or_insert(taken.message.key);
        self.returned.push((taken, shortened(reason)));
    }

    pub async fn commit(self, broker: &Broker) -> Result<(), End> {
        Ok(broker.commit_returning(self.unit, self.returned).await?)
    }

    pub async fn abort(mut self) -> Result<(), End> {
        Ok(self.unit.back_out().await?)
    }

    /// Backs it out, and counts that against none of its deliveries.
    pub fn withdraw(mut self) {
        self.unit.withdraw();
        for (mut taken, _) in self.returned {
            taken.unit.withdraw();
        }
    }
}
