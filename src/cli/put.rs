//! `plexq put`.
#![expect(
    clippy::disallowed_types,
    reason = "a user's file is no part of a group"
)]

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::PathBuf,
    time::Duration,
};

use plexq::QueueName;
use serde::Deserialize;
use ureq::http::Method;

use super::{
    exit::{Done, Failure},
    output::print,
    remote::{RemoteArguments, milliseconds},
    stdio,
};

const MAX_MESSAGE_BYTES: u64 = 100 << 20;

/// Put messages on a running server's queue, and print their ids
#[derive(clap::Args)]
pub struct Arguments {
    /// The queue
    queue: QueueName,

    /// A message for each [default: all of standard input, as one]
    text: Vec<String>,

    /// Put this file's bytes, as one message
    #[arg(long, conflicts_with = "text")]
    file: Option<PathBuf>,

    /// Make it persistent, or with =false not [default: the queue's DEFPSIST]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    persistent: Option<bool>,

    /// 0 to 9 [default: the queue's DEFPRTY]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=9))]
    priority: Option<u8>,

    /// How long it may be delivered for, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    expiry: Option<Duration>,

    /// How long until it reaches the queue, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "member")]
    delay: Option<Duration>,

    /// The CorrelId: any text, or 48 hexadecimal digits
    #[arg(long, value_name = "ID")]
    correl_id: Option<String>,

    /// The queue for replies
    #[arg(long, value_name = "QUEUE")]
    reply_to: Option<QueueName>,

    /// A text property; give it once for each
    #[arg(long, value_name = "NAME=VALUE", value_parser = property)]
    property: Vec<(String, String)>,

    /// The queue manager to put through [default: any active one]
    #[arg(long, value_name = "NAME")]
    member: Option<String>,

    #[command(flatten)]
    remote: RemoteArguments,
}

#[derive(Deserialize)]
struct Put {
    id: String,
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write NAME=VALUE")
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let bodies = match &arguments.file {
        Some(path) => vec![read(File::open(path), &path.display().to_string())?],
        None if arguments.text.is_empty() => {
            vec![read(stdio::open(io::stdin()), "standard input")?]
        }
        None => arguments.text.into_iter().map(String::into_bytes).collect(),
    };
    let mut properties = BTreeMap::new();
    for (name, value) in &arguments.property {
        if properties.insert(name, value).is_some() {
            return Err(Failure::input(format_args!(
                "the property {name:?} is given twice"
            )));
        }
    }
    let query = [
        ("member", arguments.member),
        (
            "persistent",
            arguments
                .persistent
                .map(|persistent| persistent.to_string()),
        ),
        (
            "priority",
            arguments.priority.map(|priority| priority.to_string()),
        ),
        ("expiry_ms", arguments.expiry.map(milliseconds)),
        ("delay_ms", arguments.delay.map(milliseconds)),
        ("correl_id", arguments.correl_id),
        (
            "reply_to",
            arguments.reply_to.map(|queue| queue.to_string()),
        ),
        ("properties", serde_json::to_string(&properties).ok()),
    ];
    let remote = arguments.remote.connect()?;
    for body in bodies {
        let Put { id } = remote.ask(
            Method::POST,
            &["queues", &arguments.queue, "messages"],
            &query,
            &body,
        )?;
        print(format_args!("{id}\n")).map_err(|failure| match failure {
            Failure::WhileRunning(cause) => Failure::while_running(format_args!(
                "message {id} was put, and none after it: {cause}"
            )),
            other => other,
        })?;
    }
    Ok(Done::Clean)
}

fn read(source: io::Result<impl Read>, name: &str) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    match source.and_then(|source| source.take(MAX_MESSAGE_BYTES + 1).read_to_end(&mut body)) {
        Ok(length) if length as u64 <= MAX_MESSAGE_BYTES => Ok(body),
        Ok(_) => Err(Failure::input(format_args!(
            "{name} is over 100 MiB, the longest message that MQ takes"
        ))),
        Err(error) => Err(Failure::input(format_args!("cannot read {name}: {error}"))),
    }
}
