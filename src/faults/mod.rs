//! Faults that strike at a chosen call, and the trace of the calls and events around them.
//!
//! ```
//! use plexq::faults::Injector;
//! use plexq::{GroupOptions, Layout, Message, Reason, StructureDefinition, Syncpoint};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let layout = Layout::default().with_structure("APP1", StructureDefinition::recoverable(), &["PAY.IN"])?;
//! let group = GroupOptions::new(layout).open(&directory).await?;
//! let injector = Injector::new(&group);
//! injector.arm("queue-full before put 2 on PAY.IN for ever".parse()?)?;
//!
//! let mut connection = injector.group().connect()?;
//! connection.put_one("PAY.IN", Message::new("first"), Syncpoint::No).await?;
//! let refused = connection.put_one("PAY.IN", Message::new("second"), Syncpoint::No).await;
//! assert_eq!(refused.unwrap_err().reason(), Reason::QueueFull);
//! # Ok(()) }
//! ```

mod entry;
mod fault;
mod grammar;
mod history;
mod injector;
pub(crate) mod repair;
mod strike;
#[cfg(test)]
mod tests;
mod trace;
mod trace_file;
mod wording;

pub use self::{
    entry::Entry, fault::Fault, grammar::FaultError, injector::Injector, trace_file::TraceFile,
};
pub(crate) use self::{
    entry::{Happening, reason_in_words},
    fault::{Moment, Part, Strike},
    grammar::call_word,
    history::History,
    wording::failure_of,
};
