//! How large a structure must be, and how much one holds.

mod least;
mod outage;
mod sizer;
mod stoppage;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(super) use self::least::size_for;
pub use self::outage::{
    LayoutSizing, OutageQuestion, QueueSizing, Refusal, StructureSizing, size_for_outage,
};
use super::PlanError;
use crate::{
    experiment::results::SCHEMA,
    forecast::filled,
    model::{
        attribute::Attributes,
        definition::StructureDefinition,
        id::MAX_MEMBERS,
        message::MAX_MESSAGE_BYTES,
        profile::Profile,
        space::{ADMIN_ENTRIES_PER_MEMBER, ControlStorage, STARTING_RATIO, admin_bytes},
        units::{GIB, MIB, parse_size},
    },
};

const MAX_STRUCTURE_BYTES: u64 = 1024 * GIB;
const SPACE_ASSUMPTION: &str =
    "Space follows a formula fitted to IBM's capacity tables, at 6 elements for each entry";

/// A structure's size with what it holds. For a scenario these are the totals of its first layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "sizing")]
#[non_exhaustive]
pub struct Sizing {
    /// The version of the JSON.
    pub schema: u32,
    /// The question, as a phrase.
    pub question: String,
    /// The size, for a CFRM policy.
    pub structure_bytes: u64,
    /// The messages that it holds, or must.
    pub messages: u64,
    /// Its entries.
    pub entries: u64,
    /// Its elements.
    pub elements: u64,
    /// What the offloaded messages take in the members' data sets, in all.
    pub data_set_bytes: u64,
    /// For a scenario: the profile.
    pub profile: Option<String>,
    /// For a scenario: each of its layouts.
    pub layouts: Vec<LayoutSizing>,
    /// What the figures rest on that no source confirms.
    pub assumptions: Vec<String>,
    /// What a reader must know.
    pub notes: Vec<String>,
    /// If it has been cut down to some applications, queues or structures: their names as given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

/// The messages to size a structure for. It is parsed from a size such as `1KiB`, or from sizes with weights such as
/// `1KiB:0.9,60KiB:0.1`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Messages {
    /// The facility's control code level: 25 by default, and 24 or less has 8 MiB less control storage.
    pub cfcc: u8,
    /// Whether SMDS's default offload rules apply. Messages over 63 KiB are offloaded in any case.
    pub offload: bool,
    /// A profile's name and control storage, in place of `cfcc`.
    calibration: Option<(String, ControlStorage)>,
    written: String,
    mix: Vec<(u32, f64)>,
}

impl Sizing {
    /// Whether every structure can be made large enough, and no simulation said otherwise.
    pub fn is_within_reach(&self) -> bool {
        self.layouts.iter().all(|layout| {
            layout.simulated_refusals.unwrap_or(0) == 0
                && layout
                    .structures
                    .iter()
                    .all(|structure| structure.structure_bytes.is_some())
        })
    }
}

impl FromStr for Messages {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        let mut mix = Vec::new();
        for part in text.split(',') {
            let (size, weight) = part.split_once(':').unwrap_or((part, "1"));
            let length = size
                .trim()
                .parse()
                .or_else(|_| parse_size(size))
                .map_err(PlanError::Question)?;
            let weight = weight.trim().parse().unwrap_or(f64::NAN);
            PlanError::unless(
                length <= MAX_MESSAGE_BYTES.into(),
                "a message has at most 100 MiB",
            )?;
            PlanError::unless(
                weight.is_normal() && (1e-9..1e15).contains(&weight),
                "give each size a weight above 0, as in 1KiB:0.9,60KiB:0.1",
            )?;
            PlanError::unless(
                part.contains(':') || !text.contains(','),
                "write a size without commas, or a mixture as 1KiB:0.9,60KiB:0.1",
            )?;
            mix.push((length as u32, weight));
        }
        let total: f64 = mix.iter().map(|(_, weight)| weight).sum();
        for (_, weight) in mix.iter_mut() {
            *weight /= total;
        }
        Ok(Self {
            cfcc: 25,
            offload: false,
            calibration: None,
            written: text.to_owned(),
            mix,
        })
    }
}

