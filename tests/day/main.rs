//! Loads that vary through a run: the forecast against the engine, and one answer from every planning command.

mod curves;
mod plans;
mod random;
mod support;
mod windows;
mod worst;
