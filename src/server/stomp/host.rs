//! The member that a CONNECT frame's `host` leads to.

use super::End;
use crate::{
    client::{Connection, Group},
    model::{name::MemberName, reason::Reason},
};

/// Most clients send the server's own host name, which stands for any member. Host names have no case.
pub(super) fn connect(group: &Group, host: &str) -> Result<Connection, End> {
    let members: Vec<_> = group
        .members()
        .into_iter()
        .map(|member| member.name.to_string())
        .collect();
    let name = host.to_ascii_uppercase();
    if members.contains(&name) || name == *group.name() {
        return Ok(group.connect_to(&name)?);
    }
    if host.parse::<MemberName>().is_ok()
        || members.iter().any(|member| is_numbered_like(host, member))
    {
        let reason = Reason::QueueManagerNameError;
        let choices = members.join(", ");
        return Err(End::failed(
            format!(
                "{reason}; for host:{host:.100}, use {choices} or {}",
                group.name()
            ),
            reason,
        ));
    }
    Ok(group.connect_together()?)
}

/// `MQ001` and `mq09` are slips for a name such as `MQ01`, where `mq1` is as likely to be a machine.
fn is_numbered_like(host: &str, member: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let host_stem = host.trim_end_matches(is_digit);
    let member_stem = member.trim_end_matches(is_digit);
    host_stem == member_stem
        || host.len() == member.len() && host_stem.eq_ignore_ascii_case(member_stem)
}
