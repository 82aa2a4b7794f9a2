//! The attributes of structures, queues, aliases, queue managers and facilities.
//!
//! Fields carry their MQSC or CFRM keywords, and the defaults declared with them are IBM's.

use std::time::Duration;

pub use super::keywords::{
    ConnectivityLoss, DefinitionType, Delivery, Disposition, Duplex, IndexType, InputSharing,
    Offload, PropertyControl, QueueUsage,
};
use super::{
    attribute::{Attributes, Kind, definition},
    message::{MAX_MESSAGE_BYTES, MAX_PRIORITY},
    name::{FacilityName, MemberName, QueueName, StructureName},
    retry::RetryPolicy,
    space::FIXED_BYTES,
    units::{GIB, KIB, MIB},
};

const NINE_NINES: u64 = 999_999_999;
pub(crate) const LEAST_STRUCTURE_BYTES: u64 = FIXED_BYTES + MIB;
const STRUCTURE_SIZE: Kind = Kind::Size {
    least: LEAST_STRUCTURE_BYTES,
    most: 1024 * GIB,
};
const OFFLOAD_SIZE: Kind = Kind::Size {
    least: 0,
    most: 64 * KIB,
};
const OFFLOAD_RULE_OFF: u32 = 64 * KIB as u32;
const PRIORITY: Kind = Kind::Number {
    least: 0,
    most: MAX_PRIORITY as u64,
};
const EXPIRY_CAP: Kind = Kind::NumberOr {
    least: 1,
    most: NINE_NINES,
    unset: "NOLIMIT",
};
const DESCRIPTION: Kind = Kind::Text { longest: 64 };
pub(crate) const MAX_PREFLIST: usize = 8;

definition! {
    /// An application structure: its CFSTRUCT attributes and its CFRM policy.
    StructureDefinition {
        /// Capability level, 1 to 5. Persistent messages need 3, those over 63 KiB need 4, SMDS and tolerance need 5.
        cflevel: u8 = 3, Kind::Number { least: 1, most: 5 };
        /// A description.
        descr: String = String::new(), DESCRIPTION;
        /// Whether it takes persistent messages, and can be backed up and recovered.
        recover: bool = false, Kind::YES_NO;
        /// Whether recovery starts without an operator. Level 5 only.
        recauto: bool = true, Kind::YES_NO, Level5;
        /// What a member does on losing connectivity to it. Below level 5 the member always ends.
        cfconlos: ConnectivityLoss = ConnectivityLoss::AsQueueManager, Kind::Word, Level5;
        /// Where offloaded data goes at level 5. Level 4 uses Db2.
        offload: Offload = Offload::Smds, Kind::Word, Level5;
        /// The first offload rule: how full the structure must be, in percent.
        offld1th: u8 = 70, Kind::PERCENT, Level5;
        /// The first offload rule: the bytes that a message must exceed. Unset, 32 KiB for SMDS and off for Db2.
        offld1sz: Option<u32> = None, OFFLOAD_SIZE, Level5;
        /// The second offload rule: how full the structure must be, in percent.
        offld2th: u8 = 80, Kind::PERCENT, Level5;
        /// The second offload rule: the bytes that a message must exceed. Unset, 4 KiB for SMDS and off for Db2.
        offld2sz: Option<u32> = None, OFFLOAD_SIZE, Level5;
        /// The third offload rule: how full the structure must be, in percent.
        offld3th: u8 = 90, Kind::PERCENT, Level5;
        /// The third offload rule: the bytes that a message must exceed. Unset, 0 for SMDS and off for Db2.
        offld3sz: Option<u32> = None, OFFLOAD_SIZE, Level5;
        /// The pattern of the data sets' names. The group only stores it.
        dsgroup: String = String::new(), Kind::Text { longest: 44 }, Level5;
        /// The data sets' block size. The group only stores it.
        dsblock: u32 = 256 * KIB as u32, Kind::Size { least: 0, most: MIB }, Level5;
        /// Each member's buffers for the data sets. The group only stores it.
        dsbufs: u32 = 100, Kind::Number { least: 0, most: 9999 }, Level5;
        /// Whether a member's data set grows when it is full.
        dsexpand: bool = true, Kind::YES_NO, Level5;
        /// The bytes in each member's data set, a limit only without `dsexpand`. On z/OS, JCL allocates this.
        dssize: u64 = 4 * GIB, Kind::Size { least: MIB, most: 16 * 1024 * GIB }, Own;
        /// Whether its messages' bodies and properties are encrypted wherever they are written. It needs a key.
        encrypt: bool = false, Kind::YES_NO, Own;
        /// The most bytes that it may have.
        size: u64 = GIB, STRUCTURE_SIZE, Policy;
        /// The bytes that it starts with. Unset, `size`.
        initsize: Option<u64> = None, STRUCTURE_SIZE, Policy;
        /// The facilities that may hold it, best first. Empty, all of them.
        preflist: Vec<FacilityName> = Vec::new(), Kind::Word, Policy;
        /// Whether it grows towards `size` and changes its ratio of entries to elements once past `fullthreshold`.
        allowautoalt: bool = false, Kind::YES_NO, Policy;
        /// How full it must be, in percent, to draw a warning. 0 turns off the warning and `allowautoalt`.
        fullthreshold: u8 = 80, Kind::PERCENT, Policy;
        /// Whether it has a second copy.
        duplex: Duplex = Duplex::Disabled, Kind::Word, Policy;
    }
}

