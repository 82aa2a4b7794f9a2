//! A group as a forecast works with it. Structures are known by their place in order of name.

use std::sync::Arc;

use crate::{
    facility::{Space, Usage},
    log::error::StorageError,
    model::{
        conditions::Conditions, cost::LogVolume, index::IndexSet, message::Received, time::Time,
    },
    qmgr::operations::bulk::{self, Loaded, Topology},
    runtime::{ReplayForecast, Runtime},
};

pub(crate) struct Bulk<'a>(&'a Arc<Runtime>);

impl<'a> Bulk<'a> {
    pub(super) fn of(runtime: &'a Arc<Runtime>) -> Self {
        Self(runtime)
    }

    /// From now on the forecast alters the structures, and says what a recovery reads.
    pub fn attach_forecast(self, forecast: ReplayForecast) {
        self.0.attach_forecast(forecast);
        bulk::attach_forecast(&mut self.0.lock());
    }

    pub fn conditions(self) -> Conditions {
        bulk::conditions(&self.0.lock())
    }

    pub async fn conditions_differ(self, known: &Conditions) {
        self.0
            .until(|state| (bulk::conditions(state) != *known).then_some(()))
            .await;
    }

    /// Gives a structure the forecast's size, contents and connected members.
    pub fn set_bulk(self, place: usize, space: &Space, contents: Usage, users: IndexSet) {
        bulk::set_bulk(
            &mut self.0.lock(),
            place,
            (space.bytes(), space.capacity()),
            contents,
            users,
        );
    }

    /// What the engine's own messages take, by structure.
    pub fn own_usage(self) -> Vec<Usage> {
        bulk::own_usage(&self.0.lock())
    }

    /// By member: z/OS's bytes of all that it has logged for the engine's own messages.
    pub fn work_logged(self) -> Vec<u64> {
        let state = self.0.lock();
        let totals = state.members().values().map(|member| member.log().totals());
        totals
            .map(|totals| totals.zos_bytes - totals.other_bytes)
            .collect()
    }

    /// The engine's own messages that a backup of a structure would copy, if its replay point were at `time`.
    pub fn contents_to_back_up(self, place: usize, time: Time) -> LogVolume {
        bulk::to_back_up(&self.0.lock(), place, time)
    }

    /// Adds committed messages to a queue whose structure is usable. Those put before `old` count as long since logged.
    pub fn load(self, queue: &str, messages: Vec<Loaded>, old: Time) {
        bulk::load(&mut self.0.lock(), queue, messages, old);
    }

    /// Takes every available message off a queue whose structure is usable, each with whether it was offloaded.
    pub fn unload(self, queue: &str) -> Result<Vec<(Received, bool)>, StorageError> {
        let unloaded = bulk::unload(&mut self.0.lock(), queue);
        unloaded.into_messages()
    }

    pub fn topology(self) -> Topology {
        bulk::topology(&self.0.lock())
    }

    /// Makes a new group with the same definitions stand as another stood, with its structures at these sizes.
    pub fn set_topology(self, topology: &Topology, sizes: &[u64]) {
        bulk::set_topology(&mut self.0.lock(), topology, sizes);
    }
}
