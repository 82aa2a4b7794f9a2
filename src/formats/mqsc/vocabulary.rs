//! MQSC's words: those that matter here, and those that are known not to.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

macro_rules! words {
    ($type:ident { $($variant:ident = $word:literal $(| $synonym:literal)*,)* } $others:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $type {
            $($variant,)*
            /// MQ has it, and nothing here depends on it.
            Other,
        }

        impl $type {
            pub fn named(word: &str) -> Option<Self> {
                match word {
                    $($word $(| $synonym)* => Some(Self::$variant),)*
                    _ => $others.split_ascii_whitespace().any(|other| other == word).then_some(Self::Other),
                }
            }

            /// In full.
            pub fn word(self) -> Option<&'static str> {
                match self {
                    $(Self::$variant => Some($word),)*
                    Self::Other => None,
                }
            }

            pub fn words() -> impl Iterator<Item = &'static str> {
                [$($word),*].into_iter().chain($others.split_ascii_whitespace())
            }
        }
    };
}

words! {
    Verb {
        Define = "DEFINE" | "DEF",
        Alter = "ALTER" | "ALT",
        Delete = "DELETE",
        Display = "DISPLAY" | "DIS",
        Backup = "BACKUP",
        Recover = "RECOVER" | "REC",
        Reset = "RESET",
        Clear = "CLEAR",
        Resolve = "RESOLVE" | "RES",
        Refresh = "REFRESH" | "REF",
        Start = "START" | "STA",
        Stop = "STOP",
        Move = "MOVE",
        End = "END" | "EXIT" | "QUIT",
        Utility = "COMMAND" | "SDEFS" | "COPY" | "SCOPY" | "EMPTY" | "LOAD" | "SLOAD" | "FORMAT" | "PAGEINFO" | "SWITCH",
    }
    "SET ARCHIVE ARC PING PURGE RESUME RVERIFY REV SUSPEND"
}

words! {
    Object {
        Structure = "CFSTRUCT",
        LocalQueue = "QLOCAL" | "QL",
        Alias = "QALIAS" | "QA",
        RemoteQueue = "QREMOTE" | "QR",
        ModelQueue = "QMODEL" | "QM",
        AnyQueue = "QUEUE" | "Q",
        Manager = "QMGR",
        StructureStatus = "CFSTATUS",
        QueueStatus = "QSTATUS" | "QS",
        Connection = "CONN",
        Group = "GROUP",
        DataSet = "SMDS",
        DataSetConnection = "SMDSCONN",
        InDoubt = "INDOUBT" | "IND",
        Log = "LOG",
        Usage = "USAGE",
        Thread = "THREAD" | "THD",
        QueueStatistics = "QSTATS",
    }
    "CHANNEL CHL AUTHINFO AUTHREC CHLAUTH LISTENER LSTR SERVICE NAMELIST NL PROCESS PRO STGCLASS STC TOPIC SUB \
     COMMINFO BUFFPOOL BP PSID MAXSMSGS MAXSM SECURITY SEC SYSTEM SYS ARCHIVE ARC CHINIT CHI \
     CMDSERV CS TRACE CLUSTER CLUSQMGR CHSTATUS CHS TPSTATUS SBSTATUS LSSTATUS SVSTATUS QMSTATUS QCLUSTER QC TCLUSTER \
     PUBSUB POLICY TPIPE BSDS TOPICSTR APSTATUS AUTHSERV ENTAUTH DQM"
}

/// What any command may carry, and the attributes of queues and aliases that change nothing here. `CURDEPTH` and the
/// like come from DISPLAY output that was made into commands.
const INERT_KEYWORDS: &str = "CMDSCOPE FORCE ALTDATE ALTTIME CRDATE CRTIME CURDEPTH IPPROCS OPPROCS TYPE PSID TPIPE \
    ACCTQ CLCHNAME CLUSNL CLUSTER CLWLPRTY CLWLRANK CLWLUSEQ DEFBIND DEFPRESP DEFREADA DEFTYPE DISTL IMGRCOVQ INITQ \
    MAXFSIZE MONQ NPMCLASS OTELPCTL OTELTRAC PROCESS QDEPTHHI QDEPTHLO QDPHIEV QDPLOEV QDPMAXEV QSVCIEV \
    QSVCINT RETINTVL SCOPE STATQ STGCLASS STRMQOS TARGTYPE TRIGDATA TRIGDPTH TRIGMPRI TRIGTYPE AUTHREC IGNSTATE \
    CUSTOM STREAMQ";

pub(crate) fn is_inert(keyword: &str) -> bool {
    static INERT: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| INERT_KEYWORDS.split_ascii_whitespace().collect());
    INERT.contains(keyword)
}