definition! {
    /// A local queue, or the model from which dynamic ones are made.
    QueueDefinition {
        /// A description.
        descr: String = String::new(), DESCRIPTION;
        /// Whether it is shared or private.
        qsgdisp: Disposition = Disposition::Private, Kind::Word;
        /// The structure that holds its messages.
        cfstruct: Option<StructureName> = None, Kind::Word;
        /// Whether a message that does not say is persistent.
        defpsist: bool = false, Kind::YES_NO;
        /// The priority of a message that does not say.
        defprty: u8 = 0, PRIORITY;
        /// The order of delivery.
        msgdlvsq: Delivery = Delivery::Priority, Kind::Word;
        /// The id by which gets can select.
        indxtype: IndexType = IndexType::None, Kind::Word;
        /// The back-out count at which applications should move a message. A broker does; the group never.
        bothresh: u32 = 0, Kind::Number { least: 0, most: NINE_NINES };
        /// Where applications should move such a message.
        boqname: Option<QueueName> = None, Kind::Word;
        /// The depth at which puts get 2053.
        maxdepth: u32 = NINE_NINES as u32, Kind::Number { least: 0, most: NINE_NINES };
        /// The longest message, in bytes.
        maxmsgl: u32 = 4 * MIB as u32, Kind::Number { least: 0, most: MAX_MESSAGE_BYTES as u64 };
        /// Whether puts are allowed.
        put: bool = true, Kind::ENABLED;
        /// Whether gets and browses are allowed.
        get: bool = true, Kind::ENABLED;
        /// Whether more than one handle in the group may have it open for input.
        share: bool = false, Kind::Switch { on: "SHARE", off: "NOSHARE" };
        /// How it is opened for input when the application does not say.
        defsopt: InputSharing = InputSharing::Exclusive, Kind::Word;
        /// The longest lifetime of a new message, in tenths of a second.
        capexpry: Option<u32> = None, EXPIRY_CAP;
        /// What it is for.
        usage: QueueUsage = QueueUsage::Normal, Kind::Word;
        /// The group only stores it: a shared queue keeps back-out counts over a member's restart either way.
        hardenbo: bool = false, Kind::Switch { on: "HARDENBO", off: "NOHARDENBO" };
        /// The group only stores it: triggering is not modelled.
        trigger: bool = false, Kind::Switch { on: "TRIGGER", off: "NOTRIGGER" };
        /// How an MQI program gets a message's properties when it does not say.
        propctl: PropertyControl = PropertyControl::Compatible, Kind::Word;
        /// How it came to be or, for a model, what it makes.
        deftype: DefinitionType = DefinitionType::Predefined, Kind::Word, Own;
        /// The one member that has it, if it is private. Unset, each member has a queue of this name.
        member: Option<MemberName> = None, Kind::Word, Own;
        /// Whether gets may select by either id whatever its index, as on a private queue. z/OS never allows that.
        match_any_id: bool = false, Kind::YES_NO, Own;
        /// Why it carries both persistent and non-persistent messages. A review accepts a mixed queue that says.
        mixed_reason: String = String::new(), Kind::Text { longest: 400 }, Own;
        /// What a [`Broker`](crate::delivery::Broker) does with a message that fails. Unset, BOTHRESH and BOQNAME say.
        retry: Option<RetryPolicy> = None, Kind::Word, Own;
    }
}

