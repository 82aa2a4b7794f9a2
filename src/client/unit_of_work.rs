//! A unit of work as a value, which can be passed on, merged with another and decided apart from its connection.

use std::sync::Arc;

use super::{observed::Observed, observer::CallKind};
use crate::{
    model::{index::ContextIndex, name::MemberName, reason::Reason},
    qmgr::{
        CallError, CommitError, Resolution,
        calls::{
            connect, syncpoint,
            two_phase::{self, Resolver},
        },
    },
    runtime::{Runtime, calls, opening::Owner},
};

/// The puts and gets made in it since it was last committed or backed out. Dropping it backs them out.
///
/// It belongs to one member and ends with that. It may outlive the connection that began it.
pub(crate) struct UnitOfWork {
    owner: Arc<Owner>,
    context: ContextIndex,
    member: MemberName,
    /// Mirrors the context's, to spare an ordinary commit a second turn at the lock.
    is_prepared: bool,
    observed: Option<Arc<Observed>>,
}

impl UnitOfWork {
    pub(super) fn new(owner: &Arc<Owner>, context: ContextIndex, member: MemberName) -> Self {
        Self {
            owner: Arc::clone(owner),
            context,
            member,
            is_prepared: false,
            observed: None,
        }
    }

    pub(super) fn show_to(&mut self, observed: Observed) {
        self.observed = Some(Arc::new(observed));
    }

    #[inline]
    pub(super) fn observed(&self) -> Option<&Arc<Observed>> {
        self.observed.as_ref()
    }

    #[inline]
    pub(super) fn runtime(&self) -> &Arc<Runtime> {
        self.owner.runtime()
    }

    #[inline]
    pub(super) fn context(&self) -> ContextIndex {
        self.context
    }

    pub(super) fn is_prepared(&self) -> bool {
        self.is_prepared
    }

    pub fn member(&self) -> &MemberName {
        &self.member
    }

    /// Another, on the same member.
    pub(super) fn begin_another(&self) -> Self {
        let context = connect::begin_context(&mut self.runtime().lock(), self.context);
        let mut another = Self::new(&self.owner, context, self.member.clone());
        if let Some(observed) = &self.observed {
            another.show_to(observed.beside(context));
        }
        another
    }

    /// 2009 once its member has ended, and 2003 once a failure has backed it out.
    pub fn check(&self) -> Result<(), Reason> {
        syncpoint::check(&self.runtime().lock(), self.context)
    }

    /// Takes over the work of another on the same member, so that both stand or fall together.
    pub fn absorb(&mut self, other: &mut Self) -> Result<(), Reason> {
        syncpoint::merge(&mut self.runtime().lock(), self.context, other.context)?;
        self.take_numbers_of(other);
        Ok(())
    }

    fn take_numbers_of(&self, other: &Self) {
        if let (Some(own), Some(others)) = (&self.observed, &other.observed) {
            own.absorb(others);
        }
    }

    /// Moves its last call, a get, to a new unit, to be decided apart from the rest.
    pub fn split_off_get(&mut self) -> Result<Self, Reason> {
        let split = self.begin_another();
        let outcome =
            syncpoint::split_last_get(&mut self.runtime().lock(), split.context, self.context);
        split.take_numbers_of(self);
        outcome.map(|()| split)
    }

    /// Whether a back-out, now or later, counts against the messages got. It should not while no application is
    /// working on them. This holds whatever backs it out, a failure included.
    pub fn count_back_outs(&mut self, counts: bool) {
        syncpoint::count_back_outs(&mut self.runtime().lock(), self.context, counts);
    }

    /// Backs it out without counting that against its messages.
    pub fn withdraw(&mut self) {
        syncpoint::withdraw(&mut self.runtime().lock(), self.context);
        if let Some(observed) = &self.observed {
            observed.forget_unit();
        }
    }

    #[inline]
    pub async fn commit(&mut self) -> Result<(), CommitError> {
        if let Some(observed) = self.observed.clone() {
            let committing = self.decide(Resolution::Commit);
            return Box::pin(observed.call(CallKind::Commit, None, committing, |()| None)).await;
        }
        if self.is_prepared {
            return Box::pin(self.resolve(Resolution::Commit)).await;
        }
        calls::commit(self.runtime(), self.context).await
    }

    pub async fn back_out(&mut self) -> Result<(), CallError> {
        let observed = self.observed.clone();
        let backing_out = Box::pin(self.decide(Resolution::BackOut));
        let outcome = match &observed {
            Some(observed) => {
                Box::pin(observed.call(CallKind::BackOut, None, backing_out, |()| None)).await
            }
            None => backing_out.await,
        };
        outcome.map_err(|error| error.reason().into())
    }

    async fn decide(&mut self, resolution: Resolution) -> Result<(), CommitError> {
        match resolution {
            _ if self.is_prepared => self.resolve(resolution).await,
            Resolution::Commit => calls::commit(self.runtime(), self.context).await,
            Resolution::BackOut => {
                let outcome = calls::back_out(self.runtime(), self.context).await;
                outcome.map_err(CommitError::BackedOut)
            }
        }
    }

    pub async fn prepare(&mut self, xid: &str) -> Result<(), CommitError> {
        calls::prepare(
            self.owner.runtime(),
            self.context,
            xid,
            &mut self.is_prepared,
        )
        .await
    }

    async fn resolve(&mut self, resolution: Resolution) -> Result<(), CommitError> {
        let outcome =
            calls::resolve(self.runtime(), Resolver::Context(self.context), resolution).await;
        two_phase::forget_prepared(&mut self.runtime().lock(), self.context);
        self.is_prepared = false;
        // If the unit has gone, an operator decided it, and nobody here can tell which way.
        outcome.map_err(|_| CommitError::OutcomeUnknown)
    }
}

impl Drop for UnitOfWork {
    fn drop(&mut self) {
        connect::end_context(&mut self.runtime().lock(), self.context);
    }
}
