//! The headers that come first in a message, ahead of any RFH2: a transmission header or a dead-letter header.

use super::{
    charset::{Charset, is_swapped},
    constants::{MQFMT_DEAD_LETTER_HEADER, MQFMT_XMIT_Q_HEADER},
    layouts::{Dlh, Form, Xqh},
    rfh2::Content,
};

pub(crate) struct Leading<'a> {
    header: Header,
    own: Content,
    /// What follows it.
    pub rest: &'a [u8],
    pub next: Content,
}

enum Header {
    Transmission(Box<Xqh>),
    DeadLetter(Box<Dlh>),
}

impl<'a> Leading<'a> {
    pub fn of(mut data: &'a [u8], own: Content) -> Option<Self> {
        let swapped = is_swapped(own.encoding)?;
        let (header, next) = match own.format {
            MQFMT_XMIT_Q_HEADER => {
                let header = Xqh::read(data.split_off(..Xqh::SIZE)?, swapped);
                let inner = &header.msg_desc;
                let next = own.next(inner.format, inner.coded_char_set_id, inner.encoding);
                (Header::Transmission(header.into()), next)
            }
            MQFMT_DEAD_LETTER_HEADER => {
                let header = Dlh::read(data.split_off(..Dlh::SIZE)?, swapped);
                let next = own.next(header.format, header.coded_char_set_id, header.encoding);
                (Header::DeadLetter(header.into()), next)
            }
            _ => return None,
        };
        Some(Self {
            header,
            own,
            rest: data,
            next,
        })
    }

    /// The whole message, with `data` in place of what followed the header.
    pub fn ahead_of(self, data: &[u8], next: Content) -> Vec<u8> {
        let swapped = is_swapped(self.own.encoding).unwrap_or(false);
        let mut format = next.format;
        Charset::Utf8.recode_field(&mut format, self.own.charset());
        let mut out = Vec::new();
        match self.header {
            Header::Transmission(mut header) => {
                header.msg_desc.format = format;
                header.msg_desc.coded_char_set_id = next.ccsid;
                header.msg_desc.encoding = next.encoding;
                header.append_to(&mut out, swapped);
            }
            Header::DeadLetter(mut header) => {
                header.format = format;
                header.coded_char_set_id = next.ccsid;
                header.encoding = next.encoding;
                header.append_to(&mut out, swapped);
            }
        }
        out.extend_from_slice(data);
        out
    }
}