definition! {
    /// Another name for a queue, with defaults and inhibits of its own.
    AliasDefinition {
        /// A description.
        descr: String = String::new(), DESCRIPTION;
        /// Where it is defined: on one member, or for the group. It is never shared.
        qsgdisp: Disposition = Disposition::Private, Kind::Word;
        /// The queue that it stands for.
        target: Option<QueueName> = None, Kind::Word;
        /// Whether a message that does not say is persistent. It wins over the target's.
        defpsist: bool = false, Kind::YES_NO;
        /// The priority of a message that does not say. It wins over the target's.
        defprty: u8 = 0, PRIORITY;
        /// Whether puts are allowed. The target must allow them too.
        put: bool = true, Kind::ENABLED;
        /// Whether gets and browses are allowed. The target must allow them too.
        get: bool = true, Kind::ENABLED;
        /// The longest lifetime of a new message, in tenths of a second. The lower of this and the target's wins.
        capexpry: Option<u32> = None, EXPIRY_CAP;
        /// How an MQI program gets a message's properties when it does not say. It wins over the target's.
        propctl: PropertyControl = PropertyControl::Compatible, Kind::Word;
    }
}

definition! {
    /// A queue of a queue manager outside the group or, without `rname`, another name for such a queue manager.
    RemoteDefinition {
        /// A description.
        descr: String = String::new(), DESCRIPTION;
        /// Where it is defined: on one member, or for the group. It is never shared.
        qsgdisp: Disposition = Disposition::Private, Kind::Word;
        /// The queue's name there.
        rname: Option<QueueName> = None, Kind::Word;
        /// The queue manager that has it.
        rqmname: String = String::new(), Kind::Text { longest: 48 };
        /// The transmission queue. Unset, the one that is named for that queue manager, or else DEFXMITQ.
        xmitq: Option<QueueName> = None, Kind::Word;
        /// Whether a message that does not say is persistent. It wins over the transmission queue's.
        defpsist: bool = false, Kind::YES_NO;
        /// The priority of a message that does not say. It wins over the transmission queue's.
        defprty: u8 = 0, PRIORITY;
        /// Whether puts are allowed. The transmission queue must allow them too.
        put: bool = true, Kind::ENABLED;
        /// The longest lifetime of a new message, in tenths of a second. The lowest on its way wins.
        capexpry: Option<u32> = None, EXPIRY_CAP;
    }
}

definition! {
    /// A queue manager's own attributes.
    ManagerDefinition {
        /// The most puts and gets in one unit of work.
        maxumsgs: u32 = 10_000, Kind::Number { least: 1, most: NINE_NINES };
        /// What it does on losing connectivity to the admin structure, or to one with CFCONLOS(ASQMGR).
        cfconlos: ConnectivityLoss = ConnectivityLoss::Terminate, Kind::Word;
        /// The seconds between scans that discard expired messages. Unset, one stays until a get meets it.
        expryint: Option<u32> = None, Kind::NumberOr { least: 1, most: 99_999_999, unset: "OFF" };
        /// The dead-letter queue. The group only stores it, since only channels use it.
        deadq: Option<QueueName> = None, Kind::Word;
        /// The transmission queue for a queue manager that has none of its own name.
        defxmitq: Option<QueueName> = None, Kind::Word;
        /// A description.
        descr: String = String::new(), DESCRIPTION;
    }
}

