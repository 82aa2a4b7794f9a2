//! The rules about the group and its structures.

use bytesize::ByteSize;

use super::Subject;
use crate::{
    formats::{diagnostic::Origin, finding::Code},
    model::{
        definition::{ConnectivityLoss, Duplex, ManagerDefinition, Offload, StructureDefinition},
        name::{ADMIN_STRUCTURE, FacilityName},
        text::counted,
    },
    plan::size_admin,
};

impl<'a> Subject<'a> {
    pub(super) fn review_group(&mut self) {
        let layout = self.layout;
        let members = self.members;
        if let Err(limit) = layout.check_limits() {
            let finding = Code::BadDefinition.at(
                self.home,
                "the definitions are past a limit",
                "the last of them fail",
                limit.to_string(),
            );
            self.findings.push(finding);
        }
        let cfcc = self.cfcc;
        let needed = size_admin(members, cfcc).map_or(0, |sizing| sizing.structure_bytes);
        if let Some(size) = layout.admin.size.filter(|&size| size < needed) {
            let [size, needed] = [size, needed].map(ByteSize);
            self.findings.push(Code::AdminTooSmall.at(
                self.place("admin", "structure", "initsize"),
                format!(
                    "CSQ_ADMIN can count on {size}, and needs {needed} for {} at CFCC {cfcc}",
                    counted(members, "member")
                ),
                "a member cannot join the group, or ends when a commit finds the structure full",
                format!("give it at least {}M", needed.as_u64() >> 20),
            ));
        }
        self.review_preflist(
            ADMIN_STRUCTURE,
            &layout.admin.preflist,
            self.place("admin", "structure", "preflist"),
            "every shared queue",
        );
        for at in self.members_that_end() {
            self.findings.push(Code::EndsOnConnectivityLoss.at(
                at,
                "a queue manager has CFCONLOS(TERMINATE)",
                "losing the facility that holds CSQ_ADMIN ends every member that has it",
                "ALTER QMGR CFCONLOS(TOLERATE) CMDSCOPE(*)",
            ));
        }
    }

    /// Where CFCONLOS(TERMINATE) is stated. A script that says nothing may be run on members that tolerate the loss.
    fn members_that_end(&self) -> Vec<&'a Origin> {
        let values = self.member_values(
            "cfconlos",
            &self.layout.qmgr.cfconlos,
            &self.definitions.connectivity_losses,
        );
        values
            .into_iter()
            .filter(|(loss, _)| **loss != ConnectivityLoss::Tolerate)
            .map(|(_, at)| at)
            .collect()
    }

    pub(super) fn review_structures(&mut self) {
        let cfconlos = if self.members_that_end().is_empty() {
            ConnectivityLoss::Tolerate
        } else {
            ConnectivityLoss::Terminate
        };
        let frailest = ManagerDefinition {
            cfconlos,
            ..ManagerDefinition::default()
        };
        for name in self.definitions.without_policy() {
            self.findings.push(Code::NotInPolicy.at(
                self.place("structure", name, ""),
                format!("structure {name} is not in the CFRM policy"),
                "opening any queue on it gives 2349",
                "add a STRUCTURE statement for it, with the group's name in front",
            ));
        }
        for (name, structure) in &self.layout.structures {
            self.review_recovery(name, structure);
            self.review_preflist(
                name,
                &structure.preflist,
                self.place("structure", name, "preflist"),
                "every queue on it",
            );
            if structure.duplex == Duplex::Enabled
                && structure.preflist.is_empty()
                && self.layout.facilities.len() == 1
            {
                self.findings.push(Code::SingleFacility.at(
                    self.place("structure", name, "duplex"),
                    format!("structure {name} is to be duplexed, and there is one facility"),
                    "it runs with one copy",
                    "add a second facility",
                ));
            }
            if !structure.tolerates_loss(&frailest) {
                self.findings.push(Code::EndsOnConnectivityLoss.at(
                    self.place(
                        "structure",
                        name,
                        if structure.cflevel < 5 {
                            "cflevel"
                        } else {
                            "cfconlos"
                        },
                    ),
                    format!("structure {name} does not tolerate a loss of connectivity"),
                    "losing its facility ends every queue manager that uses it",
                    "use CFLEVEL(5) and CFCONLOS(TOLERATE)",
                ));
            }
            let from_mqsc = self
                .places
                .find("structure", name, "")
                .is_some_and(|at| at.source.text.is_empty());
            if from_mqsc
                && structure.cflevel == 5
                && structure.offload == Offload::Smds
                && structure.dsgroup.is_empty()
            {
                self.findings.push(Code::NoLongMessages.at(
                    self.place("structure", name, ""),
                    format!("structure {name} offloads to SMDS and has no DSGROUP"),
                    "z/OS needs the data sets' names; plexq assumes that they exist",
                    "add DSGROUP, or use OFFLOAD(DB2)",
                ));
            }
        }
    }

    fn review_recovery(&mut self, name: &str, structure: &StructureDefinition) {
        let level = structure.cflevel;
        if structure.recover && level < 3 {
            let message = format!("structure {name} has RECOVER(YES) at CFLEVEL({level})");
            let at = self.place("structure", name, "recover");
            self.findings.push(Code::LevelTooLow.at(
                at,
                message,
                "MQ refuses the definition",
                "use CFLEVEL(5)",
            ));
        } else if structure.recover && !structure.recovers_automatically() {
            let (attribute, cause) = if level < 5 {
                ("cflevel", format!("is at CFLEVEL({level})"))
            } else {
                ("recauto", "has RECAUTO(NO)".to_owned())
            };
            self.findings.push(Code::NoAutomaticRecovery.at(
                self.place("structure", name, attribute),
                format!("recoverable structure {name} {cause}"),
                "after a failure its queues stay out until an operator enters RECOVER CFSTRUCT",
                "use CFLEVEL(5) and RECAUTO(YES)",
            ));
        }
    }

    fn review_preflist(
        &mut self,
        name: &str,
        preflist: &[FacilityName],
        at: &Origin,
        victims: &str,
    ) {
        if let Some(only) = preflist
            .first()
            .filter(|first| preflist.iter().all(|other| other == *first))
        {
            self.findings.push(Code::SingleFacility.at(
                at,
                format!("the PREFLIST of {name} has only {only}"),
                format!("if {only} fails the structure has nowhere to go, and {victims} is out until it returns"),
                "add a second facility",
            ));
        }
    }
}
