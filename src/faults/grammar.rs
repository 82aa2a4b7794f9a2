//! Reading and writing a fault.

use std::{fmt, time::Duration};

use super::fault::{DEFAULT_DURATION, Fault, Moment, Part, Strike};
use crate::{
    client::CallKind,
    model::{name::NameError, target::Target},
};

const FORM: &str = "write WHAT before|after CALL [N] [on QUEUE] [for DURATION|for ever], as in \"member after get 3\"";
const STRIKES: &str = "member, structure, structures, link, smds, facility, admin, power, queue-full, structure-full, \
    quiesce, disconnect, lost-answer or kill; or name one, as in member:MQ02";
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
const PARTS: [(&str, Part); 5] = [
    ("member", Part::Member),
    ("structure", Part::Structure),
    ("link", Part::Link),
    ("smds", Part::DataSet),
    ("facility", Part::Facility),
];
/// Each call's word, and the MQI's verbs for it.
const CALLS: [(&str, &[&str], CallKind); 11] = [
    ("connect", &["mqconn", "mqconnx"], CallKind::Connect),
    ("open", &["mqopen"], CallKind::Open),
    ("put", &["mqput", "mqput1"], CallKind::Put),
    ("get", &["mqget"], CallKind::Get),
    ("browse", &[], CallKind::Browse),
    ("commit", &["mqcmit"], CallKind::Commit),
    ("backout", &["mqback"], CallKind::BackOut),
    ("inquire", &["mqinq"], CallKind::Inquire),
    ("set", &["mqset"], CallKind::Set),
    ("close", &["mqclose"], CallKind::Close),
    ("disconnect", &["mqdisc"], CallKind::Disconnect),
];

/// A fault that cannot be read, or could never strike.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a fault that can strike: {problem}")]
pub struct FaultError {
    text: String,
    problem: String,
}

impl FaultError {
    pub(crate) fn new(fault: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self {
            text: fault.to_string().chars().take(200).collect(),
            problem: problem.to_string(),
        }
    }
}

pub(crate) fn call_word(call: CallKind) -> &'static str {
    let known = CALLS.iter().find(|(.., kind)| *kind == call);
    known.map_or("", |(word, ..)| word)
}

pub(super) fn read(text: &str) -> Result<Fault, FaultError> {
    let words: Vec<_> = text.split_whitespace().collect();
    let fault = read_words(&words).map_err(|problem| FaultError::new(text, problem))?;
    check(&fault).map_err(|problem| FaultError::new(text, problem))?;
    Ok(fault)
}

fn read_words(words: &[&str]) -> Result<Fault, String> {
    let [strike, moment, call, rest @ ..] = words else {
        return Err(FORM.to_owned());
    };
    let moment = match &*moment.to_ascii_lowercase() {
        "before" => Moment::Before,
        "after" => Moment::After,
        _ => return Err(FORM.to_owned()),
    };
    let mut fault = Fault::at(read_strike(strike)?, moment, read_call(call)?, 1, None);
    let mut rest = rest;
    if let [count, later @ ..] = rest
        && count.starts_with(|first: char| first.is_ascii_digit())
    {
        let nth = count.parse().ok().filter(|&nth| nth > 0);
        fault.nth = nth.ok_or("count the calls from 1")?;
        rest = later;
    }
    if let [on, queue, later @ ..] = rest
        && on.eq_ignore_ascii_case("on")
    {
        fault.queue = Some(
            queue
                .parse()
                .map_err(|error: NameError| error.to_string())?,
        );
        rest = later;
    }
    match rest {
        [] => {}
        [word, duration @ ..] if word.eq_ignore_ascii_case("for") => {
            if matches!(
                fault.strike,
                Strike::Disconnect | Strike::LostAnswer | Strike::Kill
            ) {
                return Err("it is over at once, so it takes no `for`".to_owned());
            }
            fault.lasts = read_duration(&duration.join(" "))?;
        }
        _ => return Err(FORM.to_owned()),
    }
    Ok(fault)
}

