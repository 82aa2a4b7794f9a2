//! A member's log writer. Whatever was appended during one force shares the next.

mod lone_caller;
mod pacing;
mod writer;

pub(super) use self::{lone_caller::LoneCaller, writer::write_log};