definition! {
    /// The admin structure's CFRM policy.
    AdminDefinition {
        /// The bytes that it starts with. Unset, what the members need.
        size: Option<u64> = None, Kind::Size { least: 0, most: 1024 * GIB }, Policy;
        /// The facilities that may hold it, best first. Empty, all of them.
        preflist: Vec<FacilityName> = Vec::new(), Kind::Word, Policy;
        /// Whether it has a second copy.
        duplex: Duplex = Duplex::Disabled, Kind::Word, Policy;
    }
}

definition! {
    /// A coupling facility.
    FacilityDefinition {
        /// The bytes that it has for structures. Unset, no limit.
        memory: Option<u64> = None, Kind::Size { least: MIB, most: 16 * 1024 * GIB };
    }
}

/// An attribute that is out of range or at odds with another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{attribute}: {remedy}")]
pub struct AttributeError {
    pub(crate) attribute: &'static str,
    pub(crate) remedy: String,
}

impl AttributeError {
    pub(crate) fn new(attribute: &'static str, remedy: impl Into<String>) -> Self {
        Self {
            attribute,
            remedy: remedy.into(),
        }
    }
}

pub(super) fn check_ranges(definition: &impl Attributes) -> Result<(), AttributeError> {
    definition
        .check_ranges()
        .map_err(|(attribute, remedy)| AttributeError::new(attribute, remedy))
}

pub(super) fn require(
    holds: bool,
    attribute: &'static str,
    remedy: &str,
) -> Result<(), AttributeError> {
    if holds {
        Ok(())
    } else {
        Err(AttributeError::new(attribute, remedy))
    }
}

impl StructureDefinition {
    /// A 1 GiB structure at level 5 that refuses persistent messages and comes back from a failure at once, empty.
    pub fn non_recoverable() -> Self {
        Self {
            cflevel: 5,
            cfconlos: ConnectivityLoss::Tolerate,
            ..Self::ibm_default()
        }
    }

    /// A 1 GiB structure at level 5 whose persistent messages are recovered automatically after a failure.
    pub fn recoverable() -> Self {
        Self {
            recover: true,
            ..Self::non_recoverable()
        }
    }

    pub(crate) fn check(&self) -> Result<(), AttributeError> {
        check_ranges(self)?;
        require(
            !self.recover || self.cflevel >= 3,
            "recover",
            "a recoverable structure needs cflevel 3 or more",
        )?;
        require(
            self.starting_size() <= self.size,
            "initsize",
            "make it no larger than size",
        )?;
        require(
            self.preflist.len() <= MAX_PREFLIST,
            "preflist",
            "name at most 8 facilities",
        )
    }

    pub(crate) fn starting_size(&self) -> u64 {
        self.initsize.unwrap_or(self.size)
    }

    pub(crate) fn recovers_automatically(&self) -> bool {
        self.recover && self.recauto && self.cflevel == 5
    }

    pub(crate) fn tolerates_loss(&self, manager: &ManagerDefinition) -> bool {
        match self.cfconlos {
            _ if self.cflevel < 5 => false,
            ConnectivityLoss::AsQueueManager => manager.tolerates_loss(),
            own => own == ConnectivityLoss::Tolerate,
        }
    }

    /// Where offloaded data goes, if the level allows any.
    pub(crate) fn offloads_to(&self) -> Option<Offload> {
        match self.cflevel {
            5 => Some(self.offload),
            4 => Some(Offload::Db2),
            _ => None,
        }
    }

