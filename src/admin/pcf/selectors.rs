//! The MQI's selectors, beside the MQSC keywords that they stand for.

use crate::{
    formats::mqsc::write::Shown,
    mqi::{constants::*, pcf::Value},
};

pub(super) type Selector = (&'static str, i32, Form);

#[derive(Clone, Copy)]
pub(super) enum Form {
    Number,
    /// A number, or the word for there being none.
    NumberOr(&'static str, i32),
    /// Blanks fill it out to this length.
    Text(usize),
    Words(&'static [(&'static str, i32)]),
    /// MQSC gives one of these words bare, in place of the keyword.
    Flags(&'static [(&'static str, i32)]),
    /// A connection's number, as 24 bytes.
    Id,
}

const NAME: Form = Form::Text(48);
const YES_NO: Form = Form::Words(&[("NO", 0), ("YES", 1)]);
const ENABLED: Form = Form::Words(&[("ENABLED", 0), ("DISABLED", 1)]);
pub(super) const QUEUE_TYPE: Form = Form::Words(&[
    ("QLOCAL", MQQT_LOCAL),
    ("QMODEL", MQQT_MODEL),
    ("QALIAS", MQQT_ALIAS),
    ("QREMOTE", MQQT_REMOTE),
    ("QCLUSTER", MQQT_CLUSTER),
    ("QUEUE", MQQT_ALL),
]);
const DISPOSITION: Selector = (
    "QSGDISP",
    MQIA_QSG_DISP,
    Form::Words(&[
        ("QMGR", MQQSGD_Q_MGR),
        ("COPY", MQQSGD_COPY),
        ("SHARED", MQQSGD_SHARED),
        ("GROUP", MQQSGD_GROUP),
        ("PRIVATE", MQQSGD_PRIVATE),
        ("LIVE", MQQSGD_LIVE),
        ("ALL", MQQSGD_ALL),
    ]),
);
const DEPTH: Selector = ("CURDEPTH", MQIA_CURRENT_Q_DEPTH, Form::Number);
const INPUTS: Selector = ("IPPROCS", MQIA_OPEN_INPUT_COUNT, Form::Number);
const OUTPUTS: Selector = ("OPPROCS", MQIA_OPEN_OUTPUT_COUNT, Form::Number);
const LONGEST: Selector = ("MAXMSGL", MQIA_MAX_MSG_LENGTH, Form::Number);

/// What commands take beside an object's attributes.
pub(super) const OPTIONS: &[Selector] = &[
    ("CMDSCOPE", MQCACF_COMMAND_SCOPE, NAME),
    (
        "REPLACE",
        MQIACF_REPLACE,
        Form::Flags(&[("NOREPLACE", MQRP_NO), ("REPLACE", MQRP_YES)]),
    ),
    (
        "PURGE",
        MQIACF_PURGE,
        Form::Flags(&[("NOPURGE", MQPO_NO), ("PURGE", MQPO_YES)]),
    ),
    (
        "FORCE",
        MQIACF_FORCE,
        Form::Flags(&[("", MQFC_NO), ("FORCE", MQFC_YES)]),
    ),
    ("LIKE", MQCACF_FROM_Q_NAME, NAME),
];

