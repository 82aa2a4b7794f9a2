//! What became of each message, as the applications saw it: one byte a message, kept by identity.

use std::collections::BTreeMap;

/// The messages of one flow. They are kept apart by the flow at the head of their chain, so that a loss anywhere in
/// a chain can be charged to its head.
#[derive(Default)]
pub(crate) struct Ledger {
    /// Each with its head. A flow has one, or very few.
    strands: Vec<(u16, Vec<u8>)>,
    duplicated: u64,
    first_duplicate: Option<Serial>,
    redelivered: u64,
    unissued: u64,
    /// Those of the remaining that are on a poison queue. The marks have no room for it.
    poisoned: u64,
}

/// A message, within its flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Serial {
    pub head: u16,
    pub number: u32,
}

/// Each term is counted from the messages' own marks, and none from the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Balance {
    pub put: u64,
    pub consumed: u64,
    pub remaining: u64,
    pub expired: u64,
    pub poisoned: u64,
    pub restored: u64,
    pub duplicated: u64,
    pub redelivered: u64,
    /// Seen, though its put was refused, backed out or never made.
    pub invented: u64,
    pub lost_by_head: BTreeMap<u16, u64>,
}

const PUT: u8 = 1;
/// Its put has not been answered, or was answered "unknown".
const MAYBE_PUT: u8 = 2;
const DELIVERED: u8 = 4;
const CONSUMED: u8 = 8;
const MAYBE_CONSUMED: u8 = 16;
const REMAINING: u8 = 32;
const EXPIRED: u8 = 64;
const RESTORED: u8 = 128;

impl Ledger {
    /// Names a message that is about to be put.
    pub fn issue(&mut self, head: u16) -> Serial {
        let known = self.strands.iter().position(|(other, _)| *other == head);
        let place = known.unwrap_or_else(|| {
            self.strands.push((head, Vec::new()));
            self.strands.len() - 1
        });
        let strand = &mut self.strands[place].1;
        strand.push(MAYBE_PUT);
        Serial {
            head,
            number: (strand.len() - 1) as u32,
        }
    }

    pub fn put(&mut self, serial: Serial) {
        self.mark(serial, PUT, 0);
    }

    /// The put was refused or backed out.
    pub fn not_put(&mut self, serial: Serial) {
        self.mark(serial, 0, MAYBE_PUT);
    }

    /// The put is about to be tried again.
    pub fn putting_again(&mut self, serial: Serial) {
        self.mark(serial, MAYBE_PUT, 0);
    }

    pub fn delivered(&mut self, serial: Serial, restored: bool) {
        // Seeing it again settles an earlier get of unknown outcome.
        let before = self.mark(serial, DELIVERED | restored_mark(restored), MAYBE_CONSUMED);
        self.redelivered += u64::from(before & DELIVERED != 0);
    }

    pub fn consumed(&mut self, serial: Serial) {
        if self.mark(serial, CONSUMED, 0) & CONSUMED != 0 {
            self.count_duplicate(serial);
        }
    }

    /// Taken off its queue, for a forecast to carry on with. Here that counts as consuming it.
    pub fn handed_back(&mut self, serial: Serial, restored: bool) {
        self.mark(serial, restored_mark(restored), MAYBE_CONSUMED);
        self.consumed(serial);
    }

    pub fn maybe_consumed(&mut self, serial: Serial) {
        self.mark(serial, MAYBE_CONSUMED, 0);
    }

    /// Found on its queue at the end. Had it been consumed too, a server would have consumed it twice.
    pub fn remaining(&mut self, serial: Serial, restored: bool) {
        let before = self.mark(serial, REMAINING | restored_mark(restored), MAYBE_CONSUMED);
        if before & (CONSUMED | REMAINING) != 0 {
            self.count_duplicate(serial);
        }
    }

    /// Found on a poison queue at the end.
    pub fn poisoned(&mut self, serial: Serial, restored: bool) {
        let before = (self.duplicated, self.unissued);
        self.remaining(serial, restored);
        self.poisoned += u64::from(before == (self.duplicated, self.unissued));
    }

    pub fn expired(&mut self, serial: Serial, restored: bool) {
        self.mark(serial, EXPIRED | restored_mark(restored), MAYBE_CONSUMED);
    }

