//! Why an experiment gave no result.

use std::path::PathBuf;

use bytesize::ByteSize;

use crate::{
    client::{AdminError, CallError, OpenError},
    platform::sim::Hang,
};

/// An experiment was refused, or failed while it ran.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The machine cannot hold it. Nothing was started.
    #[error(
        "layout {layout} needs about {} of {resource} and only {} is free; {remedy}",
        ByteSize(*needed), ByteSize(*available)
    )]
    #[non_exhaustive]
    TooBig {
        /// The layout that needs the most.
        layout: String,
        /// `memory` or `disk`.
        resource: &'static str,
        /// An estimate, in bytes.
        needed: u64,
        /// In bytes.
        available: u64,
        /// What to change.
        remedy: &'static str,
    },
    /// No working directory could be made. Nothing was started.
    #[error("cannot work in {}: {cause}", path.display())]
    #[non_exhaustive]
    Directory {
        /// Where it was to go.
        path: PathBuf,
        /// What the operating system said.
        cause: std::io::Error,
    },
    /// A flow's backlog or history was refused.
    #[error("the {what} of flow {flow} could not be loaded: {cause}")]
    #[non_exhaustive]
    Setup {
        /// `backlog` or `history`.
        what: &'static str,
        /// The flow's name.
        flow: String,
        /// The refusal.
        cause: CallError,
    },
    /// Messages came back changed, or without having been put. That is a fault in plexq or in the machine.
    #[error("{altered} messages came back altered and {invented} without a committed put")]
    #[non_exhaustive]
    Corruption {
        /// How many had changed.
        altered: u64,
        /// How many had no committed put.
        invented: u64,
    },
    /// The forecast's amounts do not add up. That is a fault in plexq.
    #[error("the forecast of flow {flow} put {put} messages and accounts for {accounted}")]
    #[non_exhaustive]
    Unbalanced {
        /// The flow's name.
        flow: String,
        /// How many were put.
        put: u64,
        /// How many were consumed, remain, expired, were poisoned or were lost.
        accounted: u64,
    },
    /// The scenario has a key that only a modelled run can honour. Nothing was started.
    #[error(
        "layout {layout} sets {key}, which a measured run cannot honour; add --profile to model it"
    )]
    #[non_exhaustive]
    NeedsProfile {
        /// The layout's name.
        layout: String,
        /// The key.
        key: &'static str,
    },
    /// The group could not be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// A backup, recovery or restart failed.
    #[error(transparent)]
    Admin(#[from] AdminError),
    /// The remaining messages could not be read back.
    #[error("the remaining messages could not be read back: {0}")]
    ReadBack(#[from] CallError),
    /// A simulated run could not finish.
    #[error(transparent)]
    Hang(#[from] Hang),
}

impl RunError {
    /// Whether it was refused before any work, so that the remedy is to ask for something else.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::TooBig { .. } | Self::Directory { .. } | Self::NeedsProfile { .. }
        )
    }
}
