//! An MQSC session on a running server, which keeps nothing between requests.

use plexq::admin::Summary;
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::{Answer, Session};
use crate::cli::{
    exit::Failure,
    remote::{Remote, RemoteArguments},
};

pub struct RemoteSession {
    remote: Remote,
    member: Option<String>,
    /// The lines of a command that is still continued.
    pending: String,
    summary: Summary,
    ended: bool,
}

#[derive(Deserialize)]
struct Response {
    replies: Vec<Answer>,
    summary: Summary,
    continued: bool,
    ended: bool,
}

impl RemoteSession {
    pub fn open(arguments: &RemoteArguments, member: Option<String>) -> Result<Self, Failure> {
        let pending = String::new();
        let summary = Summary::default();
        let mut session = Self {
            remote: arguments.connect()?,
            member,
            pending,
            summary,
            ended: false,
        };
        session.feed("", true).map(|_| session)
    }
}

impl Session for RemoteSession {
    fn feed(&mut self, text: &str, is_last: bool) -> Result<Vec<Answer>, Failure> {
        let text = std::mem::take(&mut self.pending) + text;
        let script = json!({"text": text, "member": self.member, "partial": !is_last}).to_string();
        let response: Response =
            self.remote
                .ask(Method::POST, &["mqsc"], &[], script.as_bytes())?;
        if response.continued {
            self.pending = text + "\n";
        }
        self.summary += response.summary;
        self.ended |= response.ended;
        Ok(response.replies)
    }

    fn abandon_command(&mut self) {
        self.pending.clear();
    }

    fn is_continued(&self) -> bool {
        !self.pending.is_empty()
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn summary(&self) -> Summary {
        self.summary
    }
}
