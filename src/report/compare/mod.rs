//! The views of a comparison.

mod conclusion;
mod difference;
mod document;
pub(super) mod rows;
mod summary;
#[cfg(test)]
mod tests;
mod text;

use std::io;

use super::{
    Document, Report,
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
}
