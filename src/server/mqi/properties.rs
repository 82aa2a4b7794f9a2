//! How a getter is given a message's properties: in a handle, in an RFH2 header or not at all.

use std::borrow::Cow;

use super::{Failed, require};
use crate::{
    model::{
        definition::PropertyControl,
        message::{CORRELATION_TEXT, Envelope},
    },
    mqi::{
        constants::*,
        descriptor::typed,
        frame::Get,
        leading::Leading,
        property::TypedProperty,
        rfh2::{self, Content},
    },
};

pub(super) const OPTIONS: i32 = MQGMO_PROPERTIES_FORCE_MQRFH2
    | MQGMO_NO_PROPERTIES
    | MQGMO_PROPERTIES_IN_HANDLE
    | MQGMO_PROPERTIES_COMPATIBILITY;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    InHandle,
    Dropped,
    InHeader,
    /// In a header, if any is a user's or JMS's.
    Compatible,
}

/// A message as its getter is given it.
pub(super) struct Shaped<'a> {
    pub data: Cow<'a, [u8]>,
    pub content: Content,
    pub properties: Vec<TypedProperty>,
}

impl Delivery {
    pub fn of(get: &Get, propctl: PropertyControl) -> Result<Self, Failed> {
        Ok(match (get.options & OPTIONS, propctl) {
            (MQGMO_PROPERTIES_IN_HANDLE, _) => {
                require(get.has_message_handle, MQRC_HMSG_ERROR)?;
                Self::InHandle
            }
            (MQGMO_PROPERTIES_FORCE_MQRFH2, _)
            | (0, PropertyControl::Force | PropertyControl::Version6) => Self::InHeader,
            (MQGMO_NO_PROPERTIES, _) => Self::Dropped,
            (0, _) if get.has_message_handle => Self::InHandle,
            (0, PropertyControl::None) => Self::Dropped,
            (0, PropertyControl::All) => Self::InHeader,
            (0 | MQGMO_PROPERTIES_COMPATIBILITY, _) => Self::Compatible,
            _ => return Err(Failed(MQRC_OPTIONS_ERROR)),
        })
    }

    pub fn length_of(self) -> fn(&Envelope) -> usize {
        match self {
            Self::InHandle | Self::Dropped => |envelope| Self::Dropped.length(envelope),
            Self::InHeader => |envelope| Self::InHeader.length(envelope),
            Self::Compatible => |envelope| Self::Compatible.length(envelope),
        }
    }

    fn length(self, envelope: &Envelope) -> usize {
        match envelope.headers {
            None => envelope.body.len(),
            Some(_) => self.shape(envelope).data.len(),
        }
    }

    /// A header that was put stays byte for byte, unless properties must go into it or come out of it.
    pub fn shape(self, envelope: &Envelope) -> Shaped<'_> {
        let descriptor = envelope.descriptor();
        let mut shaped = Shaped {
            data: Cow::Borrowed(&envelope.body),
            content: Content {
                format: descriptor.format.bytes(),
                ccsid: descriptor.ccsid,
                encoding: descriptor.encoding,
            },
            properties: Vec::new(),
        };
        let mut own: Vec<_> = envelope.properties().map(typed).collect();
        let leading = Leading::of(&envelope.body, shaped.content);
        let (inner, inner_content) = leading
            .as_ref()
            .map_or((&envelope.body[..], shaped.content), |leading| {
                (leading.rest, leading.next)
            });
        let is_wanted_in_header = match self {
            Self::InHeader => !own.is_empty(),
            Self::Compatible => own.iter().any(|property| brings_a_header(&property.name)),
            Self::InHandle | Self::Dropped => false,
        };
        let comes_out = matches!(self, Self::InHandle | Self::Dropped)
            && inner_content.format == MQFMT_RF_HEADER_2;
        if (is_wanted_in_header || comes_out)
            && let Ok(mut parted) = rfh2::part(inner, inner_content)
        {
            parted
                .properties
                .retain(|inner| own.iter().all(|property| property.name != inner.name));
            if is_wanted_in_header {
                parted.properties.append(&mut own);
            } else {
                own.append(&mut parted.properties);
            }
            let (data, content) = rfh2::join(&parted);
            match leading {
                Some(leading) => shaped.data = Cow::Owned(leading.ahead_of(&data, content)),
                None => (shaped.data, shaped.content) = (Cow::Owned(data), content),
            }
        }
        if self == Self::InHandle {
            shaped.properties = own;
        }
        shaped
    }
}

/// The text of a correlation id is only plexq's own record of it, so it must not put a header on a plain message.
fn brings_a_header(name: &str) -> bool {
    name != CORRELATION_TEXT && matches!(rfh2::place_of(name).0, "usr" | "jms" | "mcd" | "mqext")
}