/// In each table, the first three say which object it is, and are always returned.
pub(super) const QUEUE: &[Selector] = &[
    ("QUEUE", MQCA_Q_NAME, NAME),
    ("TYPE", MQIA_Q_TYPE, QUEUE_TYPE),
    DISPOSITION,
    DEPTH,
    INPUTS,
    OUTPUTS,
    LONGEST,
    ("DESCR", MQCA_Q_DESC, Form::Text(64)),
    ("CFSTRUCT", MQCA_CF_STRUC_NAME, Form::Text(12)),
    ("DEFPSIST", MQIA_DEF_PERSISTENCE, YES_NO),
    ("DEFPRTY", MQIA_DEF_PRIORITY, Form::Number),
    (
        "MSGDLVSQ",
        MQIA_MSG_DELIVERY_SEQUENCE,
        Form::Words(&[("PRIORITY", MQMDS_PRIORITY), ("FIFO", MQMDS_FIFO)]),
    ),
    (
        "INDXTYPE",
        MQIA_INDEX_TYPE,
        Form::Words(&[
            ("NONE", MQIT_NONE),
            ("MSGID", MQIT_MSG_ID),
            ("CORRELID", MQIT_CORREL_ID),
            ("MSGTOKEN", MQIT_MSG_TOKEN),
            ("GROUPID", MQIT_GROUP_ID),
        ]),
    ),
    ("BOTHRESH", MQIA_BACKOUT_THRESHOLD, Form::Number),
    ("BOQNAME", MQCA_BACKOUT_REQ_Q_NAME, NAME),
    ("MAXDEPTH", MQIA_MAX_Q_DEPTH, Form::Number),
    ("PUT", MQIA_INHIBIT_PUT, ENABLED),
    ("GET", MQIA_INHIBIT_GET, ENABLED),
    (
        "SHARE",
        MQIA_SHAREABILITY,
        Form::Flags(&[("NOSHARE", MQQA_NOT_SHAREABLE), ("SHARE", MQQA_SHAREABLE)]),
    ),
    (
        "DEFSOPT",
        MQIA_DEF_INPUT_OPEN_OPTION,
        Form::Words(&[
            ("EXCL", MQOO_INPUT_EXCLUSIVE),
            ("SHARED", MQOO_INPUT_SHARED),
        ]),
    ),
    (
        "CAPEXPRY",
        MQIA_CAP_EXPIRY,
        Form::NumberOr("NOLIMIT", MQCEX_NOLIMIT),
    ),
    (
        "USAGE",
        MQIA_USAGE,
        Form::Words(&[("NORMAL", MQUS_NORMAL), ("XMITQ", MQUS_TRANSMISSION)]),
    ),
    (
        "HARDENBO",
        MQIA_HARDEN_GET_BACKOUT,
        Form::Flags(&[("NOHARDENBO", 0), ("HARDENBO", 1)]),
    ),
    (
        "TRIGGER",
        MQIA_TRIGGER_CONTROL,
        Form::Flags(&[("NOTRIGGER", MQTC_OFF), ("TRIGGER", MQTC_ON)]),
    ),
    (
        "PROPCTL",
        MQIA_PROPERTY_CONTROL,
        Form::Words(&[
            ("COMPAT", MQPROP_COMPATIBILITY),
            ("NONE", MQPROP_NONE),
            ("ALL", MQPROP_ALL),
            ("FORCE", MQPROP_FORCE_MQRFH2),
            ("V6COMPAT", MQPROP_V6COMPAT),
        ]),
    ),
    (
        "DEFTYPE",
        MQIA_DEFINITION_TYPE,
        Form::Words(&[
            ("PREDEFINED", MQQDT_PREDEFINED),
            ("PERMDYN", MQQDT_PERMANENT_DYNAMIC),
            ("TEMPDYN", MQQDT_TEMPORARY_DYNAMIC),
            ("SHAREDYN", MQQDT_SHARED_DYNAMIC),
        ]),
    ),
    ("TARGET", MQCA_BASE_OBJECT_NAME, NAME),
    ("RNAME", MQCA_REMOTE_Q_NAME, NAME),
    ("RQMNAME", MQCA_REMOTE_Q_MGR_NAME, NAME),
    ("XMITQ", MQCA_XMIT_Q_NAME, NAME),
];