    /// The rules in force, each as the percentage full and the size that must both be exceeded.
    pub(crate) fn offload_rules(&self) -> impl Iterator<Item = (u8, u32)> {
        let rules = [self.offld1th, self.offld2th, self.offld3th]
            .into_iter()
            .zip(self.offload_sizes());
        rules.filter(|&(_, size)| self.cflevel == 5 && size < OFFLOAD_RULE_OFF)
    }

    pub(crate) fn offload_sizes(&self) -> [u32; 3] {
        let by_default = |size: u64| {
            if self.offload == Offload::Smds {
                size as u32
            } else {
                OFFLOAD_RULE_OFF
            }
        };
        [
            (self.offld1sz, 32 * KIB),
            (self.offld2sz, 4 * KIB),
            (self.offld3sz, 0),
        ]
        .map(|(size, default)| size.unwrap_or(by_default(default)))
    }
}

impl QueueDefinition {
    /// A queue on `structure` that any number of applications may have open for input.
    pub fn on(structure: StructureName) -> Self {
        Self {
            cfstruct: Some(structure),
            ..Self::shareable()
        }
    }

    pub(crate) fn shareable() -> Self {
        Self {
            qsgdisp: Disposition::Shared,
            share: true,
            defsopt: InputSharing::Shared,
            ..Self::ibm_default()
        }
    }

    pub(crate) fn check(&self) -> Result<(), AttributeError> {
        check_ranges(self)?;
        self.retry.iter().try_for_each(RetryPolicy::check)?;
        let shared = self.qsgdisp == Disposition::Shared;
        require(
            !shared || self.cfstruct.is_some(),
            "cfstruct",
            "name the structure that holds the queue",
        )?;
        require(
            !shared || self.indxtype != IndexType::MessageToken,
            "indxtype",
            "a shared queue cannot use MSGTOKEN",
        )?;
        require(
            !shared || self.member.is_none(),
            "member",
            "every member has a shared queue; leave this out, or add qsgdisp = \"QMGR\"",
        )
    }

    /// A model of temporary queues that any number of applications may have open for input.
    pub fn model() -> Self {
        Self {
            deftype: DefinitionType::Temporary,
            qsgdisp: Disposition::Private,
            ..Self::shareable()
        }
    }

    pub(crate) fn check_as_model(&self) -> Result<(), AttributeError> {
        check_ranges(self)?;
        require(
            self.deftype != DefinitionType::Predefined,
            "deftype",
            "use TEMPDYN, PERMDYN or SHAREDYN",
        )?;
        require(
            self.qsgdisp != Disposition::Shared,
            "qsgdisp",
            "a model is never shared; for shared dynamic queues use DEFTYPE(SHAREDYN)",
        )?;
        require(
            self.deftype != DefinitionType::Shared || self.cfstruct.is_some(),
            "cfstruct",
            "name the structure that holds its queues",
        )
    }

    /// The queue that this model makes for an application on `member`.
    pub(crate) fn made_on(&self, member: &MemberName) -> Self {
        let is_shared = self.deftype == DefinitionType::Shared;
        let mut queue = self.clone();
        queue.qsgdisp = if is_shared {
            Disposition::Shared
        } else {
            Disposition::Private
        };
        queue.member = (!is_shared).then(|| member.clone());
        queue
    }

    /// Whether it is private, and that member has it.
    pub(crate) fn is_private_on(&self, member: &str) -> bool {
        self.qsgdisp != Disposition::Shared
            && self.member.as_deref().is_none_or(|own| own == member)
    }

    pub(crate) fn selects_by_any_id(&self) -> bool {
        self.match_any_id || self.qsgdisp != Disposition::Shared
    }

    /// Its structure, if it is shared. A private queue may name one, to no effect.
    pub(crate) fn structure(&self) -> Option<&StructureName> {
        self.cfstruct
            .as_ref()
            .filter(|_| self.qsgdisp == Disposition::Shared)
    }
}

