//! A comparison as its text and its report see it: each layout over its runs, and the flows gathered.

use super::summary::{LayoutSummary, flow_outages};
use crate::{
    experiment::results::{Clock, Comparison},
    report::applications::{self, FlowOutages, Party},
};

pub(super) struct View<'a> {
    pub clock: Clock,
    pub layouts: Vec<LayoutSummary<'a>>,
    pub flows: Vec<FlowOutages<'a>>,
    /// By application, or by flow if there are few. The longest out come first.
    pub parties: Vec<Party>,
}

impl<'a> View<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        let layouts: Vec<_> = comparison.layouts.iter().map(LayoutSummary::new).collect();
        let flows = flow_outages(&layouts);
        Self {
            clock: comparison.clock,
            parties: applications::gathered(&flows),
            layouts,
            flows,
        }
    }

    pub fn is_by_flow(&self) -> bool {
        applications::are_few(&self.flows)
    }

    pub fn flows_of(&self, party: &Party) -> Vec<&'a str> {
        party
            .flows
            .iter()
            .map(|&place| self.flows[place].name)
            .collect()
    }
}
