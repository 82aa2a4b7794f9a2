//! What the gaps in the logs may have cost: messages that are missing, and messages that have come back.

use std::collections::BTreeMap;

use super::{
    homes::page_set_of,
    result::{MissingMessages, SalvagedMessage},
    source::Source,
    survey::Survey,
};
use crate::model::id::Lrsn;

pub(super) struct Doubts {
    pub may_have_come_back: Vec<SalvagedMessage>,
    pub lost_copies: BTreeMap<String, LostCopies>,
    /// A removal that could not be read may name any key below this.
    removals_unknown_below: Lrsn,
    gaps: Vec<GapWithPuts>,
    /// By member.
    unreadable_messages: Vec<u64>,
}

/// The copies that a structure's backup has lost.
pub(super) struct LostCopies {
    member: usize,
    count: u64,
    pub found_elsewhere: u64,
}

struct GapWithPuts {
    member: usize,
    first_lrsn: Lrsn,
    last_lrsn: Lrsn,
    missing: MissingMessages,
}

impl Doubts {
    pub fn new(source: &Source, survey: &Survey) -> Self {
        let mut lost_copies = BTreeMap::new();
        let structures = source
            .catalogue
            .structures
            .iter()
            .map(|(name, point)| (name.to_string(), point));
        let page_sets = source
            .catalogue
            .page_sets
            .iter()
            .map(|(member, point)| (page_set_of(member), point));
        for (holder, point) in structures.chain(page_sets) {
            let Some(backup) = &point.backup else {
                continue;
            };
            let count = backup
                .messages
                .saturating_sub(survey.copies.get(&backup.id).copied().unwrap_or(0));
            if count > 0 {
                lost_copies.insert(
                    holder,
                    LostCopies {
                        member: backup.member,
                        count,
                        found_elsewhere: 0,
                    },
                );
            }
        }
        let hiding = survey.gaps.iter().filter(|gap| gap.may_hide_removals);
        let mut removals_unknown_below = hiding.map(|gap| gap.last_lrsn).max().unwrap_or_default();
        if !source.catalogue_is_current {
            removals_unknown_below = Lrsn::MAX;
        }

        // The lost copies and the puts that were later removed may be all that the gaps had room for.
        let explained =
            survey.puts_accounted_for + lost_copies.values().map(|lost| lost.count).sum::<u64>();
        let room: Option<u64> = survey.gaps.iter().map(|gap| gap.most_puts).sum();
        let unexplained = room.map(|room| room.saturating_sub(explained));
        let mut gaps = Vec::new();
        for gap in &survey.gaps {
            let at_most = gap
                .most_puts
                .map(|most| most.min(unexplained.unwrap_or(most)));
            if at_most != Some(0) {
                let missing = MissingMessages {
                    at_most,
                    ..in_log(source, gap.member)
                };
                gaps.push(GapWithPuts {
                    member: gap.member,
                    first_lrsn: gap.first_lrsn,
                    last_lrsn: gap.last_lrsn,
                    missing,
                });
            }
        }
        let unreadable_messages = vec![0; source.logs.len()];
        Self {
            may_have_come_back: Vec::new(),
            lost_copies,
            removals_unknown_below,
            gaps,
            unreadable_messages,
        }
    }

    pub fn may_have_been_removed(&self, key: Lrsn) -> bool {
        key < self.removals_unknown_below
    }

    /// Whether a put may be the nearest to a gap in its log. A log's puts must come in order.
    pub fn wants_landmark(&self, member: usize, lrsn: Lrsn) -> bool {
        let mut gaps = self.gaps.iter().filter(|gap| gap.member == member);
        gaps.next_back()
            .is_some_and(|last| lrsn <= last.first_lrsn || last.missing.before.is_none())
    }

    pub fn note_landmark(&mut self, member: usize, lrsn: Lrsn, message: SalvagedMessage) {
        let first = self
            .gaps
            .partition_point(|gap| (gap.member, gap.first_lrsn) < (member, lrsn));
        // Later gaps take over this one's landmark at the end, unless they find a nearer one.
        if let Some(next) = self.gaps.get_mut(first).filter(|gap| gap.member == member) {
            next.missing.after = Some(message.clone());
        }
        let earlier = self.gaps[..first].iter_mut().rev();
        for gap in earlier.take_while(|gap| gap.member == member && gap.missing.before.is_none()) {
            if lrsn >= gap.last_lrsn {
                gap.missing.before = Some(message.clone());
            }
        }
    }

    pub fn note_unreadable_message(&mut self, member: usize) {
        self.unreadable_messages[member] += 1;
    }

    pub fn may_be_missing(&self, source: &Source) -> Vec<MissingMessages> {
        let mut missing: Vec<MissingMessages> = Vec::new();
        for gap in &self.gaps {
            let mut own = gap.missing.clone();
            if let Some(previous) = missing
                .last()
                .filter(|previous| previous.member == own.member)
            {
                own.after = own.after.or_else(|| previous.after.clone());
            }
            missing.push(own);
        }
        for (structure, lost) in &self.lost_copies {
            // What was found elsewhere may be an older message whose removal has been reclaimed.
            let found = if self.may_have_come_back.is_empty() {
                lost.found_elsewhere
            } else {
                0
            };
            if lost.count > found {
                let backup_of = Some(structure.to_string());
                missing.push(MissingMessages {
                    backup_of,
                    at_most: Some(lost.count - found),
                    ..in_log(source, lost.member)
                });
            }
        }
        for (member, &count) in self.unreadable_messages.iter().enumerate() {
            if count > 0 {
                missing.push(MissingMessages {
                    at_most: Some(count),
                    ..in_log(source, member)
                });
            }
        }
        missing
    }
}

fn in_log(source: &Source, member: usize) -> MissingMessages {
    let member = source
        .logs
        .get(member)
        .map(|log| log.member.to_string())
        .unwrap_or_default();
    MissingMessages {
        member,
        backup_of: None,
        at_most: None,
        after: None,
        before: None,
    }
}
