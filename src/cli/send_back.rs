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
    let is_one = id.is_some();
    let answer: Value = remote.connect()?.ask(
        Method::POST,
        &["queues", &queue, "send-back"],
        &[("id", id)],
        &[],
    )?;
    print(format_args!("{} sent back from {queue}\n", answer["sent"]))?;
    if let Some(cause) = answer["cause"].as_str() {
        print(format_args!(
            "{} refused, the first by {}\n",
            answer["refused"],
            printable(cause)
        ))?;
    }
    if answer["without_origin"] != 0 {
        print(format_args!(
            "{} left there, naming no queue to go back to\n",
            answer["without_origin"]
        ))?;
    }
    let none_stays = answer["refused"] == 0 && answer["without_origin"] == 0;
    if is_one && none_stays && answer["sent"] == 0 {
        return Err(Failure::while_running(format_args!(
            "{queue} has no poisoned message with that MsgId"
        )));
    }
    Ok(Done::clean_if(none_stays))
}
