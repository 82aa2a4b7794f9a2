//! `plexq get` and `plexq browse`.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use plexq::{QueueName, Reason};
use serde::Deserialize;
use serde_json::Value;
use ureq::http::Method;

use super::{
    exit::{Done, Failure},
    output::{print, printable},
    remote::{Query, Remote, RemoteArguments, milliseconds},
};

/// How much of a body a line of `browse` shows.
const PREVIEW_BYTES: usize = 40;

/// Take a message off a running server's queue, and write its body
#[derive(clap::Args)]
pub struct GetArguments {
    #[command(flatten)]
    source: Source,

    /// How long to wait for each message, such as 5s [default: not at all]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,

    /// Take up to this many, each followed by a line feed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

/// List the messages on a running server's queue, and leave them there
#[derive(clap::Args)]
pub struct BrowseArguments {
    #[command(flatten)]
    source: Source,

    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

#[derive(clap::Args)]
struct Source {
    /// The queue
    queue: QueueName,

    /// Only the message with this MsgId
    #[arg(long)]
    id: Option<String>,

    /// Only messages with this CorrelId, which needs INDXTYPE(CORRELID)
    #[arg(long, value_name = "ID")]
    correl_id: Option<String>,

    /// The queue manager to go through [default: any active one]
    #[arg(long, value_name = "NAME")]
    member: Option<String>,

    /// With json, each message is a line with its descriptor and whole body
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    format: String,

    #[command(flatten)]
    remote: RemoteArguments,
}

#[derive(Deserialize)]
struct Page {
    messages: Vec<Value>,
    #[serde(default)]
    more: bool,
}

impl Source {
    fn ask(&self, remote: &Remote, method: Method, more: &Query) -> Result<Page, Failure> {
        let own = [("id", self.id.clone()), ("correl_id", self.correl_id.clone()), ("member", self.member.clone())];
        remote.ask(method, &["queues", &self.queue, "messages"], &[&own, more].concat(), &[])
    }

    fn is_json(&self) -> bool {
        self.format == "json"
    }
}

pub fn get(GetArguments { source, wait, count }: GetArguments) -> Result<Done, Failure> {
    let (remote, mut out) = (source.remote.connect()?, io::stdout());
    let query = [("wait_ms", wait.map(milliseconds))];
    for taken in 0..count.unwrap_or(1) {
        let Some(message) = source.ask(&remote, Method::DELETE, &query)?.messages.pop() else {
            return if taken > 0 { Ok(Done::Clean) } else { Err(Failure::while_running(Reason::NoMessageAvailable)) };
        };
        let mut bytes = match message["text"].as_str() {
            _ if source.is_json() => message.to_string().into_bytes(),
            Some(text) => text.into(),
            None => BASE64_STANDARD
                .decode(message["base64"].as_str().unwrap_or_default())
                .map_err(Failure::while_running)?,
        };
        if out.is_terminal() {
            bytes = String::from_utf8_lossy(&bytes).lines().map(printable).collect::<Vec<_>>().join("\n").into();
        }
        bytes.extend((count.is_some() || source.is_json() || out.is_terminal()).then_some(b'\n'));
        // Unlike other output, this must not go on into a closed pipe: each message is gone once it is taken.
        out.write_all(&bytes).and_then(|()| out.flush()).map_err(|error| {
            Failure::while_running(format_args!("message {} was taken but cannot be written: {error}", message["id"]))
        })?;
    }
    Ok(Done::Clean)
}

pub fn browse(BrowseArguments { source, limit }: BrowseArguments) -> Result<Done, Failure> {
    let (remote, preview) = (source.remote.connect()?, (!source.is_json()).then(|| PREVIEW_BYTES.to_string()));
    let (mut listed, mut after) = (0, None);
    loop {
        let query = [("limit", Some((limit - listed).to_string())), ("after", after), ("preview", preview.clone())];
        let Page { messages, more } = source.ask(&remote, Method::GET, &query)?;
        for message in &messages {
            print(if source.is_json() { format!("{message}\n") } else { line(message) })?;
        }
        (listed, after) =
            (listed + messages.len(), messages.last().and_then(|last| last["place"].as_str()).map(str::to_owned));
        if !more || listed >= limit || after.is_none() {
            return Ok(Done::Clean);
        }
    }
}

fn line(message: &Value) -> String {
    let (text, bytes) =
        (|name: &str| printable(message[name].as_str().unwrap_or("(binary)")), message["bytes"].as_u64());
    let persistence = if message["persistent"] == true { "P " } else { "NP" };
    let cut = if message["text"].is_string() && bytes > Some(PREVIEW_BYTES as u64) { "..." } else { "" };
    format!("{}  {}  {persistence}  {:>7} B  {}{cut}\n", text("id"), text("put_time"), bytes.unwrap_or(0), text("text"))
}
