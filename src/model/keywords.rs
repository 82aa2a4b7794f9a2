//! The attributes whose values are keywords of MQSC or of a CFRM policy.

use super::attribute::keywords;

keywords! {
    /// What a queue manager does when it loses connectivity to a structure (CFCONLOS).
    ConnectivityLoss {
        /// It ends.
        Terminate = "TERMINATE",
        /// It stays up and refuses work on the structure with 2345.
        Tolerate = "TOLERATE",
        /// A structure follows the queue manager's own attribute.
        AsQueueManager = "ASQMGR",
    }
}

keywords! {
    /// Where the data of offloaded messages goes (OFFLOAD).
    Offload {
        /// A shared message data set for each member.
        Smds = "SMDS",
        /// Db2.
        Db2 = "DB2",
    }
}

keywords! {
    /// Whether a structure has a second copy in another facility (DUPLEX).
    Duplex {
        /// It has none.
        Disabled = "DISABLED" or false,
        /// An operator could ask for one; plexq runs it with none.
        Allowed = "ALLOWED",
        /// It has one whenever a second facility can take it.
        Enabled = "ENABLED" or true,
    }
}

keywords! {
    /// The order in which a queue delivers (MSGDLVSQ).
    Delivery {
        /// Highest priority first, and in order of put within a priority.
        Priority = "PRIORITY",
        /// In order of put.
        Fifo = "FIFO",
    }
}

keywords! {
    /// The id by which gets can select from a queue (INDXTYPE).
    IndexType {
        /// No index. A get by MsgId scans.
        None = "NONE",
        /// By MsgId.
        MessageId = "MSGID",
        /// By CorrelId.
        CorrelId = "CORRELID",
        /// By GroupId. Message groups are not modelled, so no get can select from such a queue.
        GroupId = "GROUPID",
        /// By message token, on a private queue.
        MessageToken = "MSGTOKEN",
    }
}

keywords! {
    /// Where a queue and its messages live (QSGDISP).
    Disposition {
        /// In one queue manager.
        Private = "QMGR",
        /// In a structure, for every member.
        Shared = "SHARED",
        /// A pattern from which each member makes a private copy.
        Group = "GROUP",
        /// Such a copy.
        Copy = "COPY",
    }
}

keywords! {
    /// What a queue is for (USAGE).
    QueueUsage {
        /// Applications' messages.
        Normal = "NORMAL",
        /// Messages that wait for a channel.
        Transmission = "XMITQ",
    }
}

keywords! {
    /// How a queue is opened for input when the application does not say (DEFSOPT).
    InputSharing {
        /// One handle in the whole group.
        Exclusive = "EXCL",
        /// Any number of handles.
        Shared = "SHARED",
    }
}

keywords! {
    /// How a queue came to be or, for a model, what it makes (DEFTYPE).
    DefinitionType {
        /// By a command.
        Predefined = "PREDEFINED",
        /// A private queue that ends with the handle that made it, and takes no persistent message.
        Temporary = "TEMPDYN",
        /// A private queue that stays until it is deleted.
        Permanent = "PERMDYN",
        /// A shared queue that stays until it is deleted.
        Shared = "SHAREDYN",
    }
}

keywords! {
    /// How an MQI program gets a message's properties when it does not say (PROPCTL).
    PropertyControl {
        /// In an RFH2 header, if any is a user's or JMS's. Otherwise not at all.
        Compatible = "COMPAT",
        /// In its message handle or, if it has none, in an RFH2 header.
        All = "ALL",
        /// In an RFH2 header.
        Force = "FORCE",
        /// Not at all.
        None = "NONE",
        /// As `Force`.
        Version6 = "V6COMPAT",
    }
}