pub(super) const STATUS: &[Selector] = &[
    ("QSTATUS", MQCA_Q_NAME, NAME),
    (
        "TYPE",
        MQIACF_Q_STATUS_TYPE,
        Form::Words(&[("QUEUE", MQIACF_Q_STATUS), ("HANDLE", MQIACF_Q_HANDLE)]),
    ),
    DISPOSITION,
    DEPTH,
    INPUTS,
    OUTPUTS,
    ("UNCOM", MQIACF_UNCOMMITTED_MSGS, YES_NO),
    ("MSGAGE", MQIACF_OLDEST_MSG_AGE, Form::Number),
    ("LPUTDATE", MQCACF_LAST_PUT_DATE, Form::Text(12)),
    ("LPUTTIME", MQCACF_LAST_PUT_TIME, Form::Text(8)),
    ("LGETDATE", MQCACF_LAST_GET_DATE, Form::Text(12)),
    ("LGETTIME", MQCACF_LAST_GET_TIME, Form::Text(8)),
    (
        "INPUT",
        MQIACF_OPEN_INPUT_TYPE,
        Form::Words(&[
            ("NO", MQQSO_NO),
            ("SHARED", MQQSO_SHARED),
            ("EXCL", MQQSO_EXCLUSIVE),
        ]),
    ),
    ("OUTPUT", MQIACF_OPEN_OUTPUT, YES_NO),
    ("BROWSE", MQIACF_OPEN_BROWSE, YES_NO),
];

pub(super) const STATISTICS: &[Selector] = &[
    ("QSTATS", MQCA_Q_NAME, NAME),
    DISPOSITION,
    ("RESETINT", MQIA_TIME_SINCE_RESET, Form::Number),
    ("HIQDEPTH", MQIA_HIGH_Q_DEPTH, Form::Number),
    ("MSGSIN", MQIA_MSG_ENQ_COUNT, Form::Number),
    ("MSGSOUT", MQIA_MSG_DEQ_COUNT, Form::Number),
];

pub(super) const MANAGER: &[Selector] = &[
    ("QMNAME", MQCA_Q_MGR_NAME, NAME),
    ("QSGNAME", MQCA_QSG_NAME, Form::Text(4)),
    ("PLATFORM", MQIA_PLATFORM, Form::Words(&[("MVS", MQPL_ZOS)])),
    LONGEST,
    ("VERSION", MQCA_VERSION, Form::Text(8)),
    (
        "SYNCPT",
        MQIA_SYNCPOINT,
        Form::Words(&[("AVAILABLE", MQSP_AVAILABLE)]),
    ),
    ("COMMANDQ", MQCA_COMMAND_INPUT_Q_NAME, NAME),
    ("CMDLEVEL", MQIA_COMMAND_LEVEL, Form::Number),
    ("CCSID", MQIA_CODED_CHAR_SET_ID, Form::Number),
    ("MAXPRTY", MQIA_MAX_PRIORITY, Form::Number),
    ("MAXUMSGS", MQIA_MAX_UNCOMMITTED_MSGS, Form::Number),
    (
        "CFCONLOS",
        MQIA_QMGR_CFCONLOS,
        Form::Words(&[
            ("TERMINATE", MQCFCONLOS_TERMINATE),
            ("TOLERATE", MQCFCONLOS_TOLERATE),
        ]),
    ),
    (
        "EXPRYINT",
        MQIA_EXPIRY_INTERVAL,
        Form::NumberOr("OFF", MQEXPI_OFF),
    ),
    ("DEADQ", MQCA_DEAD_LETTER_Q_NAME, NAME),
    ("DEFXMITQ", MQCA_DEF_XMIT_Q_NAME, NAME),
    ("DESCR", MQCA_Q_MGR_DESC, Form::Text(64)),
];

