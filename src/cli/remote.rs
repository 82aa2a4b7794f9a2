//! Requests to a running server.

use std::{
    io::{BufRead, BufReader, ErrorKind},
    path::PathBuf,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plexq::Reason;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_rustls::rustls::crypto::ring;
use ureq::{
    Agent, Body, BodyReader,
    http::{Method, Request, Response, StatusCode},
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use super::{exit::Failure, output::printable};

const DEFAULT_URL: &str = "http://127.0.0.1:9080";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// The longest message, with every byte escaped.
const MAX_ANSWER_BYTES: u64 = 1 << 30;
const OUTCOME_UNKNOWN: &str = "; it is unknown whether the request was carried out";

#[derive(clap::Args)]
pub struct RemoteArguments {
    /// A running server's HTTP address [default: PLEXQ_URL or, except for mqsc, http://127.0.0.1:9080]
    #[arg(long, help_heading = "Server")]
    pub url: Option<String>,

    /// Log in as this user, with the password in PLEXQ_PASSWORD or else asked for
    #[arg(long, value_name = "NAME", help_heading = "Server")]
    user: Option<String>,

    /// Trust the certificates in this PEM file, in place of the public authorities
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    ca_file: Option<PathBuf>,
}

pub struct Remote {
    agent: Agent,
    url: String,
    authorization: Option<String>,
}

/// The rest of an answer that the server keeps open. Dropping it closes the connection.
pub struct OpenAnswer(BufReader<BodyReader<'static>>);

impl OpenAnswer {
    /// Waits for its end, after which the connection can serve another request.
    pub fn finish(mut self) {
        // If that fails, the next request makes a new connection.
        let _ = std::io::copy(&mut self.0, &mut std::io::sink());
    }
}

/// A query's parameters. Those without a value are left out.
pub type Query<'a> = [(&'a str, Option<String>)];

pub fn milliseconds(span: Duration) -> String {
    span.as_nanos()
        .div_ceil(1_000_000)
        .min(u64::MAX.into())
        .to_string()
}

/// `plexq run` sets it for its command.
pub fn url_in_environment() -> Option<String> {
    std::env::var("PLEXQ_URL")
        .ok()
        .filter(|url| !url.is_empty())
}

impl RemoteArguments {
    pub fn connect(&self) -> Result<Remote, Failure> {
        let stated = self.url.clone().or_else(url_in_environment);
        let url = stated
            .as_deref()
            .unwrap_or(DEFAULT_URL)
            .trim_end_matches('/');
        let url = if url.contains("://") {
            url.to_owned()
        } else {
            format!("http://{url}")
        };
        #[allow(
            deprecated,
            reason = "the other provider needs more than Rust to build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(ring::default_provider().into());
        let tls = tls.root_certs(self.trusted()?).build();
        // Without a proxy or redirects, a password goes only where the user said.
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .tls_config(tls);
        let agent = config.timeout_connect(Some(CONNECT_LIMIT)).build().into();
        Ok(Remote {
            agent,
            url,
            authorization: self.user.as_deref().map(authorization).transpose()?,
        })
    }

    fn trusted(&self) -> Result<RootCerts, Failure> {
        let Some(path) = &self.ca_file else {
            return Ok(RootCerts::WebPki);
        };
        let pem = std::fs::read(path).map_err(|error| {
            Failure::input(format_args!("cannot read {}: {error}", path.display()))
        })?;
        let certificates = parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        match &certificates.collect::<Vec<_>>()[..] {
            [] => Err(Failure::input(format_args!(
                "{} holds no certificate in PEM",
                path.display()
            ))),
            certificates => Ok(RootCerts::new_with_certs(certificates)),
        }
    }
}

fn authorization(user: &str) -> Result<String, Failure> {
    let password = std::env::var("PLEXQ_PASSWORD")
        .or_else(|_| rpassword::prompt_password(format!("Password for {user}: ")));
    let password =
        password.map_err(|_| Failure::input("--user needs a password: set PLEXQ_PASSWORD"))?;
    Ok(format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    ))
}

impl Remote {
    pub fn url(&self) -> &str {
        &self.url
    }

