//! `plexq purge`.

use serde_json::Value;
use ureq::http::Method;

use super::{
    exit::{Done, Failure},
    output::print,
    remote::RemoteArguments,
};

/// Remove every message from a running server's queue, except those that a client holds
#[derive(clap::Args)]
pub struct Arguments {
    /// The queue
    queue: plexq::QueueName,

    #[command(flatten)]
    remote: RemoteArguments,
}

pub fn run(Arguments { queue, remote }: Arguments) -> Result<Done, Failure> {
    let answer: Value =
        remote
            .connect()?
            .ask(Method::POST, &["queues", &queue, "purge"], &[], &[])?;
    print(format_args!("{} purged from {queue}\n", answer["purged"]))?;
    Ok(Done::Clean)
}
