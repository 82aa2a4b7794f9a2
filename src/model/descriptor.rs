//! The part of MQ's message descriptor that a queue manager carries and does not act on.

use std::fmt;

use super::{id::Id, time::Time};

/// The CCSID of UTF-8, which is also every member's own.
pub(crate) const UTF_8: i32 = 1208;
/// Integers with their least significant byte first.
const LITTLE_ENDIAN: i32 = 546;
const REQUEST: i32 = 1;
const DATAGRAM: i32 = 8;

/// A field of `N` characters, which blanks fill out. It displays without them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Padded<const N: usize>([u8; N]);

impl<const N: usize> Padded<N> {
    /// All blanks.
    pub const BLANK: Self = Self([b' '; N]);

    /// As much of `text` as fits, up to any NUL in it, as MQ reads such a field.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let mut field = Self::BLANK;
        let characters = text.as_ref().iter().take_while(|&&byte| byte != 0);
        for (place, &byte) in field.0.iter_mut().zip(characters) {
            *place = byte;
        }
        field
    }

    /// With the blanks.
    pub fn bytes(self) -> [u8; N] {
        self.0
    }

    /// Without the blanks.
    pub fn trimmed(&self) -> &[u8] {
        self.0.trim_ascii_end()
    }
}

impl<const N: usize> fmt::Display for Padded<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self.trimmed()))
    }
}

impl<const N: usize> fmt::Debug for Padded<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_string().fmt(f)
    }
}

/// The fields of the MQMD that a [`Message`](crate::Message) has no method for. The numbers are MQ's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Descriptor {
    /// Report: which reports its sender wants.
    pub report: i32,
    /// MsgType: 1 for a request, 2 a reply, 4 a report and 8 a datagram.
    pub message_type: i32,
    /// Feedback: what a report says.
    pub feedback: i32,
    /// Encoding: the byte order of the numbers in its body.
    pub encoding: i32,
    /// CodedCharSetId: the character set of its body.
    pub ccsid: i32,
    /// Format, such as `MQSTR`.
    pub format: Padded<8>,
    /// ReplyToQMgr.
    pub reply_to_manager: Padded<48>,
    /// UserIdentifier.
    pub user: Padded<12>,
    /// AccountingToken.
    pub accounting_token: [u8; 32],
    /// ApplIdentityData.
    pub identity_data: Padded<32>,
    /// PutApplType.
    pub application_type: i32,
    /// PutApplName.
    pub application: Padded<28>,
    /// PutDate, as YYYYMMDD in UTC.
    pub put_date: Padded<8>,
    /// PutTime, as HHMMSSTH in UTC.
    pub put_time: Padded<8>,
    /// ApplOriginData.
    pub origin_data: Padded<4>,
    /// GroupId.
    pub group_id: Id,
    /// MsgSeqNumber.
    pub sequence_number: i32,
    /// Offset.
    pub offset: i32,
    /// MsgFlags.
    pub flags: i32,
    /// OriginalLength.
    pub original_length: i32,
}

impl Default for Descriptor {
    /// A datagram with no format and no context.
    fn default() -> Self {
        Self {
            report: 0,
            message_type: DATAGRAM,
            feedback: 0,
            encoding: LITTLE_ENDIAN,
            ccsid: UTF_8,
            format: Padded::BLANK,
            reply_to_manager: Padded::BLANK,
            user: Padded::BLANK,
            accounting_token: [0; 32],
            identity_data: Padded::BLANK,
            application_type: 0,
            application: Padded::BLANK,
            put_date: Padded::BLANK,
            put_time: Padded::BLANK,
            origin_data: Padded::BLANK,
            group_id: Id::NONE,
            sequence_number: 1,
            offset: 0,
            flags: 0,
            original_length: -1,
        }
    }
}

impl Descriptor {
    /// For a message that was put without one.
    pub(crate) fn implied(body: &[u8], wants_reply: bool, put_at: Time) -> Self {
        let mut descriptor = Self::default();
        if str::from_utf8(body).is_ok() {
            descriptor.format = Padded::new("MQSTR");
        }
        if wants_reply {
            descriptor.message_type = REQUEST;
        }
        descriptor.set_put_time(put_at);
        descriptor
    }

    pub(crate) fn set_put_time(&mut self, time: Time) {
        let Ok(moment) = jiff::Timestamp::from_nanosecond(time.0.into()) else {
            return;
        };
        let moment = jiff::tz::Offset::UTC.to_datetime(moment);
        let century = (moment.year() / 100) as i8;
        let year = (moment.year() % 100) as i8;
        let hundredths = (moment.millisecond() / 10) as i8;
        self.put_date = digit_pairs([century, year, moment.month(), moment.day()]);
        self.put_time = digit_pairs([moment.hour(), moment.minute(), moment.second(), hundredths]);
    }
}

fn digit_pairs(numbers: [i8; 4]) -> Padded<8> {
    let pairs = numbers.map(|number| [b'0' + number as u8 / 10, b'0' + number as u8 % 10]);
    Padded::new(pairs.as_flattened())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_ends_a_field() {
        assert_eq!(Padded::<8>::new(b"MQ\0junk").bytes(), *b"MQ      ");
        assert_eq!(Padded::<4>::new("too long").to_string(), "too");
    }

    #[test]
    fn text_is_a_string_and_its_time_is_in_hundredths() {
        let implied = Descriptor::implied(b"pay", true, Time(1_798_711_445_678_000_000));
        let shown = format!(
            "{} {} {}",
            implied.format, implied.put_date, implied.put_time
        );
        assert_eq!(shown, "MQSTR 20261231 10040567");
        assert_eq!(implied.message_type, REQUEST);
        assert_eq!(
            Descriptor::implied(b"\xff", false, Time(0)).format,
            Padded::BLANK
        );
    }
}
