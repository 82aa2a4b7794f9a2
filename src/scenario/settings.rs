//! The `[group]` and `[run]` tables.

use std::time::Duration;

use jiff::civil::DateTime;

use super::{
    curve::{self, Curve},
    limits::MAX_TICKS,
    plan::{Detail, GroupSettings, RunSettings},
};
use crate::formats::diagnostic::{Diagnostic, Diagnostics, suggest};
use crate::formats::tree::Fields;
use crate::formats::tree::{Node, Value};
use crate::model::{
    id::MAX_MEMBERS,
    name::{MemberName, matches_generic},
    time::MAX_EXCLINT,
};

const GROUP_KEYS: &[&str] = &["name", "members", "other_log"];
const RUN_KEYS: &[&str] = &[
    "duration",
    "seed",
    "backup_every",
    "exclint",
    "operator_delay",
    "backup_member",
    "sample_every",
    "since_backup",
    "starts",
    "detail",
];
const DEFAULT_MEMBERS: usize = 3;
const DEFAULT_SAMPLES: u32 = 100;
const DEFAULT_DURATION: Duration = Duration::from_secs(10);
const DEFAULT_BACKUP_INTERVAL: Duration = Duration::from_secs(30 * 60);
const DETAILS: [(&str, Detail); 3] = [
    ("auto", Detail::Auto),
    ("full", Detail::Full),
    ("windows", Detail::Windows),
];

pub(super) fn read_settings(root: &Node, faults: &Diagnostics) -> (GroupSettings, RunSettings) {
    let fields = Fields::new(root.get("group"), GROUP_KEYS, faults);
    let members = fields
        .get("members", members)
        .unwrap_or_else(|| MemberName::numbered(DEFAULT_MEMBERS));
    let run = read_run(root.get("run"), &members, faults);
    let other_log = fields.get("other_log", |node| other_log(node, &members, run.duration));
    let group = GroupSettings {
        name: fields.get("name", Node::parsed).unwrap_or_default(),
        other_log: other_log.unwrap_or(vec![Curve::constant(0.0); members.len()]),
        members,
    };
    (group, run)
}

fn read_run(table: Option<&Node>, members: &[MemberName], faults: &Diagnostics) -> RunSettings {
    let fields = Fields::new(table, RUN_KEYS, faults);
    let duration = fields
        .get("duration", Node::positive_duration)
        .unwrap_or(DEFAULT_DURATION);
    let schedule = |node: &Node| {
        if node.is_word("never") {
            Ok(None)
        } else {
            interval(node, duration).map(Some)
        }
    };
    let exclint = fields
        .get("exclint", exclint)
        .unwrap_or(Duration::from_secs(30));
    let stated_age = fields
        .get("since_backup", Node::duration)
        .unwrap_or_default();
    let backup_every = fields
        .get("backup_every", schedule)
        .unwrap_or(Some(DEFAULT_BACKUP_INTERVAL.max(stated_age)));
    RunSettings {
        duration,
        seed: fields
            .get("seed", |node| node.whole(0..=u64::MAX))
            .unwrap_or(1),
        backup_every,
        exclint,
        operator_delay: fields
            .get("operator_delay", Node::duration)
            .unwrap_or_default(),
        backup_member: fields.get("backup_member", |node| {
            find_member(node.text()?, node, members)
        }),
        sample_every: fields
            .get("sample_every", |node| interval(node, duration))
            .unwrap_or((duration / DEFAULT_SAMPLES).max(Duration::from_millis(1))),
        samples: None,
        since_backup: stated_age,
        since_backup_stated: stated_age,
        starts: fields.get("starts", starts),
        detail: fields
            .get("detail", |node| node.word(&DETAILS))
            .unwrap_or(Detail::Auto),
    }
}

fn starts(node: &Node) -> Result<DateTime, Diagnostic> {
    let moment = node
        .text()?
        .trim()
        .parse()
        .ok()
        .filter(|moment: &DateTime| (1900..9000).contains(&moment.year()));
    moment.ok_or_else(|| {
        node.bad("use the site's own date and time with no zone, such as \"2026-10-30T00:00:00\"")
    })
}

pub(super) fn find_member(
    name: &str,
    node: &Node,
    members: &[MemberName],
) -> Result<usize, Diagnostic> {
    members
        .iter()
        .position(|member| **member == *name)
        .ok_or_else(|| {
            node.at.fault(
                format!("the group has no member `{name}`"),
                suggest(name, members.iter().map(|member| &**member)),
            )
        })
}

fn members(node: &Node) -> Result<Vec<MemberName>, Diagnostic> {
    let Value::List(items) = &node.value else {
        return node.whole(1..=MAX_MEMBERS).map(MemberName::numbered);
    };
    if !(1..=MAX_MEMBERS).contains(&items.len()) {
        return Err(node.bad(format!("list 1 to {MAX_MEMBERS} members")));
    }
    let mut members = Vec::new();
    for item in items {
        let member = item.parsed()?;
        if members.contains(&member) {
            return Err(item.bad(format!("list {member} only once")));
        }
        members.push(member);
    }
    Ok(members)
}

/// One rate or curve for all the members, or a table of them by member.
fn other_log(
    node: &Node,
    members: &[MemberName],
    duration: Duration,
) -> Result<Vec<Curve<f64>>, Diagnostic> {
    let Value::Table(entries) = &node.value else {
        return Ok(vec![
            Curve::read(node, duration, Node::byte_rate)?;
            members.len()
        ]);
    };
    let is_for_all = |entry: &Node| curve::KEYS.contains(&entry.key.as_str());
    let pattern = |entry: &'_ Node| {
        if is_for_all(entry) {
            "*".to_owned()
        } else {
            entry.key.clone()
        }
    };
    let mut entries: Vec<_> = entries
        .iter()
        .map(|entry| (pattern(entry), entry))
        .collect();
    entries.sort_by_key(|(pattern, entry)| {
        (entry.at.source.rank, !pattern.ends_with('*'), pattern.len())
    });
    let mut rates = vec![Curve::constant(0.0); members.len()];
    for (pattern, entry) in entries {
        if !members
            .iter()
            .any(|member| matches_generic(&pattern, member))
        {
            return Err(
                entry.unknown_key(members.iter().map(|member| &**member).chain(curve::KEYS))
            );
        }
        let stated = match is_for_all(entry) {
            true => Curve::read_table(node, duration, Node::byte_rate)?,
            false => Curve::read(entry, duration, Node::byte_rate)?,
        };
        for (rate, _) in rates
            .iter_mut()
            .zip(members)
            .filter(|(_, member)| matches_generic(&pattern, member))
        {
            rate.clone_from(&stated);
        }
    }
    Ok(rates)
}

fn exclint(node: &Node) -> Result<Duration, Diagnostic> {
    Some(node.duration()?)
        .filter(|&span| span <= MAX_EXCLINT)
        .ok_or_else(|| node.bad("use \"0s\" to \"600s\""))
}

/// The period of something that repeats throughout `duration`.
pub(super) fn interval(node: &Node, duration: Duration) -> Result<Duration, Diagnostic> {
    let shortest = duration / MAX_TICKS;
    Some(node.positive_duration()?).filter(|&period| period >= shortest).ok_or_else(|| {
        let shortest = humantime::format_duration(shortest);
        node.bad(format!("use at least \"{shortest}\", so that it comes round at most {MAX_TICKS} times in the run"))
    })
}
