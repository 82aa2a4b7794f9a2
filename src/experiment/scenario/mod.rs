//! Scenario files: the load, the layouts to compare under it, and what fails.

pub(crate) mod plan;

use plan::Plan;

/// A checked scenario: one load and one list of events, on each of several layouts.
#[derive(Clone, Debug)]
pub struct Scenario {
    name: String,
    plans: Vec<Plan>,
}

impl Scenario {
    /// The built-in name, or the file's path as given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One for each layout, in file order. There is at least one.
    pub(crate) fn plans(&self) -> &[Plan] {
        &self.plans
    }
}
