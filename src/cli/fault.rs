//! `plexq fail` and `plexq restart`.

use plexq::Target;
use serde_json::{Value, json};
use ureq::http::Method;

use super::{
    exit::{Done, Failure},
    remote::RemoteArguments,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// structures, structure:NAME, member:NAME, admin, link:MEMBER, link:MEMBER:FACILITY, smds:STRUCTURE:MEMBER,
    /// facility:NAME or power
    target: Target,

    #[command(flatten)]
    remote: RemoteArguments,
}

pub fn run(route: &str, Arguments { target, remote }: Arguments) -> Result<Done, Failure> {
    let order = json!({"target": target.to_string()}).to_string();
    remote
        .connect()?
        .ask::<Value>(Method::POST, &[route], &[], order.as_bytes())?;
    Ok(Done::Clean)
}
