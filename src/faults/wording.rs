//! A fault in plain words.

use super::{
    fault::{Fault, Moment, Part, Strike},
    grammar,
};
use crate::{client::CallKind, model::target::Target};

const ORDINALS: [&str; 10] = [
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
];

pub(super) fn clause(fault: &Fault) -> String {
    let moment = match fault.moment {
        Moment::Before => "just before",
        Moment::After => "just after",
    };
    let word = grammar::call_word(fault.call);
    let mut call = match ORDINALS.get(fault.nth as usize - 1) {
        Some(ordinal) => format!("the {ordinal} {word}"),
        None => format!("{word} number {}", fault.nth),
    };
    if let Some(queue) = &fault.queue {
        let preposition = match fault.call {
            CallKind::Put => "to",
            CallKind::Get => "from",
            _ => "of",
        };
        call = format!("{call} {preposition} {queue}");
    }
    let what = match &fault.strike {
        Strike::LostAnswer => return format!("the answer to {call} is lost"),
        Strike::Own(Part::Member) => "the member fails".to_owned(),
        Strike::Own(Part::Structure) => "the structure fails".to_owned(),
        Strike::Own(Part::Link) => "the member loses its links".to_owned(),
        Strike::Own(Part::DataSet) => "the member's data set fails".to_owned(),
        Strike::Own(Part::Facility) => "the coupling facility fails".to_owned(),
        Strike::Named(target) => failure_of(target),
        Strike::QueueFull(name) => format!("{} fills up", name.as_deref().unwrap_or("the queue")),
        Strike::StructureFull(name) => {
            format!("{} fills up", name.as_deref().unwrap_or("the structure"))
        }
        Strike::Quiesce(name) => format!(
            "{} starts to quiesce",
            name.as_deref().unwrap_or("the member")
        ),
        Strike::Disconnect => "the connection is lost".to_owned(),
        Strike::Kill => "the program is killed".to_owned(),
    };
    format!("{what} {moment} {call}")
}

pub(crate) fn failure_of(target: &Target) -> String {
    match target {
        Target::Structures => "every structure fails".to_owned(),
        Target::Structure(name) => format!("structure {name} fails"),
        Target::Member(name) => format!("{name} fails"),
        Target::Admin => "the admin structure fails".to_owned(),
        Target::Link(member, None) => format!("{member} loses its links"),
        Target::Link(member, Some(facility)) => format!("{member} loses its link to {facility}"),
        Target::DataSet(structure, member) => format!("{member}'s data set for {structure} fails"),
        Target::Facility(name) => format!("facility {name} fails"),
        Target::Power => "the power fails".to_owned(),
    }
}