fn read_strike(text: &str) -> Result<Strike, String> {
    let (word, name) = match text.split_once(':') {
        Some((word, name)) => (word.to_ascii_lowercase(), Some(name)),
        None => (text.to_ascii_lowercase(), None),
    };
    let bad_name = |error: NameError| error.to_string();
    let part = PARTS.iter().find(|(known, _)| *known == word);
    Ok(match (&*word, name, part) {
        (_, None, Some(&(_, part))) => Strike::Own(part),
        (_, Some(name), Some(_)) => {
            let target = format!("{word}:{name}").parse::<Target>();
            Strike::Named(target.map_err(|error| error.to_string())?)
        }
        ("structures", None, _) => Strike::Named(Target::Structures),
        ("admin", None, _) => Strike::Named(Target::Admin),
        ("power", None, _) => Strike::Named(Target::Power),
        ("queue-full", ..) => {
            Strike::QueueFull(name.map(str::parse).transpose().map_err(bad_name)?)
        }
        ("structure-full", ..) => {
            Strike::StructureFull(name.map(str::parse).transpose().map_err(bad_name)?)
        }
        ("quiesce", ..) => Strike::Quiesce(name.map(str::parse).transpose().map_err(bad_name)?),
        ("disconnect", None, _) => Strike::Disconnect,
        ("lost-answer", None, _) => Strike::LostAnswer,
        ("kill", None, _) => Strike::Kill,
        _ => return Err(format!("what strikes is {STRIKES}")),
    })
}

fn read_call(text: &str) -> Result<CallKind, String> {
    let text = text.to_ascii_lowercase();
    let known = CALLS
        .iter()
        .find(|(word, verbs, _)| *word == text || verbs.contains(&&*text));
    known.map(|&(.., kind)| kind).ok_or_else(|| {
        let words = CALLS.map(|(word, ..)| word);
        format!("the call is one of {}", words.join(", "))
    })
}

fn read_duration(text: &str) -> Result<Duration, &'static str> {
    if text.eq_ignore_ascii_case("ever") {
        return Ok(Duration::MAX);
    }
    let duration = humantime::parse_duration(text).ok();
    duration
        .filter(|duration| *duration <= LONGEST)
        .ok_or("after `for`, write a time of up to a year, such as 3s, or `ever`")
}

fn check(fault: &Fault) -> Result<(), &'static str> {
    let is_connect = fault.call == CallKind::Connect;
    let is_on_a_queue = !is_connect
        && !matches!(
            fault.call,
            CallKind::Commit | CallKind::BackOut | CallKind::Disconnect
        );
    if fault.queue.is_some() && !is_on_a_queue {
        return Err("that call is on no queue, so it takes no `on`");
    }
    match fault.strike {
        Strike::LostAnswer if fault.moment == Moment::Before => {
            Err("an answer is lost after its call; to lose the call itself, use disconnect")
        }
        Strike::Named(Target::Admin) if fault.lasts == Duration::MAX => {
            Err("the admin structure is always rebuilt, so give a time")
        }
        Strike::Own(Part::Member | Part::Link) | Strike::Quiesce(None)
            if is_connect && fault.moment == Moment::Before =>
        {
            Err("there is no member before the connect, so name one, as in member:MQ01")
        }
        Strike::Own(Part::Structure | Part::DataSet | Part::Facility)
        | Strike::QueueFull(None)
        | Strike::StructureFull(None)
            if is_connect =>
        {
            Err("a connect is on no queue, so name what is to fail, as in structure:APP1")
        }
        _ => Ok(()),
    }
}

pub(super) fn write(fault: &Fault, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (word, name) = match &fault.strike {
        Strike::Own(part) => {
            let known = PARTS.iter().find(|(_, known)| known == part);
            (known.map_or("", |(word, _)| word), None)
        }
        Strike::Named(target) => {
            write!(f, "{target}")?;
            ("", None)
        }
        Strike::QueueFull(name) => ("queue-full", name.as_deref()),
        Strike::StructureFull(name) => ("structure-full", name.as_deref()),
        Strike::Quiesce(name) => ("quiesce", name.as_deref()),
        Strike::Disconnect => ("disconnect", None),
        Strike::LostAnswer => ("lost-answer", None),
        Strike::Kill => ("kill", None),
    };
    f.write_str(word)?;
    if let Some(name) = name {
        write!(f, ":{name}")?;
    }
    let moment = match fault.moment {
        Moment::Before => "before",
        Moment::After => "after",
    };
    write!(f, " {moment} {} {}", call_word(fault.call), fault.nth)?;
    if let Some(queue) = &fault.queue {
        write!(f, " on {queue}")?;
    }
    match fault.lasts {
        DEFAULT_DURATION => Ok(()),
        Duration::MAX => f.write_str(" for ever"),
        Duration::ZERO => f.write_str(" for 0s"),
        lasts => write!(f, " for {}", humantime::format_duration(lasts)),
    }
}
