//! MQ's reason codes.

use std::fmt;

macro_rules! reasons {
    ($($variant:ident = $code:literal, $name:literal, $meaning:literal;)*) => {
        /// Why a call failed, as MQ would say it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = concat!($code, " `MQRC_", $name, "`: ", $meaning, ".")] $variant = $code,)*
        }

        impl Reason {
            /// MQ's name for it, such as `MQRC_Q_FULL`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => concat!("MQRC_", $name),)* }
            }

            fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

reasons! {
    AliasBaseTypeError = 2001, "ALIAS_BASE_Q_TYPE_ERROR", "the alias's target is neither a local nor a remote queue";
    BackedOut = 2003, "BACKED_OUT", "the unit of work was backed out";
    ConnectionBroken = 2009, "CONNECTION_BROKEN", "the queue manager has ended";
    DynamicNameError = 2011, "DYNAMIC_Q_NAME_ERROR", "that cannot be the name of a dynamic queue";
    ExpiryError = 2013, "EXPIRY_ERROR", "an expiry must be above zero";
    GetInhibited = 2016, "GET_INHIBITED", "gets are disabled on the queue";
    HandleNotAvailable = 2017, "HANDLE_NOT_AVAILABLE", "the connection has too many queues open";
    HandleError = 2019, "HOBJ_ERROR", "the queue was opened by another connection";
    SyncpointLimitReached = 2024, "SYNCPOINT_LIMIT_REACHED", "the unit of work is at its limit";
    MaxConnectionsReached = 2025, "MAX_CONNS_LIMIT_REACHED", "the queue manager has too many connections";
    MessageTooBigForQueue = 2030, "MSG_TOO_BIG_FOR_Q", "the message is longer than MAXMSGL";
    NoMessageAvailable = 2033, "NO_MSG_AVAILABLE", "no message is available";
    NoMessageUnderCursor = 2034, "NO_MSG_UNDER_CURSOR", "there is no message under the browse cursor";
    NotOpenForBrowse = 2036, "NOT_OPEN_FOR_BROWSE", "the queue is not open for browsing";
    NotOpenForInput = 2037, "NOT_OPEN_FOR_INPUT", "the queue is not open for input";
    NotOpenForOutput = 2039, "NOT_OPEN_FOR_OUTPUT", "the queue is not open for output";
    ObjectInUse = 2042, "OBJECT_IN_USE", "the open clashes with exclusive input";
    OptionNotValidForType = 2045, "OPTION_NOT_VALID_FOR_TYPE", "that cannot be done with this type of queue";
    OptionsError = 2046, "OPTIONS_ERROR", "the options do not go together";
    PersistentNotAllowed = 2048, "PERSISTENT_NOT_ALLOWED", "the queue is temporary, or its structure is not recoverable";
    PriorityError = 2050, "PRIORITY_ERROR", "a priority must be 0 to 9";
    PutInhibited = 2051, "PUT_INHIBITED", "puts are disabled on the queue";
    QueueDeleted = 2052, "Q_DELETED", "the dynamic queue has been deleted";
    QueueFull = 2053, "Q_FULL", "the queue is at MAXDEPTH";
    QueueNotEmpty = 2055, "Q_NOT_EMPTY", "the queue has messages or uncommitted work";
    QueueTypeError = 2057, "Q_TYPE_ERROR", "only a model queue makes a dynamic queue, and it does nothing else";
    QueueManagerNameError = 2058, "Q_MGR_NAME_ERROR", "the group has no such member";
    QueueManagerNotAvailable = 2059, "Q_MGR_NOT_AVAILABLE", "the queue manager is not running";
    SyncpointNotAvailable = 2072, "SYNCPOINT_NOT_AVAILABLE", "the unit of work is prepared and takes no more work";
    TruncatedMessageFailed = 2080, "TRUNCATED_MSG_FAILED", "the message is longer than was allowed for, and stays queued";
    UnknownAliasBaseQueue = 2082, "UNKNOWN_ALIAS_BASE_Q", "the alias's target is not a defined queue";
    UnknownObjectName = 2085, "UNKNOWN_OBJECT_NAME", "no queue has that name";
    UnknownRemoteManager = 2087, "UNKNOWN_REMOTE_Q_MGR", "no transmission queue leads to that queue manager";
    TransmissionUsageError = 2092, "XMIT_Q_USAGE_ERROR", "the transmission queue lacks USAGE(XMITQ)";
    ObjectAlreadyExists = 2100, "OBJECT_ALREADY_EXISTS", "a queue has that name already";
    ResourceProblem = 2102, "RESOURCE_PROBLEM", "the definitions cannot be changed";
    QueueManagerQuiescing = 2161, "Q_MGR_QUIESCING", "the queue manager is about to stop";
    StorageMediumFull = 2192, "STORAGE_MEDIUM_FULL", "the structure, its data set or the log's disk is full";
    UnknownTransmissionQueue = 2196, "UNKNOWN_XMIT_Q", "the remote queue's XMITQ is not a local queue";
    MessageIdError = 2206, "MSG_ID_ERROR", "selecting by MsgId needs INDXTYPE(MSGID) or INDXTYPE(NONE)";
    CorrelIdError = 2207, "CORREL_ID_ERROR", "selecting by CorrelId needs INDXTYPE(CORRELID)";
    FunctionNotSupported = 2298, "FUNCTION_NOT_SUPPORTED", "plexq does not have that";
    FacilityNotAvailable = 2345, "CF_NOT_AVAILABLE", "the coupling facility cannot be reached";
    ListInUse = 2347, "CF_STRUC_LIST_HDR_IN_USE", "the queue is being changed; try again";
    StructureError = 2349, "CF_STRUC_ERROR", "the queue's structure is not defined";
    WrongStructureLevel = 2366, "WRONG_CF_LEVEL", "a message over 63 KiB needs CFLEVEL 4 or 5";
    StructureFailed = 2373, "CF_STRUC_FAILED", "the queue's structure has failed";
    DataSetNotAvailable = 2561, "DATA_SET_NOT_AVAILABLE", "the message's data cannot be read or written";
}

impl Reason {
    /// MQ's number for it, such as 2053.
    pub fn code(self) -> u16 {
        self as u16
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.code(), self.name(), self.meaning())
    }
}