pub(super) const CONNECTION: &[Selector] = &[
    ("CONN", MQBACF_CONNECTION_ID, Form::Id),
    (
        "TYPE",
        MQIACF_CONN_INFO_TYPE,
        Form::Words(&[
            ("CONN", MQIACF_CONN_INFO_CONN),
            ("HANDLE", MQIACF_CONN_INFO_HANDLE),
            ("ALL", MQIACF_CONN_INFO_ALL),
        ]),
    ),
    ("OBJNAME", MQCACF_OBJECT_NAME, NAME),
    ("APPLTAG", MQCACF_APPL_TAG, Form::Text(28)),
    (
        "APPLTYPE",
        MQIA_APPL_TYPE,
        Form::Words(&[("USER", MQAT_USER), ("SYSTEM", MQAT_QMGR)]),
    ),
    ("PID", MQIACF_PROCESS_ID, Form::Number),
    ("CHANNEL", MQCACH_CHANNEL_NAME, Form::Text(20)),
    ("CONNAME", MQCACH_CONNECTION_NAME, Form::Text(264)),
    (
        "UOWSTATE",
        MQIACF_UOW_STATE,
        Form::Words(&[
            ("NONE", MQUOWST_NONE),
            ("ACTIVE", MQUOWST_ACTIVE),
            ("PREPARED", MQUOWST_PREPARED),
            ("UNRESOLVED", MQUOWST_UNRESOLVED),
        ]),
    ),
];

pub(super) const OPERATORS: Form = Form::Words(&[
    ("LT", MQCFOP_LESS),
    ("EQ", MQCFOP_EQUAL),
    ("LE", MQCFOP_NOT_GREATER),
    ("GT", MQCFOP_GREATER),
    ("NE", MQCFOP_NOT_EQUAL),
    ("GE", MQCFOP_NOT_LESS),
    ("LK", MQCFOP_LIKE),
    ("NL", MQCFOP_NOT_LIKE),
    ("CT", MQCFOP_CONTAINS),
    ("EX", MQCFOP_EXCLUDES),
]);

impl Form {
    /// What DISPLAY has shown, as the MQI gives it.
    pub fn value_of(self, shown: &Shown) -> Option<Value> {
        let text = shown.to_string();
        let named = |words: &[(&str, i32)]| {
            Some(Value::Integer(
                words.iter().find(|(word, _)| *word == text)?.1,
            ))
        };
        match (self, shown) {
            (Self::Number | Self::NumberOr(..), Shown::Number(number)) => {
                Some(Value::Integer((*number).try_into().unwrap_or(i32::MAX)))
            }
            (Self::Number, _) => None,
            (Self::NumberOr(word, number), _) => named(&[(word, number)]),
            (Self::Words(words) | Self::Flags(words), _) => named(words),
            (Self::Text(length), _) => {
                let mut text = text.clone();
                while text.len() > length {
                    text.pop();
                }
                Some(Value::Text(text.clone() + &" ".repeat(length - text.len())))
            }
            (Self::Id, _) => Some(Value::Bytes(hex::decode(format!("{text:0>48}")).ok()?)),
        }
    }

    /// A value as MQSC has it, quotes included. `None` if it is none of this form's.
    pub fn written(self, value: &Value) -> Option<String> {
        match (self, value) {
            (Self::NumberOr(word, unset), Value::Integer(number)) if *number == unset => {
                Some(word.to_owned())
            }
            (Self::Number | Self::NumberOr(..), Value::Integer(number)) => Some(number.to_string()),
            (Self::Words(words) | Self::Flags(words), Value::Integer(number)) => {
                Some(words.iter().find(|(_, own)| own == number)?.0.to_owned())
            }
            (Self::Text(_), Value::Text(text)) => Some(quoted(text)),
            _ => None,
        }
    }
}

/// A program's text stays text, whatever it holds.
pub(super) fn quoted(text: &str) -> String {
    let text = text.split('\0').next().unwrap_or_default().trim_end();
    let text = text.replace(char::is_control, " ").replace('\'', "''");
    format!("'{text:1}'")
}

/// An attribute as a command states it.
pub(super) fn stated((keyword, _, form): &Selector, value: &Value) -> Option<String> {
    let written = form.written(value)?;
    Some(match form {
        Form::Flags(_) => written,
        _ => format!("{keyword}({written})"),
    })
}
