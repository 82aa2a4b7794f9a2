//! The views of a comparison.

mod conclusion;
mod rows;
mod summary;
#[cfg(test)]
mod tests;
mod text;

use std::io;

use super::{Report, sealed::Views};
use crate::experiment::results::Comparison;

impl Report for Comparison {}

impl Views for Comparison {
    fn text(&self) -> String {
        text::render(self)
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        rows::write(self, out)
    }
}
