//! Requests to a running server.

use std::{path::PathBuf, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_rustls::rustls::crypto::ring;
use ureq::{
    Agent,
    http::{Method, Request},
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use super::{exit::Failure, output::printable};

const DEFAULT_URL: &str = "http://127.0.0.1:9080";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// The longest message, with every byte escaped.
const MAX_ANSWER_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct RemoteArguments {
    /// A running server's HTTP address [default, except for mqsc: http://127.0.0.1:9080]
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

/// A query's parameters. Those without a value are left out.
pub type Query<'a> = [(&'a str, Option<String>)];

pub fn milliseconds(span: Duration) -> String {
    span.as_nanos().div_ceil(1_000_000).min(u64::MAX.into()).to_string()
}

impl RemoteArguments {
    pub fn connect(&self) -> Result<Remote, Failure> {
        let url = self.url.as_deref().unwrap_or(DEFAULT_URL).trim_end_matches('/');
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        #[allow(deprecated, reason = "the other provider needs more than Rust to build")]
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(ring::default_provider().into());
        let tls = tls.root_certs(self.trusted()?).build();
        // Without a proxy or redirects, a password goes only where the user said.
        let config = Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0).tls_config(tls);
        let agent = config.timeout_connect(Some(CONNECT_LIMIT)).build().into();
        Ok(Remote { agent, url, authorization: self.user.as_deref().map(authorization).transpose()? })
    }

    fn trusted(&self) -> Result<RootCerts, Failure> {
        let Some(path) = &self.ca_file else { return Ok(RootCerts::WebPki) };
        let pem = std::fs::read(path)
            .map_err(|error| Failure::input(format_args!("cannot read {}: {error}", path.display())))?;
        let certificates = parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        match &certificates.collect::<Vec<_>>()[..] {
            [] => Err(Failure::input(format_args!("{} holds no certificate in PEM", path.display()))),
            certificates => Ok(RootCerts::new_with_certs(certificates)),
        }
    }
}

fn authorization(user: &str) -> Result<String, Failure> {
    let password =
        std::env::var("PLEXQ_PASSWORD").or_else(|_| rpassword::prompt_password(format!("Password for {user}: ")));
    let password = password.map_err(|_| Failure::input("--user needs a password: set PLEXQ_PASSWORD"))?;
    Ok(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

impl Remote {
    /// `path` is the segments below `/plexq/v1`.
    pub fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &Query,
        body: &[u8],
    ) -> Result<T, Failure> {
        let encoded = |text: &str| utf8_percent_encode(text, ENCODED).to_string();
        let path: Vec<_> = path.iter().map(|segment| encoded(segment)).collect();
        let query: Vec<_> =
            query.iter().filter_map(|(name, value)| Some(format!("{name}={}", encoded(value.as_ref()?)))).collect();
        let request = Request::builder().method(method).uri(format!(
            "{}/plexq/v1/{}?{}",
            self.url,
            path.join("/"),
            query.join("&")
        ));
        let request = self.authorization.iter().fold(request, |request, value| request.header("authorization", value));
        let request = request.header("ibm-mq-rest-csrf-token", "plexq").body(body);
        let request = request.map_err(|error| Failure::input(format_args!("the URL is not valid: {error}")))?;

        let unanswered = |error: ureq::Error| {
            let remedy = match error.to_string() {
                cause if cause.contains("CaUsedAsEndEntity") => "; make its certificate with basicConstraints=CA:FALSE",
                cause if cause.contains("invalid HTTP version") => "; if it speaks TLS, start the URL with https://",
                _ => "",
            };
            Failure::while_running(format_args!("no answer from {}: {error}{remedy}", self.address()))
        };
        let mut response = self.agent.run(request).map_err(unanswered)?;
        let bytes = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(unanswered)?;
        let strange = || {
            Failure::while_running(format_args!("{} answered {}, not as plexq does", self.address(), response.status()))
        };
        if response.status().is_success() {
            return serde_json::from_slice(&bytes).map_err(|_| strange());
        }
        let error = &serde_json::from_slice::<Value>(&bytes).map_err(|_| strange())?["error"][0];
        let text = printable(error["explanation"].as_str().ok_or_else(strange)?);
        Err(match response.status().as_u16() {
            401 => Failure::while_running(format_args!("{text}; log in with --user")),
            400 | 404 | 413 if error["reasonCode"] == 0 => Failure::Input(text),
            _ if error["reasonCode"] == plexq::Reason::QueueManagerNameError.code() => Failure::Input(text),
            _ => Failure::WhileRunning(text),
        })
    }

    /// Without any password that the URL holds.
    fn address(&self) -> &str {
        self.url.rsplit('@').next().unwrap_or_default()
    }
}
