//! What MQSC, scenarios and the server do to a group beyond its public API.

use std::{sync::Arc, time::Duration};

use crate::{
    model::{change::Change, layout::Layout, name::QueueName, target::Target},
    qmgr::{
        AdminError, EventKind, Recovery,
        operations::{definitions, failure, holding, quiesce, statistics},
        tables::holds::Hold,
    },
    runtime::{Runtime, catalogue, forces, opening, recovery},
};

#[derive(Clone, Copy)]
pub(crate) struct Operator<'a>(&'a Arc<Runtime>);

impl<'a> Operator<'a> {
    pub(super) fn of(runtime: &'a Arc<Runtime>) -> Self {
        Self(runtime)
    }

    /// Makes all of the changes or none, in one write of the catalogue.
    pub async fn change(self, changes: Vec<Change>) -> Result<(), AdminError> {
        let names = names_in(&changes);
        catalogue::edit(self.0, names, move |state, catalogue| {
            definitions::change(state, catalogue, changes)
        })
        .await
    }

    /// The definitions with only the queues and aliases of these names, and their revision.
    pub fn excerpt(self, names: &[QueueName]) -> (Layout, u64) {
        let state = self.0.lock();
        let catalogue = Arc::clone(state.objects().catalogue());
        let revision = state.objects().revision();
        drop(state);
        (catalogue.layout.excerpt(names), revision)
    }

    /// As [`change`](Self::change), unless someone has changed the definitions since that revision. Says which.
    pub async fn change_from(
        self,
        revision: u64,
        changes: Vec<Change>,
    ) -> Result<bool, AdminError> {
        let editing = catalogue::edit(self.0, names_in(&changes), move |state, catalogue| {
            if state.objects().revision() != revision {
                return Ok(false);
            }
            definitions::change(state, catalogue, changes)?;
            Ok(true)
        });
        editing.await
    }

    /// Cuts several links at one instant, so that no structure is copied over one that is about to go.
    pub fn cut_links(self, links: &[&Target]) -> Result<(), AdminError> {
        let mut state = self.0.lock();
        for link in links {
            failure::fail(&mut state, link)?;
        }
        Ok(())
    }

    /// As [`Group::fail`](crate::Group::fail), with no wait. Losing the power blocks until the logs' writers have stopped.
    pub fn fail_at_once(self, target: &Target) -> Result<(), AdminError> {
        if *target == Target::Power {
            opening::cut_power(self.0)();
            return Ok(());
        }
        failure::fail(&mut self.0.lock(), target)
    }

    /// Fails the admin structure, and has its rebuild take at least `span`.
    pub fn fail_admin_for(self, span: Duration) -> Result<(), AdminError> {
        let mut state = self.0.lock();
        failure::fail(&mut state, &Target::Admin)?;
        holding::prolong_admin_rebuild(&mut state, span);
        Ok(())
    }

    pub fn place_hold(self, hold: Hold) {
        holding::place(&mut self.0.lock(), hold);
    }

    pub fn lift_hold(self, hold: &Hold) {
        holding::lift(&mut self.0.lock(), hold);
    }

    /// Sends every connection that names no member to this one, even while it is down.
    pub fn keep_connections_on(self, member: &str) -> Result<(), AdminError> {
        holding::keep_connections_on(&mut self.0.lock(), member)
    }

    /// Waits until a member is not active.
    pub async fn member_stopped(self, name: &str) {
        let stopped = self.0.until(|state| {
            let member = state.members().named(name);
            member
                .is_none_or(|member| !state.members()[member].is_active())
                .then_some(())
        });
        stopped.await;
    }

    /// Ends a member as STOP QMGR MODE(FORCE) does. Its peers back out whatever it had in flight.
    pub fn stop_member(self, name: &str) -> Result<(), AdminError> {
        failure::stop_member(&mut self.0.lock(), name)
    }

    /// As STOP QMGR MODE(QUIESCE). It returns at once, and the member stops when its MQI programs have gone.
    pub fn quiesce_member(self, name: &str) -> Result<(), AdminError> {
        quiesce::begin(&mut self.0.lock(), name)
    }

    /// Fails every copy of a structure, as RESET CFSTRUCT ACTION(FAIL) does.
    pub fn reset_structure(self, name: &str) -> Result<(), AdminError> {
        failure::reset_structure(&mut self.0.lock(), name)
    }

    pub async fn recover_on(
        self,
        member: &str,
        structures: &[&str],
    ) -> Result<Recovery, AdminError> {
        recovery::request(self.0, structures, Some(member)).await
    }

    /// Has a member log `bytes` for work that is not emulated. A live group really writes them.
    pub async fn log_other_work(self, member: &str, bytes: u64) -> Result<(), AdminError> {
        forces::log_other_work(self.0, member, bytes).await
    }

    /// Waits for the commits whose callers have gone.
    pub async fn commits_finished(self) {
        forces::commits_finished(self.0).await;
    }

    /// Starts every queue's peak and every structure's outage afresh, and marks the place in the logs.
    pub fn reset_statistics(self) {
        statistics::reset(&mut self.0.lock());
    }

    /// Adds an event of something that is built on the group.
    pub fn publish(self, kind: EventKind, subject: &str, text: String) {
        self.0.lock().publish(kind, subject, text);
    }

    /// Stops the group as a crash would, whoever still holds it. Once this returns, nothing more is written.
    pub fn stop_abruptly(self) {
        opening::stop_abruptly(self.0);
    }
}

fn names_in(changes: &[Change]) -> Vec<QueueName> {
    changes
        .iter()
        .filter_map(Change::queue_name)
        .cloned()
        .collect()
}
