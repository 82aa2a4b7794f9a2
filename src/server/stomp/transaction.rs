//! A client's unit of work: its sends, and the deliveries that it has settled.

use super::End;
use crate::{
    client::{Connection, UnitOfWork},
    delivery::{Broker, Taken, shortened},
};

/// Dropping it backs it out, which counts against each of its deliveries.
pub(super) struct Transaction {
    unit: UnitOfWork,
    /// What it has returned with NACK, and why. A commit applies the retry policy to these.
    returned: Vec<(Taken, String)>,
    has_deliveries: bool,
}

impl Transaction {
    pub fn begin(connection: &Connection) -> Self {
        Self {
            unit: connection.begin_unit(),
            returned: Vec::new(),
            has_deliveries: false,
        }
    }

    pub fn unit(&mut self) -> &mut UnitOfWork {
        &mut self.unit
    }

    pub fn has_deliveries(&self) -> bool {
        self.has_deliveries
    }

    pub fn acknowledge(&mut self, mut taken: Taken) -> Result<(), End> {
        self.has_deliveries = true;
        Ok(self.unit.absorb(&mut taken.unit)?)
    }

    pub fn reject(&mut self, taken: Taken, reason: &str) {
        self.has_deliveries = true;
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
