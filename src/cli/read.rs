//! `plexq get` and `plexq browse`.

use std::{fmt::Write, io, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use plexq::{QueueName, Reason};
use serde::Deserialize;
use serde_json::Value;
use ureq::http::Method;

use super::{
    exit::{Done, Failure},
    output::{print, printable},
    remote::{Query, Remote, RemoteArguments, milliseconds},
    stdio::Destination,
};

/// How much of a body a line of `browse` shows.
const PREVIEW_BYTES: usize = 40;

/// Write the body of a message on a running server's queue, and then remove the message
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
    more: bool,
}

/// A message that the server has got, and not yet committed.
#[derive(Deserialize)]
struct Held {
    hold: String,
    message: Value,
}

impl Source {
    fn query<'a>(&self, more: &Query<'a>) -> Vec<(&'a str, Option<String>)> {
        let own = [
            ("id", self.id.clone()),
            ("correl_id", self.correl_id.clone()),
            ("member", self.member.clone()),
        ];
        [&own, more].concat()
    }

    fn is_json(&self) -> bool {
        self.format == "json"
    }
}

pub fn get(
    GetArguments {
        source,
        wait,
        count,
    }: GetArguments,
) -> Result<Done, Failure> {
    let mut destination = Destination::open().map_err(|error| {
        Failure::while_running(format_args!(
            "no message is taken, since standard output cannot be written: {error}"
        ))
    })?;
    let is_terminal = destination.is_terminal();
    let form = Form {
        is_json: source.is_json(),
        is_terminal,
        is_one_of_many: count.is_some(),
    };
    let remote = source.remote.connect()?;
    let query = source.query(&[("wait_ms", wait.map(milliseconds))]);
    for taken in 0..count.unwrap_or(1) {
        let Some((Held { hold, message }, answer)) =
            remote.open(&["queues", &source.queue, "holds"], &query)?
        else {
            return if taken > 0 {
                Ok(Done::Clean)
            } else {
                Err(Failure::while_running(Reason::NoMessageAvailable))
            };
        };
        let id = printable(message["id"].as_str().unwrap_or_default());
        let is_persistent = message["persistent"] == true;
        if let Err(error) = form
            .bytes_of(&message)
            .and_then(|bytes| destination.write(&bytes, is_persistent))
        {
            // Closing the answer gives it back too, but perhaps only after the user's next command has looked.
            let _ = end_hold(&remote, &hold, false);
            return Err(Failure::while_running(format_args!(
                "message {id} cannot be written, and stays queued: {error}"
            )));
        }
        end_hold(&remote, &hold, true).map_err(|failure| match failure {
            Failure::Input(cause) | Failure::WhileRunning(cause) => Failure::while_running(
                format_args!("message {id} was written, but may still be queued: {cause}"),
            ),
            other => other,
        })?;
        answer.finish();
    }
    Ok(Done::Clean)
}

fn end_hold(remote: &Remote, hold: &str, remove: bool) -> Result<(), Failure> {
    let query = [("remove", Some(remove.to_string()))];
    remote
        .ask::<Value>(Method::DELETE, &["holds", hold], &query, &[])
        .map(drop)
}

/// How `get` writes a message.
struct Form {
    is_json: bool,
    is_terminal: bool,
    is_one_of_many: bool,
}

impl Form {
    fn bytes_of(&self, message: &Value) -> io::Result<Vec<u8>> {
        let mut bytes = if self.is_json {
            json_of(message).into_bytes()
        } else {
            body_of(message)?
        };
        if self.is_terminal && !is_showable(&bytes) {
            return Err(io::Error::other(
                "a terminal cannot show its body; redirect the output, or use --format json",
            ));
        }
        if self.is_json || self.is_one_of_many || self.is_terminal && !bytes.ends_with(b"\n") {
            bytes.push(b'\n');
        }
        Ok(bytes)
    }
}

fn body_of(message: &Value) -> io::Result<Vec<u8>> {
    match (message["text"].as_str(), message["base64"].as_str()) {
        (Some(text), _) => Ok(text.into()),
        (None, Some(encoded)) => BASE64_STANDARD.decode(encoded).map_err(io::Error::other),
        (None, None) => Err(io::Error::other("the server sent no body")),
    }
}

/// Whether it is text with nothing in it that a terminal would obey.
fn is_showable(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else {
        return false;
    };
    !text
        .lines()
        .any(|line| line.contains(|c: char| c.is_control() && c != '\t'))
}

/// Also escapes the control characters that JSON allows bare, which a terminal would obey.
fn json_of(message: &Value) -> String {
    let mut json = String::new();
    for character in message.to_string().chars() {
        if character.is_control() {
            let _ = write!(json, "\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json
}

pub fn browse(BrowseArguments { source, limit }: BrowseArguments) -> Result<Done, Failure> {
    let remote = source.remote.connect()?;
    let preview = (!source.is_json()).then(|| PREVIEW_BYTES.to_string());
    let mut listed = 0;
    let mut after = None;
    loop {
        let paging = [
            ("limit", Some((limit - listed).to_string())),
            ("after", after),
            ("preview", preview.clone()),
        ];
        let path = ["queues", &source.queue, "messages"];
        let Page { messages, more } =
            remote.ask(Method::GET, &path, &source.query(&paging), &[])?;
        for message in &messages {
            print(if source.is_json() {
                format!("{}\n", json_of(message))
            } else {
                line(message)
            })?;
        }
        listed += messages.len();
        after = messages
            .last()
            .and_then(|last| last["place"].as_str())
            .map(str::to_owned);
        if !more || listed >= limit || after.is_none() {
            return Ok(Done::Clean);
        }
    }
}

fn line(message: &Value) -> String {
    let text = |name: &str| printable(message[name].as_str().unwrap_or("(binary)"));
    let bytes = message["bytes"].as_u64();
    let persistence = if message["persistent"] == true {
        "P "
    } else {
        "NP"
    };
    let cut = if message["text"].is_string() && bytes > Some(PREVIEW_BYTES as u64) {
        "..."
    } else {
        ""
    };
    format!(
        "{}  {}  {persistence}  {:>7} B  {}{cut}\n",
        text("id"),
        text("put_time"),
        bytes.unwrap_or(0),
        text("text")
    )
}
