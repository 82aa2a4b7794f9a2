//! What a SUBSCRIBE frame asks for.

use super::{
    End,
    codec::Frame,
    headers::{invalid, queue_of, required},
};
use crate::{
    delivery::queue_name,
    model::{id::Id, name::QueueName},
    server::correlation,
};

const MAX_WINDOW: usize = 1000;
/// RabbitMQ's name and ActiveMQ's.
const WINDOW_HEADERS: [&str; 2] = ["prefetch-count", "activemq.prefetchSize"];
/// Any other header is refused. Ignoring one such as `browser:true` would consume what the client meant to leave.
const OTHER_HEADERS: [&str; 8] = [
    "id",
    "destination",
    "ack",
    "selector",
    "correlation-id",
    "receipt",
    "content-length",
    "content-type",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Acknowledgement {
    Automatic,
    Cumulative,
    Individual,
}

pub(super) struct Terms {
    /// A client may use an id again, so this tells the connection's subscriptions apart.
    serial: u64,
    id: String,
    destination: String,
    queue: QueueName,
    acknowledgement: Acknowledgement,
    window: usize,
    selected: Id,
}

impl Terms {
    pub fn of(frame: &Frame, serial: u64) -> Result<Self, End> {
        for (name, value) in frame.headers.iter() {
            if !WINDOW_HEADERS.contains(&name) && !OTHER_HEADERS.contains(&name) {
                return Err(invalid(
                    name,
                    value,
                    "SUBSCRIBE has no such header here; leave it out",
                ));
            }
        }
        let acknowledgement = match frame.header("ack").unwrap_or("auto") {
            "auto" => Acknowledgement::Automatic,
            "client" => Acknowledgement::Cumulative,
            "client-individual" => Acknowledgement::Individual,
            other => {
                return Err(invalid(
                    "ack",
                    other,
                    "use auto, client or client-individual",
                ));
            }
        };
        // A client that acknowledges in batches would wait for ever on a window smaller than its batch.
        let usual_window = if acknowledgement == Acknowledgement::Cumulative {
            MAX_WINDOW
        } else {
            1
        };
        let destination = required(frame, "destination")?;
        Ok(Self {
            serial,
            id: required(frame, "id")?.to_owned(),
            destination: destination.to_owned(),
            acknowledgement,
            window: stated_window(frame)?.unwrap_or(usual_window),
            selected: selected_id(frame)?,
            queue: queue_name(queue_of(destination)?)?,
        })
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// As the client wrote it.
    pub fn destination(&self) -> &str {
        &self.destination
    }

    pub fn queue(&self) -> &QueueName {
        &self.queue
    }

    pub fn acknowledgement(&self) -> Acknowledgement {
        self.acknowledgement
    }

    /// How many deliveries may be unwritten or unacknowledged.
    pub fn window(&self) -> usize {
        self.window
    }

    /// The CorrelId that it selects, or [`Id::NONE`].
    pub fn selected(&self) -> Id {
        self.selected
    }
}

fn stated_window(frame: &Frame) -> Result<Option<usize>, End> {
    let mut window = None;
    for name in WINDOW_HEADERS {
        let Some(stated) = frame.header(name) else {
            continue;
        };
        let count = stated
            .parse()
            .ok()
            .filter(|count| (1..=MAX_WINDOW).contains(count));
        let count =
            count.ok_or_else(|| invalid(name, stated, format_args!("use 1 to {MAX_WINDOW}")))?;
        if window.is_some_and(|other| other != count) {
            return Err(invalid(name, stated, "prefetch-count says otherwise"));
        }
        window = Some(count);
    }
    Ok(window)
}

fn selected_id(frame: &Frame) -> Result<Id, End> {
    let selector = frame
        .header("selector")
        .filter(|selector| !selector.trim().is_empty());
    let text = match (selector, frame.header("correlation-id")) {
        (None, None) => return Ok(Id::NONE),
        (None, Some(text)) => text.to_owned(),
        (Some(selector), None) => selected_text(selector).ok_or_else(|| {
            invalid(
                "selector",
                selector,
                "the only one is JMSCorrelationID = 'text'",
            )
        })?,
        (Some(_), Some(text)) => {
            return Err(invalid(
                "correlation-id",
                text,
                "give it or a selector, not both",
            ));
        }
    };
    match correlation::id_for(&text) {
        Id::NONE => Err(End::refused(
            "an empty correlation id would select every message",
        )),
        id => Ok(id),
    }
}

fn selected_text(selector: &str) -> Option<String> {
    let (name, literal) = selector.split_once('=')?;
    let name = name.trim().trim_matches('"');
    let is_correlation = ["JMSCorrelationID", "correlation-id", "CorrelId"]
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name));
    let text = literal.trim().strip_prefix('\'')?.strip_suffix('\'')?;
    let is_one_literal = !text.replace("''", "").contains('\'');
    (is_correlation && is_one_literal).then(|| text.replace("''", "'"))
}
