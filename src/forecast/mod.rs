//! The forecast: a scenario as amounts, not messages, over the whole of its run.
//!
//! It follows each queue's depth, each structure's space, each member's log and the backups. Rates are constant within
//! a step, so its time goes with the flows and the steps, whatever the number of messages. It has no clock and decides
//! no failure: its caller moves it on, and tells it the conditions that the engine has arrived at.

mod backlog;
mod backups;
mod classes;
mod contention;
mod doubts;
mod effort;
mod exchange;
mod given;
mod history;
mod holdings;
mod members;
mod messages;
mod movement;
mod outlook;
mod pace;
mod producers;
mod progress;
mod run;
mod samples;
mod scene;
mod service;
mod space;
mod start;
mod step;
mod tally;
mod timetables;
mod turns;
mod workload;

pub(crate) use self::{
    backlog::{Amount, Stamp},
    classes::{ClassKey, Stage},
    doubts::Cause,
    exchange::Engine,
    history::History,
    messages::Single,
    outlook::{OccurrenceKind, Outlook},
    run::Forecast,
    space::{Limit, filled},
    tally::{Tally, Waits},
};
