//! The views of a comparison.

mod answer;
mod difference;
mod differences;
mod document;
mod over_time;
pub(super) mod rows;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod view;

use std::{collections::BTreeSet, io};

use super::{
    Document, Report,
    only::Names,
    page::Page,
    sealed::{Pages, Views},
};
use crate::experiment::results::Comparison;

impl Report for Comparison {}
impl Document for Comparison {}

impl Views for Comparison {
    fn text(&self) -> String {
        text::render(self)
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        rows::write(&[], [(&[][..], self)].into_iter(), out)
    }
}

impl Pages for Comparison {
    fn title(&self) -> String {
        format!("Layouts compared: {}", self.scenario)
    }

    fn page(&self) -> Page {
        document::page(self)
    }

    /// A flow that is chosen in one layout stays in all.
    fn keep_only(&mut self, names: &mut Names) {
        self.only = names.patterns();
        let mut chosen = BTreeSet::new();
        for flow in self
            .layouts
            .iter()
            .flat_map(|layout| &layout.runs)
            .flat_map(|run| &run.flows)
        {
            if names.choose([&flow.application, &flow.name, &flow.queue, &flow.structure]) {
                chosen.insert(flow.name.clone());
            }
        }
        for run in self.layouts.iter_mut().flat_map(|layout| &mut layout.runs) {
            run.keep_flows(&chosen);
        }
    }
}
