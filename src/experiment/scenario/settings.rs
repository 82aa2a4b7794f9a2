//! The `[group]` and `[run]` tables.

use std::time::Duration;

use super::{
    limits::{MAX_EXCLINT, MAX_TICKS},
    plan::{GroupSettings, RunSettings},
};
use crate::formats::fault::{Fault, Faults, suggest};
use crate::formats::tree::Fields;
use crate::formats::tree::{Node, Value};
use crate::model::{
    id::MAX_MEMBERS,
    name::{MemberName, matches_generic},
};

const GROUP_KEYS: &[&str] = &["name", "members", "other_log"];
const RUN_KEYS: &[&str] =
    &["duration", "seed", "backup_every", "exclint", "operator_delay", "backup_member", "sample_every", "since_backup"];
const DEFAULT_MEMBERS: usize = 3;
const DEFAULT_SAMPLES: u32 = 100;

pub(super) fn read_group(table: Option<&Node>, faults: &Faults) -> GroupSettings {
    let fields = Fields::new(table, GROUP_KEYS, faults);
    let members = fields.get("members", members).unwrap_or_else(|| MemberName::numbered(DEFAULT_MEMBERS));
    GroupSettings {
        name: fields.get("name", Node::parsed).unwrap_or_default(),
        other_log: fields.get("other_log", |node| other_log(node, &members)).unwrap_or(vec![0.0; members.len()]),
        members,
    }
}

pub(super) fn read_run(table: Option<&Node>, members: &[MemberName], faults: &Faults) -> RunSettings {
    let fields = Fields::new(table, RUN_KEYS, faults);
    let duration = fields.get("duration", Node::positive_duration).unwrap_or(Duration::from_secs(10));
    let schedule = |node: &Node| if node.is_word("never") { Ok(None) } else { interval(node, duration).map(Some) };
    RunSettings {
        duration,
        seed: fields.get("seed", |node| node.whole(0..=u64::MAX)).unwrap_or(1),
        backup_every: fields.get("backup_every", schedule).unwrap_or(Some(Duration::from_secs(30 * 60))),
        exclint: fields.get("exclint", exclint).unwrap_or(Duration::from_secs(30)),
        operator_delay: fields.get("operator_delay", Node::duration).unwrap_or_default(),
        backup_member: fields.get("backup_member", |node| find_member(node.text()?, node, members)),
        sample_every: fields
            .get("sample_every", |node| interval(node, duration))
            .unwrap_or((duration / DEFAULT_SAMPLES).max(Duration::from_millis(1))),
        earlier_log: Vec::new(),
        since_backup: fields.get("since_backup", Node::duration).unwrap_or_default(),
    }
}

pub(super) fn find_member(name: &str, node: &Node, members: &[MemberName]) -> Result<usize, Fault> {
    members.iter().position(|member| **member == *name).ok_or_else(|| {
        node.at
            .fault(format!("the group has no member `{name}`"), suggest(name, members.iter().map(|member| &**member)))
    })
}

fn members(node: &Node) -> Result<Vec<MemberName>, Fault> {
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

fn other_log(node: &Node, members: &[MemberName]) -> Result<Vec<f64>, Fault> {
    let Value::Table(entries) = &node.value else {
        return Ok(vec![node.byte_rate()?; members.len()]);
    };
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|entry| (entry.at.source.rank, !entry.key.ends_with('*'), entry.key.len()));
    let mut rates = vec![0.0; members.len()];
    for entry in entries {
        if !members.iter().any(|member| matches_generic(&entry.key, member)) {
            return Err(entry.unknown_key(members.iter().map(|member| &**member)));
        }
        for (rate, _) in rates.iter_mut().zip(members).filter(|(_, member)| matches_generic(&entry.key, member)) {
            *rate = entry.byte_rate()?;
        }
    }
    Ok(rates)
}

fn exclint(node: &Node) -> Result<Duration, Fault> {
    Some(node.duration()?).filter(|&span| span <= MAX_EXCLINT).ok_or_else(|| node.bad("use \"0s\" to \"600s\""))
}

/// The period of something that repeats throughout `duration`.
fn interval(node: &Node, duration: Duration) -> Result<Duration, Fault> {
    let shortest = duration / MAX_TICKS;
    Some(node.positive_duration()?).filter(|&period| period >= shortest).ok_or_else(|| {
        let shortest = humantime::format_duration(shortest);
        node.bad(format!("use at least \"{shortest}\", so that it comes round at most {MAX_TICKS} times in the run"))
    })
}