impl AliasDefinition {
    /// An alias of `target`.
    pub fn of(target: QueueName) -> Self {
        Self {
            target: Some(target),
            ..Self::ibm_default()
        }
    }

    pub(crate) fn check(&self) -> Result<(), AttributeError> {
        check_ranges(self)
    }
}

impl RemoteDefinition {
    /// The queue of that name on `manager`.
    pub fn of(queue: QueueName, manager: &str) -> Self {
        Self {
            rname: Some(queue),
            rqmname: manager.to_owned(),
            ..Self::ibm_default()
        }
    }

    /// Where its messages wait, unless DEFXMITQ stands in.
    pub(crate) fn transmission_queue(&self) -> &str {
        self.xmitq.as_deref().unwrap_or(&self.rqmname)
    }
}

impl Default for ManagerDefinition {
    /// IBM's defaults, except that loss of connectivity is tolerated.
    fn default() -> Self {
        Self {
            cfconlos: ConnectivityLoss::Tolerate,
            ..Self::ibm_default()
        }
    }
}

impl ManagerDefinition {
    pub(crate) fn check(&self) -> Result<(), AttributeError> {
        check_ranges(self)?;
        require(
            self.cfconlos != ConnectivityLoss::AsQueueManager,
            "cfconlos",
            "use TERMINATE or TOLERATE",
        )
    }

    pub(crate) fn tolerates_loss(&self) -> bool {
        self.cfconlos == ConnectivityLoss::Tolerate
    }
}

impl Default for AdminDefinition {
    fn default() -> Self {
        Self::ibm_default()
    }
}

impl Default for FacilityDefinition {
    fn default() -> Self {
        Self::ibm_default()
    }
}

impl FacilityDefinition {
    pub(crate) fn check(&self) -> Result<(), AttributeError> {
        check_ranges(self)
    }
}

/// CAPEXPRY's tenths of a second as a duration.
pub(crate) fn expiry_cap(tenths: Option<u32>) -> Option<Duration> {
    tenths.map(|tenths| Duration::from_millis(u64::from(tenths) * 100))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::attribute::Value;

    fn set<D: Attributes>(definition: &mut D, name: &str, text: &str) -> Result<(), String> {
        D::attribute(name)
            .unwrap()
            .set(definition, Value::Text(text.to_owned()))
    }

    #[test]
    fn attributes_take_mqsc_spellings_in_any_case() {
        let mut queue = QueueDefinition::shareable();
        for (name, text) in [
            ("PUT", "disabled"),
            ("indxtype", "CorrelId"),
            ("maxmsgl", "1KiB"),
            ("capexpry", "nolimit"),
        ] {
            set(&mut queue, name, text).unwrap();
        }
        assert_eq!(
            (queue.put, queue.indxtype, queue.maxmsgl, queue.capexpry),
            (false, IndexType::CorrelId, 1024, None)
        );
    }

    #[test]
    fn a_bad_value_gets_its_remedy_and_changes_nothing() {
        let mut structure = StructureDefinition::recoverable();
        assert_eq!(
            set(&mut structure, "offload", "tape").unwrap_err(),
            "use one of SMDS, DB2"
        );
        assert_eq!(
            set(&mut structure, "cflevel", "high").unwrap_err(),
            "use a whole number from 1 to 5"
        );
        assert!(
            set(&mut structure, "size", "1MiB")
                .unwrap_err()
                .starts_with("use a size from 23")
        );
        assert_eq!(structure, StructureDefinition::recoverable());
    }

    #[test]
    fn fields_set_directly_meet_the_same_ranges() {
        let mut structure = StructureDefinition::recoverable();
        structure.cflevel = 2;
        assert_eq!(structure.check().unwrap_err().attribute, "recover");
        structure.cflevel = 6;
        assert_eq!(structure.check().unwrap_err().attribute, "cflevel");
    }
}
