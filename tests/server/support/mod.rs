//! A server in a process of its own.

mod stomp;

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

pub use self::stomp::Stomp;
use crate::desk::{Desk, Ran};

/// Only so that a broken server fails a test instead of hanging it.
pub const PATIENCE: Duration = Duration::from_secs(60);

const SCENARIO: &str = r#"
[flows.any]
queue = "PAY"

[layouts.only]
structures.KEPT = { recover = true, recauto = false }
structures.FAST = { recover = false }
queues.PAY = { cfstruct = "KEPT", defpsist = true, maxmsgl = "20MiB" }
queues.REPLY = { cfstruct = "KEPT", indxtype = "CORRELID" }
queues."A/B%" = { cfstruct = "KEPT", maxdepth = 1 }
queues.QUOTE = { cfstruct = "FAST" }
queues.WAIT = { cfstruct = "KEPT" }
queues.POISON = { cfstruct = "KEPT" }
queues.JOBS = { cfstruct = "KEPT", defpsist = true, retry = { attempts = 2, delay = "50ms", error_queue = "WAIT", poison_queue = "POISON" } }
"#;

pub struct Served {
    pub desk: Arc<Desk>,
    pub child: Child,
    pub http: String,
    pub stomp: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub fn desk() -> Arc<Desk> {
    Arc::new(Desk::with(&[("site.toml", SCENARIO)]))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Served {
    pub fn new(flags: &str) -> Self {
        Self::on(&desk(), flags)
    }

    pub fn on(desk: &Arc<Desk>, flags: &str) -> Self {
        let line =
            format!("serve site.toml --dir group --http 127.0.0.1:0 --stomp 127.0.0.1:0 {flags}");
        let mut child = desk.command(&line).stdout(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the server starts")
            .unwrap();
        let ready: Value = serde_json::from_str(&ready).unwrap();
        let [http, stomp] = ["http", "stomp"].map(|port| ready[port].as_str().unwrap().to_owned());
        Self {
            desk: Arc::clone(desk),
            child,
            http,
            stomp,
        }
    }

    /// `head` is the method and the path, then the headers, with `|` between them.
    pub fn bare(&self, head: &str, body: impl AsRef<[u8]>) -> Answer {
        let mut parts = head.split('|');
        let (method, path) = parts.next().unwrap().split_once(' ').unwrap();
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.http));
        let request = parts
            .filter_map(|part| part.split_once(':'))
            .fold(request, |own, (name, value)| own.header(name, value));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        let (head, mut body) = config
            .build()
            .new_agent()
            .run(request.body(body.as_ref()).unwrap())
            .unwrap()
            .into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_string().unwrap(),
        }
    }

    /// With the headers that a put needs.
    pub fn ask(&self, head: &str, body: impl AsRef<[u8]>) -> Answer {
        self.bare(
            &format!("{head}|ibm-mq-rest-csrf-token:|content-type:text/plain"),
            body,
        )
    }

    #[track_caller]
    pub fn order(&self, route: &str, target: &str) {
        self.ask(
            &format!("POST /plexq/v1/{route}"),
            json!({"target": target}).to_string(),
        )
        .is(200);
    }

    pub fn queue(&self, name: &str) -> Value {
        let status = self.ask("GET /plexq/v1/status", "").json();
        status["queues"]
            .as_array()
            .unwrap()
            .iter()
            .find(|queue| queue["name"] == name)
            .unwrap()
            .clone()
    }

    pub fn messages(&self, queue: &str) -> Vec<Value> {
        let page = self
            .ask(
                &format!("GET /plexq/v1/queues/{queue}/messages?limit=1000"),
                "",
            )
            .is(200)
            .json();
        page["messages"].as_array().unwrap().clone()
    }

    pub fn bodies(&self, queue: &str) -> Vec<String> {
        self.messages(queue)
            .iter()
            .map(|message| message["text"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn back_outs(&self, queue: &str) -> Vec<u64> {
        self.messages(queue)
            .iter()
            .map(|message| message["backout_count"].as_u64().unwrap())
            .collect()
    }

    pub fn metric(&self, name: &str, label: &str) -> Option<f64> {
        let page = self.ask("GET /metrics", "").is(200).body;
        let line = page.lines().find(|line| {
            line.starts_with(&format!("{name}{{")) && line.contains(&format!("\"{label}\""))
        });
        line?.rsplit(' ').next()?.parse().ok()
    }

    #[track_caller]
    pub fn connect(&self, host: &str) -> Stomp {
        let mut client = Stomp::open(&self.stomp);
        client
            .send(&format!("CONNECT|accept-version:1.1,1.2|host:{host}"), "")
            .expect("CONNECTED");
        client
    }

    pub fn run(&self, line: &str) -> Ran {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: &str) -> Ran {
        self.desk
            .pipe(&format!("{line} --url {}", self.http), input)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| str::from_utf8(value.as_bytes()).unwrap())
    }

    /// The status, IBM's id and MQ's reason.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let error = &self.json()["error"][0];
        let id = error["msgId"]
            .as_str()
            .unwrap_or_else(|| panic!("{self:?}"));
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{id}: "))
        );
        format!("{} {id} {}", self.status, error["reasonCode"])
    }
}
