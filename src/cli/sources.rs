//! The arguments that name a site's files.

use std::path::PathBuf;

use plexq::{Encoding, GroupName, plan::Sources};

#[derive(clap::Args)]
pub struct SourceArguments {
    /// The files, each known by what it holds
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The queue sharing group, if the files cover several
    #[arg(long, value_name = "NAME")]
    group: Option<GroupName>,

    #[command(flatten)]
    encoding: EncodingArgument,
}

#[derive(clap::Args)]
pub struct EncodingArgument {
    /// The encoding of text that has no byte-order mark, such as windows-1252
    #[arg(long, default_value = "utf-8")]
    pub encoding: Encoding,
}

impl From<SourceArguments> for Sources {
    fn from(arguments: SourceArguments) -> Self {
        let mut sources = Self::new(arguments.files);
        (sources.group, sources.encoding) = (arguments.group, arguments.encoding.encoding);
        sources
    }
}
