//! Contexts. Each does one unit of work after another, on one member. A connection has one, and may begin more.

use std::ops;

use crate::model::{
    index::{ContextIndex, MemberIndex, Table, UnitIndex},
    reason::Reason,
};

#[derive(Default)]
pub(crate) struct Contexts(Table<ContextIndex, Context>);

/// It lives exactly as long as the client's value that holds its index.
pub(crate) struct Context {
    member: MemberIndex,
    /// Its member has ended.
    is_broken: bool,
    /// The unit that is in flight.
    unit: Option<UnitIndex>,
    /// A failure has backed out some of its work, so its next commit must back out the rest and say so.
    rollback_only: bool,
    /// What its units are given when they begin.
    counts_back_outs: bool,
    /// The serial of the unit that it has prepared. The unit's name may since have gone to another.
    prepared: Option<u64>,
}

impl Contexts {
    pub fn begin(&mut self, member: MemberIndex) -> ContextIndex {
        self.0.insert(Context {
            member,
            is_broken: false,
            unit: None,
            rollback_only: false,
            counts_back_outs: true,
            prepared: None,
        })
    }

    /// Another on the same member, which is broken if the first is.
    pub fn begin_beside(&mut self, first: ContextIndex) -> ContextIndex {
        let second = self.begin(self.0[first].member);
        self.0[second].is_broken = self.0[first].is_broken;
        second
    }

    pub fn end(&mut self, context: ContextIndex) {
        let ended = self.0.remove(context);
        assert!(
            ended.unit.is_none(),
            "a unit is decided before its context ends"
        );
    }

    /// Their units stay for peer recovery to deal with.
    pub fn break_all_on(&mut self, member: MemberIndex) {
        for context in self
            .0
            .values_mut()
            .filter(|context| context.member == member)
        {
            context.is_broken = true;
            context.unit = None;
        }
    }

    /// Its unit must have been decided.
    pub fn break_one(&mut self, context: ContextIndex) {
        self.0[context].is_broken = true;
    }

    pub fn iter(&self) -> impl Iterator<Item = (ContextIndex, &Context)> {
        self.0.iter()
    }
}

impl ops::Index<ContextIndex> for Contexts {
    type Output = Context;

    #[inline]
    fn index(&self, context: ContextIndex) -> &Context {
        &self.0[context]
    }
}

impl ops::IndexMut<ContextIndex> for Contexts {
    #[inline]
    fn index_mut(&mut self, context: ContextIndex) -> &mut Context {
        &mut self.0[context]
    }
}

impl Context {
    /// Its member, if that has not ended.
    #[inline]
    pub fn member(&self) -> Result<MemberIndex, Reason> {
        if self.is_broken {
            Err(Reason::ConnectionBroken)
        } else {
            Ok(self.member)
        }
    }

    #[inline]
    pub fn unit(&self) -> Option<UnitIndex> {
        self.unit
    }

    #[inline]
    pub fn set_unit(&mut self, unit: UnitIndex) {
        assert!(self.unit.is_none(), "a context has one unit at a time");
        self.unit = Some(unit);
    }

    #[inline]
    pub fn take_unit(&mut self) -> Option<UnitIndex> {
        self.unit.take()
    }

    pub fn is_rollback_only(&self) -> bool {
        self.rollback_only
    }

    pub fn set_rollback_only(&mut self, rollback_only: bool) {
        self.rollback_only = rollback_only;
    }

    pub fn counts_back_outs(&self) -> bool {
        self.counts_back_outs
    }

    pub fn set_counts_back_outs(&mut self, counts: bool) {
        self.counts_back_outs = counts;
    }

    pub fn prepared(&self) -> Option<u64> {
        self.prepared
    }

    pub fn set_prepared(&mut self, serial: Option<u64>) {
        self.prepared = serial;
    }
}
