//! `plexq send-back`.

use serde_json::Value;
use ureq::http::Method;

use super::{
    exit::{Done, Failure},
    output::{print, printable},
    remote::RemoteArguments,
};

/// Send the messages on a running server's poison queue back to where they failed, for new attempts
#[derive(clap::Args)]
pub struct Arguments {
    /// The poison queue
    queue: plexq::QueueName,

    /// Only messages with this MsgId
    #[arg(long)]
    id: Option<String>,

    #[command(flatten)]
    remote: RemoteArguments,
}

pub fn run(Arguments { queue, id, remote }: Arguments) -> Result<Done, Failure> {
    let answer: Value = remote.connect()?.ask(Method::POST, &["queues", &queue, "send-back"], &[("id", id)], &[])?;
    print(format_args!("{} sent back from {queue}\n", answer["sent"]))?;
    let Some(cause) = answer["cause"].as_str() else { return Ok(Done::Clean) };
    print(format_args!("{} refused, the first by {}\n", answer["refused"], printable(cause)))?;
    Ok(Done::WithFindings)
}
