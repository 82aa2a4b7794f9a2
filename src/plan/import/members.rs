//! Which of the queue managers in the data are the group.

use std::collections::BTreeMap;

use super::{ImportError, notes::Notes};
use crate::{
    formats::smf::{Member, Membership, Statistics, StructureSeen},
    model::{id::MAX_MEMBERS, name::GroupName, text::abridged},
};

const NAMES_SHOWN: usize = 40;

#[derive(Default)]
pub(super) struct Group<'a> {
    pub name: Option<GroupName>,
    /// In order of name.
    pub members: Vec<&'a Member>,
}

impl<'a> Group<'a> {
    /// Groups reuse the names of queues and structures, so they are never added together.
    pub fn choose(
        statistics: &'a Statistics,
        wanted: Option<&GroupName>,
        listed: &[String],
        notes: &mut Notes,
    ) -> Result<Self, ImportError> {
        let mut groups = by_membership(statistics, listed)?;
        let described: Vec<_> = groups
            .iter()
            .map(|(membership, members)| described(membership, members))
            .collect();
        let all = described.join("; ");
        let is_busy = |members: &Vec<&Member>| members.iter().any(|member| member.has_puts);
        match &wanted.map(|name| Membership::Group(name.to_string())) {
            Some(named) if groups.contains_key(named) => {
                groups.retain(|membership, _| *membership == named)
            }
            Some(_)
                if groups
                    .keys()
                    .any(|membership| matches!(membership, Membership::Group(_))) =>
            {
                return Err(ImportError::Unclear(format!(
                    "the SMF data does not have that group; it has {all}"
                )));
            }
            _ if groups.values().any(is_busy) => groups.retain(|_, members| is_busy(members)),
            _ => groups.retain(|membership, _| **membership != Membership::None),
        }
        if groups.len() > 1 && groups.values().any(is_busy) {
            return Err(ImportError::Unclear(format!(
                "the SMF data covers several groups, which must be kept apart: {all}. Choose one with --group, or \
                 list its queue managers with --members"
            )));
        }
        if groups.len() > 1 {
            notes.add(format!(
                "The SMF data covers several groups, and none has traffic: {all}. Choose one with --group."
            ));
            return Ok(Self::default());
        }
        let Some((membership, mut members)) = groups.pop_first() else {
            return Ok(Self::default());
        };
        members.sort_by_key(|member| &member.name);
        if members.len() > MAX_MEMBERS {
            let remedy = "a group has at most 32 queue managers: list them with --members";
            return Err(ImportError::Unclear(remedy.to_owned()));
        }
        let name = if let Membership::Group(name) = membership {
            name.parse().ok()
        } else {
            None
        };
        if listed.is_empty() && !matches!(membership, Membership::Group(_)) {
            notes.add(format!(
                "Assumed: the data does not name the group, so {} {} taken as one. If that is wrong, list its queue \
                 managers with --members.",
                names(&members),
                if members.len() == 1 { "is" } else { "are" }
            ));
        }
        if members.len() < statistics.members.len() {
            notes.add(format!(
                "Only {} is used, of: {all}.",
                self::described(membership, &members)
            ));
        }
        Ok(Self { name, members })
    }

    /// What QEST says of each structure, over all members.
    pub fn structures(&self) -> BTreeMap<&'a str, StructureSeen> {
        let mut structures = BTreeMap::<_, StructureSeen>::new();
        for (name, seen) in self.members.iter().flat_map(|member| &member.structures) {
            let all = structures.entry(name.as_str()).or_default();
            all.entries = all.entries.max(seen.entries);
            all.elements = all.elements.max(seen.elements);
            all.times_full = all.times_full.saturating_add(seen.times_full);
        }
        structures
    }
}

/// The members in `listed`, or all if it is empty.
fn by_membership<'a>(
    statistics: &'a Statistics,
    listed: &[String],
) -> Result<BTreeMap<&'a Membership, Vec<&'a Member>>, ImportError> {
    let is_present = |name: &&String| {
        statistics
            .members
            .iter()
            .any(|member| name.eq_ignore_ascii_case(&member.name))
    };
    if let Some(absent) = listed.iter().find(|name| !is_present(name)) {
        let present: Vec<_> = statistics.members.iter().collect();
        let present = if present.is_empty() {
            "none".to_owned()
        } else {
            names(&present)
        };
        let problem = format!("the SMF data has no queue manager named {absent}; it has {present}");
        return Err(ImportError::Unclear(problem));
    }
    let is_listed = |member: &&Member| {
        listed
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&member.name))
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for member in statistics
        .members
        .iter()
        .filter(|member| listed.is_empty() || is_listed(member))
    {
        // A list of members says that those of no known group belong together.
        let is_adopted = member.membership == Membership::None && !listed.is_empty();
        let membership = if is_adopted {
            &Membership::Unknown
        } else {
            &member.membership
        };
        groups.entry(membership).or_default().push(member);
    }
    Ok(groups)
}

pub(super) fn names(members: &[&Member]) -> String {
    abridged(
        members.iter().map(|member| member.name.clone()).collect(),
        NAMES_SHOWN,
        ", ",
    )
}

fn described(membership: &Membership, members: &[&Member]) -> String {
    match membership {
        Membership::Group(name) => format!("{name} ({})", names(members)),
        Membership::Unknown => format!("an unnamed group ({})", names(members)),
        Membership::None => format!("no group ({})", names(members)),
    }
}