    pub fn balance(&self) -> Balance {
        let Self {
            duplicated,
            redelivered,
            unissued: invented,
            poisoned,
            ..
        } = *self;
        let mut balance = Balance {
            duplicated,
            redelivered,
            invented,
            poisoned,
            ..Balance::default()
        };
        for &(head, ref strand) in &self.strands {
            let mut census = [0_u64; 256];
            for &marks in strand.iter() {
                census[usize::from(marks)] += 1;
            }
            for (marks, count) in (0..=u8::MAX).zip(census) {
                let any = |of: u8| marks & of != 0;
                let counted = |holds: bool| if holds { count } else { 0 };
                balance.put += counted(was_put(marks));
                balance.invented += counted(is_invented(marks));
                balance.consumed += counted(any(CONSUMED | MAYBE_CONSUMED));
                balance.remaining += counted(any(REMAINING));
                balance.expired += counted(any(EXPIRED));
                balance.restored += counted(any(RESTORED));
                *balance.lost_by_head.entry(head).or_default() += counted(is_lost(marks));
            }
        }
        balance.remaining -= poisoned;
        balance
    }

    /// A message that is lost, or else one that is duplicated or invented, and which of those it is.
    pub fn first_wrong(&self) -> Option<(Serial, &'static str)> {
        let first = |is_wrong: fn(u8) -> bool| {
            self.strands.iter().find_map(|&(head, ref strand)| {
                let number = strand.iter().position(|&marks| is_wrong(marks))? as u32;
                Some(Serial { head, number })
            })
        };
        let found = [
            (first(is_lost), "lost"),
            (self.first_duplicate, "duplicated"),
            (first(is_invented), "invented"),
        ];
        found
            .into_iter()
            .find_map(|(serial, fate)| Some((serial?, fate)))
    }

    fn count_duplicate(&mut self, serial: Serial) {
        self.duplicated += 1;
        self.first_duplicate.get_or_insert(serial);
    }

    /// Returns the marks that it had.
    fn mark(&mut self, serial: Serial, set: u8, clear: u8) -> u8 {
        let strand = self
            .strands
            .iter_mut()
            .find(|(head, _)| *head == serial.head);
        let marks = strand.and_then(|(_, strand)| strand.get_mut(serial.number as usize));
        let Some(marks) = marks else {
            self.unissued += 1;
            return 0;
        };
        std::mem::replace(marks, *marks & !clear | set)
    }
}

fn was_seen(marks: u8) -> bool {
    marks & (DELIVERED | CONSUMED | REMAINING | EXPIRED) != 0
}

fn was_put(marks: u8) -> bool {
    marks & PUT != 0 || marks & MAYBE_PUT != 0 && was_seen(marks)
}

fn is_invented(marks: u8) -> bool {
    was_seen(marks) && !was_put(marks)
}

fn is_lost(marks: u8) -> bool {
    was_put(marks) && marks & (CONSUMED | MAYBE_CONSUMED | REMAINING | EXPIRED) == 0
}

fn restored_mark(restored: bool) -> u8 {
    if restored { RESTORED } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The balance of one message, as (put, consumed, remaining, lost, duplicated, invented).
    fn fate(history: impl FnOnce(&mut Ledger, Serial)) -> [u64; 6] {
        let mut ledger = Ledger::default();
        let serial = ledger.issue(0);
        history(&mut ledger, serial);
        let balance = ledger.balance();
        [
            balance.put,
            balance.consumed,
            balance.remaining,
            balance.lost_by_head[&0],
            balance.duplicated,
            balance.invented,
        ]
    }

    #[test]
    fn the_read_back_settles_unknown_outcomes() {
        assert_eq!(fate(|_, _| {}), [0, 0, 0, 0, 0, 0]);
        assert_eq!(
            fate(|ledger, serial| ledger.remaining(serial, true)),
            [1, 0, 1, 0, 0, 0]
        );
        let got_with_unknown_outcome = |ledger: &mut Ledger, serial| {
            ledger.put(serial);
            ledger.delivered(serial, false);
            ledger.maybe_consumed(serial);
        };
        assert_eq!(fate(got_with_unknown_outcome), [1, 1, 0, 0, 0, 0]);
        let then_found = |ledger: &mut Ledger, serial| {
            got_with_unknown_outcome(ledger, serial);
            ledger.remaining(serial, false);
        };
        assert_eq!(fate(then_found), [1, 0, 1, 0, 0, 0]);
    }

    #[test]
    fn losses_duplicates_and_inventions_show() {
        assert_eq!(fate(Ledger::put), [1, 0, 0, 1, 0, 0]);
        let came_back = |ledger: &mut Ledger, serial| {
            ledger.put(serial);
            ledger.consumed(serial);
            ledger.remaining(serial, true);
        };
        assert_eq!(fate(came_back), [1, 1, 1, 0, 1, 0]);
        let seen_though_refused = |ledger: &mut Ledger, serial| {
            ledger.not_put(serial);
            ledger.delivered(serial, false);
        };
        assert_eq!(fate(seen_though_refused), [0, 0, 0, 0, 0, 1]);
    }
}
