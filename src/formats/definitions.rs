//! What MQSC files and a CFRM policy add up to.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use super::{
    cfrm::Policy,
    diagnostic::{InputError, MAX_FAULTS, Origin},
    file::{self, Encoding},
    finding::{Code, Finding},
    jcl,
    mqsc::member_values::MemberValues,
    places::Places,
};
use crate::model::{
    attribute::Attributes,
    definition::{ConnectivityLoss, ManagerDefinition},
    layout::Layout,
    name::{QueueName, StructureName},
    units::MIB,
};

/// Three times a dump of 50,000 queues with every attribute.
pub(crate) const MAX_TEXT_BYTES: u64 = 256 * MIB;

#[derive(Clone, Debug, Default)]
pub(crate) struct Definitions {
    pub layout: Layout,
    pub places: Places,
    /// What reading found. A review adds its own.
    pub findings: Vec<Finding>,
    /// The commands and attributes that do not matter here, by name.
    pub passed_over: BTreeMap<String, u64>,
    /// The members' DEADQ and CFCONLOS. The layout has only the last of each.
    pub dead_letter_queues: MemberValues<Option<QueueName>>,
    pub connectivity_losses: MemberValues<ConnectivityLoss>,
    /// The policy's file, once one has been read.
    pub policy: Option<Origin>,
    /// The policy as the site wrote it.
    pub written_policy: Option<Arc<Policy>>,
    /// Of each file that was read.
    pub checksums: Vec<u32>,
    unreadable: usize,
}

impl Definitions {
    /// With nothing defined, and IBM's defaults for the queue manager.
    pub fn for_mqsc() -> Self {
        Self {
            layout: Layout {
                qmgr: ManagerDefinition::ibm_default(),
                ..Layout::default()
            },
            ..Self::default()
        }
    }

    /// Keeps a finding, unless so much was unreadable that more would not help.
    pub fn report(&mut self, finding: Finding) {
        if !self.has_given_up() {
            self.unreadable += usize::from(finding.is_unreadable());
            self.findings.push(finding);
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.unreadable >= MAX_FAULTS
    }

    /// The structures that a policy was read for, and that nothing has sized.
    pub fn without_policy(&self) -> impl Iterator<Item = &StructureName> {
        let is_unsized =
            |name: &&StructureName| self.places.stated("structure", name, "size").is_none();
        self.layout
            .structures
            .keys()
            .filter(|_| self.policy.is_some())
            .filter(is_unsized)
    }

    /// Every fault, if some of the input could not be read.
    pub fn check_readable(&self) -> Result<(), InputError> {
        let faults: Vec<_> = self
            .findings
            .iter()
            .filter(|finding| finding.is_unreadable())
            .map(Finding::to_fault)
            .collect();
        if faults.is_empty() {
            Ok(())
        } else {
            Err(InputError::Invalid(faults))
        }
    }

    pub fn read_text(&mut self, path: &Path, encoding: Encoding) -> Result<String, InputError> {
        let text = file::read_text(path, file::open_text(path, encoding)?.1, MAX_TEXT_BYTES)?;
        self.check_encoding(&path.display().to_string(), &text);
        self.checksums.push(crc32fast::hash(text.as_bytes()));
        Ok(text)
    }

    pub fn check_encoding(&mut self, name: &str, text: &str) {
        if let Some(at) = memchr::memmem::find(text.as_bytes(), "\u{fffd}".as_bytes()) {
            self.report(Code::Encoding.at(
                &Origin::file(name).on_line(jcl::numbered_lines(&text[..at]).count() as u32),
                "this line has bytes that are not valid in the file's encoding",
                "they were replaced, here and wherever else they are",
                "name the encoding, as in --encoding windows-1252",
            ));
        }
    }
}