    /// As [`ask`](Self::ask), on a connection of its own.
    pub fn ask_apart<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
    ) -> Result<T, Failure> {
        let apart = Self {
            agent: self.agent.config().clone().into(),
            url: self.url.clone(),
            authorization: self.authorization.clone(),
        };
        apart.ask(method, path, &[], &[])
    }

    /// `path` is the segments below `/plexq/v1`.
    pub fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &Query,
        body: &[u8],
    ) -> Result<T, Failure> {
        let mut response = self.send(&method, path, query, body)?;
        let bytes = self.read(&method, &mut response)?;
        serde_json::from_slice(&bytes).map_err(|_| self.strange(&method, response.status()))
    }

    /// Posts a request whose answer is either nothing, or one line after which it stays open.
    pub fn open<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &Query,
    ) -> Result<Option<(T, OpenAnswer)>, Failure> {
        let response = self.send(&Method::POST, path, query, &[])?;
        let status = response.status();
        if status == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        let mut reader = BufReader::new(
            response
                .into_body()
                .into_with_config()
                .limit(MAX_ANSWER_BYTES)
                .reader(),
        );
        let mut line = Vec::new();
        reader
            .read_until(b'\n', &mut line)
            .map_err(|error| self.unanswered(&Method::POST, &error.into()))?;
        let first =
            serde_json::from_slice(&line).map_err(|_| self.strange(&Method::POST, status))?;
        Ok(Some((first, OpenAnswer(reader))))
    }

    fn send(
        &self,
        method: &Method,
        path: &[&str],
        query: &Query,
        body: &[u8],
    ) -> Result<Response<Body>, Failure> {
        let encoded = |text: &str| utf8_percent_encode(text, ENCODED).to_string();
        let path: Vec<_> = path.iter().map(|segment| encoded(segment)).collect();
        let query: Vec<_> = query
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", encoded(value.as_ref()?))))
            .collect();
        let request = Request::builder().method(method).uri(format!(
            "{}/plexq/v1/{}?{}",
            self.url,
            path.join("/"),
            query.join("&")
        ));
        let request = self.authorization.iter().fold(request, |request, value| {
            request.header("authorization", value)
        });
        let request = request.header("ibm-mq-rest-csrf-token", "plexq").body(body);
        let request = request
            .map_err(|error| Failure::input(format_args!("the URL is not valid: {error}")))?;

        let mut response = self
            .agent
            .run(request)
            .map_err(|error| self.unanswered(method, &error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let bytes = self.read(method, &mut response)?;
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let error = &answer["error"][0];
        let text = printable(
            error["explanation"]
                .as_str()
                .ok_or_else(|| self.strange(method, response.status()))?,
        );
        Err(match response.status().as_u16() {
            401 => Failure::while_running(format_args!("{text}; log in with --user")),
            400 | 404 | 413 if error["reasonCode"] == 0 => Failure::Input(text),
            _ if error["reasonCode"] == Reason::QueueManagerNameError.code() => {
                Failure::Input(text)
            }
            _ if error["reasonCode"] == Reason::ConnectionBroken.code() => {
                Failure::WhileRunning(text + doubt(method))
            }
            _ => Failure::WhileRunning(text),
        })
    }

    fn read(&self, method: &Method, response: &mut Response<Body>) -> Result<Vec<u8>, Failure> {
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
        body.read_to_vec()
            .map_err(|error| self.unanswered(method, &error))
    }

    fn unanswered(&self, method: &Method, error: &ureq::Error) -> Failure {
        let remark = match error.to_string() {
            cause if cause.contains("CaUsedAsEndEntity") => {
                "; make its certificate with basicConstraints=CA:FALSE"
            }
            cause if cause.contains("invalid HTTP version") => {
                "; if it speaks TLS, start the URL with https://"
            }
            _ if broke_after_connecting(error) => doubt(method),
            _ => "",
        };
        Failure::while_running(format_args!(
            "no answer from {}: {error}{remark}",
            self.address()
        ))
    }

    fn strange(&self, method: &Method, status: StatusCode) -> Failure {
        // A proxy gives such a status when it has lost the answer.
        let remark = if status.is_server_error() {
            doubt(method)
        } else {
            ""
        };
        Failure::while_running(format_args!(
            "{} answered {status}, not as plexq does{remark}",
            self.address()
        ))
    }

    /// Without any password that the URL holds.
    fn address(&self) -> &str {
        self.url.rsplit('@').next().unwrap_or_default()
    }
}

fn doubt(method: &Method) -> &'static str {
    if method.is_safe() {
        ""
    } else {
        OUTCOME_UNKNOWN
    }
}

fn broke_after_connecting(error: &ureq::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    let ureq::Error::Io(error) = error else {
        return false;
    };
    matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof
    )
}