impl Messages {
    /// Takes the control storage from `profile`, in place of that of [`cfcc`](Self::cfcc).
    #[must_use]
    pub fn on(self, profile: &Profile) -> Self {
        Self {
            calibration: Some((profile.name().to_owned(), profile.costs().control_storage)),
            ..self
        }
    }

    /// How many of them a structure of `bytes` holds.
    ///
    /// # Errors
    /// If the size is over 1 TiB, or leaves no room for messages.
    pub fn held_in(&self, bytes: u64) -> Result<Sizing, PlanError> {
        let level = ControlStorage::at_level(self.cfcc);
        let (setting, control) = match &self.calibration {
            Some((name, control)) if *control != level => {
                (format!("with profile {name}"), *control)
            }
            _ => (format!("at CFCC {}", self.cfcc), level),
        };
        let remedy = format!(
            "give a size from {} MiB, which control storage takes {setting}, to 1 TiB",
            control.0 / MIB + 1
        );
        PlanError::unless(
            (control.0 + MIB..=MAX_STRUCTURE_BYTES).contains(&bytes),
            &remedy,
        )?;
        let definition = StructureDefinition {
            cflevel: if self.offload { 5 } else { 4 },
            size: bytes,
            ..StructureDefinition::ibm_default()
        };
        let held = filled(&definition, control, &self.mix);
        let room = control.room(bytes, STARTING_RATIO);
        let offloading = if self.offload {
            "SMDS's default offload rules apply"
        } else {
            "Only messages over 63 KiB are offloaded"
        };
        Ok(Sizing {
            schema: SCHEMA,
            question: format!("messages of {} {setting}", self.written),
            structure_bytes: bytes,
            messages: (held.messages + 1e-4) as u64,
            entries: room.entries,
            elements: room.elements,
            data_set_bytes: held.data_set_bytes as u64,
            assumptions: [
                SPACE_ASSUMPTION,
                offloading,
                "A message's size includes every header but the MQMD",
            ]
            .map(str::to_owned)
            .into(),
            ..Sizing::default()
        })
    }

    /// The smallest structure, in whole MiB, that holds `count` of them.
    ///
    /// # Errors
    /// If that is over 1 TiB.
    pub fn needing(&self, count: u64) -> Result<Sizing, PlanError> {
        let bytes = smallest(|bytes| {
            self.held_in(bytes)
                .is_ok_and(|sizing| sizing.messages >= count)
        });
        self.held_in(bytes.ok_or_else(|| {
            PlanError::Question(
                "that needs more than the 1 TiB that a structure can have".to_owned(),
            )
        })?)
    }
}

/// The admin structure for a group of `members`.
///
/// # Errors
/// If a group cannot have that many.
pub fn size_admin(members: usize, cfcc: u8) -> Result<Sizing, PlanError> {
    PlanError::unless(
        (1..=MAX_MEMBERS).contains(&members),
        "a group has 1 to 32 members",
    )?;
    let entries = (members * ADMIN_ENTRIES_PER_MEMBER) as u64;
    Ok(Sizing {
        schema: SCHEMA,
        question: format!(
            "the admin structure for {members} queue manager{} at CFCC {cfcc}",
            if members == 1 { "" } else { "s" }
        ),
        structure_bytes: admin_bytes(members) + ControlStorage::at_level(cfcc).0 - ControlStorage::default().0,
        entries,
        elements: 2 * entries,
        assumptions: vec![
            "Each queue manager needs 1,000 entries, and the size is fitted to IBM's chart to within 1 MiB".to_owned(),
        ],
        ..Sizing::default()
    })
}

/// The least size, in whole MiB, that is `enough`.
fn smallest(enough: impl Fn(u64) -> bool) -> Option<u64> {
    let mut low = 0;
    let mut high = enough(MAX_STRUCTURE_BYTES).then_some(MAX_STRUCTURE_BYTES / MIB)?;
    while high - low > 1 {
        let middle = u64::midpoint(low, high);
        *(if enough(middle * MIB) {
            &mut high
        } else {
            &mut low
        }) = middle;
    }
    Some(high * MIB)
}
