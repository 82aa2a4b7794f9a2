//! Which of the queue managers in the data are the group.

use std::collections::BTreeMap;

use super::{ImportError, ImportOptions, load::Load};
use crate::{
    formats::smf::{Member, Membership, Statistics},
    model::{name::GroupName, text::abridged},
};

const NAMES_SHOWN: usize = 40;

impl Load {
    /// Groups reuse the names of queues and structures, so they are never added together.
    pub fn choose_members<'a>(
        &mut self,
        statistics: &'a Statistics,
        wanted: Option<&GroupName>,
        options: &ImportOptions,
    ) -> Result<Vec<&'a Member>, ImportError> {
        let is_listed = |member: &&Member| {
            options.members.is_empty() || options.members.iter().any(|name| name.eq_ignore_ascii_case(&member.name))
        };
        if let Some(absent) = options
            .members
            .iter()
            .find(|name| !statistics.members.iter().any(|member| name.eq_ignore_ascii_case(&member.name)))
        {
            let present: Vec<_> = statistics.members.iter().collect();
            let present = if present.is_empty() { "none".to_owned() } else { names(&present) };
            return Err(ImportError::Unclear(format!(
                "the SMF data has no queue manager named {absent}; it has {present}"
            )));
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for member in statistics.members.iter().filter(is_listed) {
            // A list of members says that those of no known group belong together.
            let membership = if member.membership == Membership::None && !options.members.is_empty() {
                &Membership::Unknown
            } else {
                &member.membership
            };
            groups.entry(membership).or_default().push(member);
        }
        let all = groups
            .iter()
            .map(|(membership, members)| described_group(membership, members))
            .collect::<Vec<_>>()
            .join("; ");
        let is_busy = |members: &Vec<&Member>| members.iter().any(|member| has_puts(member));
        let named = wanted.map(|name| Membership::Group(name.to_string()));
        match &named {
            Some(named) if groups.contains_key(named) => groups.retain(|membership, _| *membership == named),
            Some(_) if groups.keys().any(|membership| matches!(membership, Membership::Group(_))) => {
                return Err(ImportError::Unclear(format!("the SMF data does not have that group; it has {all}")));
            }
            _ if groups.values().any(is_busy) => groups.retain(|_, members| is_busy(members)),
            _ => groups.retain(|membership, _| **membership != Membership::None),
        }
        if groups.len() > 1 && groups.values().any(is_busy) {
            return Err(ImportError::Unclear(format!(
                "the SMF data covers several groups, which must be kept apart: {all}. Choose one with --group, or list its queue managers with --members"
            )));
        }
        if groups.len() > 1 {
            self.notes.push(format!(
                "The SMF data covers several groups, and none has traffic: {all}. Choose one with --group."
            ));
            return Ok(Vec::new());
        }
        let Some((membership, members)) = groups.pop_first() else { return Ok(Vec::new()) };
        match membership {
            Membership::Group(name) => self.group = name.parse().ok(),
            _ if !options.members.is_empty() => {}
            _ => self.notes.push(format!("Assumed: the data does not name the group, so {} taken as one. If that is wrong, list its queue managers with --members.", if members.len() == 1 { format!("{} is", names(&members)) } else { format!("{} are", names(&members)) })),
        }
        if members.len() < statistics.members.len() {
            self.notes.push(format!("Only {} is used, of: {all}.", described_group(membership, &members)));
        }
        Ok(members)
    }
}

fn has_puts(member: &Member) -> bool {
    let by_tasks = member.by_tasks.values().flat_map(|queues| queues.values()).map(|tally| &tally.traffic);
    member.by_queues.values().flat_map(|queues| queues.values()).chain(by_tasks).any(|traffic| traffic.all_puts() > 0.0)
}

pub(super) fn names(members: &[&Member]) -> String {
    abridged(members.iter().map(|member| member.name.clone()).collect(), NAMES_SHOWN, ", ")
}

fn described_group(membership: &Membership, members: &[&Member]) -> String {
    match membership {
        Membership::Group(name) => format!("{name} ({})", names(members)),
        Membership::Unknown => format!("an unnamed group ({})", names(members)),
        Membership::None => format!("no group ({})", names(members)),
    }
}
