//! The records of a log, and their bytes. Integers are little-endian.

use std::sync::Arc;

use bytes::{Buf, BufMut, BytesMut};

use super::{
    cipher::Cipher,
    headers,
    ids::LoggedIds,
    take::{take, take_u32, take_u64},
};
use crate::model::{
    cost::LogVolume,
    id::{Id, Lrsn, QueueId, StructureId},
    message::{Envelope, MAX_PRIORITY},
    space::Residence,
    time::Time,
};

/// Everything that replay needs of any record lies within this many bytes of its start.
pub(super) const HEAD_BYTES: usize = 256;
/// The payload of a put with no optional field and no body.
pub(super) const SHORTEST_PUT_BYTES: usize = 42;
pub(super) const REMOVAL_BYTES: usize = 25;
/// The longest name of a prepared unit: an XA transaction id.
pub(crate) const MAX_XID_BYTES: usize = 140;
// A prepare record is a tag, an LRSN and the name.
const _: () = assert!(1 + size_of::<Lrsn>() + MAX_XID_BYTES <= HEAD_BYTES);

/// A record, and its place in a unit of work. `M` is what a put carries of its message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Logged<M> {
    /// The same for every record of a unit.
    pub lrsn: Lrsn,
    /// The unit awaits a resolution.
    pub prepared: bool,
    /// A unit counts once its last record is in the log.
    pub last: bool,
    pub record: Record<M>,
}

/// A record on its way to the log.
pub(crate) type PendingRecord = Logged<Arc<Envelope>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record<M> {
    Put(Put, M),
    Removal(Address),
    Prepare {
        xid: String,
    },
    /// Decides the unit that was prepared at `unit`.
    Resolution {
        unit: Lrsn,
        committed: bool,
    },
    /// Log of work that is not emulated. `filled` records really take that many bytes.
    Other {
        bytes: u64,
        filled: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// For a private queue, its member's id in the catalogue's `page_sets`.
    pub structure: StructureId,
    pub queue: QueueId,
    pub key: Lrsn,
}

/// What a list needs to hold a message again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Put {
    pub address: Address,
    pub length: u32,
    pub level: u8,
    pub backouts: u8,
    /// Stored as 0xff for the facility, 0xfe for Db2, or else the index of the member whose data set has the body.
    pub residence: Residence,
    pub deadline: Time,
    /// Set if this is a backup's copy of an earlier put.
    pub backup: Option<Lrsn>,
    /// Its ids, headers and body are encrypted.
    pub sealed: bool,
}

mod tag {
    /// Its ids are in the clear even if it is encrypted, and its headers have no tags. It is only read.
    pub const FORMAT_1_PUT: u8 = 1;
    pub const REMOVAL: u8 = 2;
    pub const PREPARE: u8 = 3;
    pub const RESOLUTION: u8 = 4;
    pub const OTHER: u8 = 5;
    pub const PUT: u8 = 6;
    pub const KIND: u8 = 0x0f;
    pub const PREPARED: u8 = 0x10;
    pub const LAST: u8 = 0x20;
}

/// The optional fields of a put, in the order that they are written.
mod has {
    pub const BACKUP: u8 = 1;
    pub const DEADLINE: u8 = 2;
    pub const MESSAGE_ID: u8 = 4;
    pub const CORREL_ID: u8 = 8;
    pub const PADDING: u8 = 16;
    pub const HEADERS: u8 = 32;
    pub const SEAL: u8 = 64;
}

impl<M> Logged<M> {
    pub fn is_copy(&self) -> bool {
        matches!(
            self.record,
            Record::Put(
                Put {
                    backup: Some(_),
                    ..
                },
                _
            )
        )
    }

    /// The same, keeping nothing of a put's message.
    pub fn without_message(self) -> Logged<()> {
        let record = match self.record {
            Record::Put(put, _) => Record::Put(put, ()),
            Record::Removal(address) => Record::Removal(address),
            Record::Prepare { xid } => Record::Prepare { xid },
            Record::Resolution { unit, committed } => Record::Resolution { unit, committed },
            Record::Other { bytes, filled } => Record::Other { bytes, filled },
        };
        Logged {
            lrsn: self.lrsn,
            prepared: self.prepared,
            last: self.last,
            record,
        }
    }

    /// Counts this record as z/OS would have logged it.
    pub fn add_to(&self, volume: &mut LogVolume) {
        match &self.record {
            Record::Put(put, _) if put.backup.is_some() => return volume.add_put(put.length),
            Record::Other { bytes, .. } => return volume.other_bytes += bytes,
            Record::Put(put, _) => volume.add_put(put.length),
            Record::Removal(_) => volume.removals += 1,
            Record::Prepare { .. } | Record::Resolution { .. } => {}
        }
        volume.syncpoints += u64::from(self.last);
    }
}

impl PendingRecord {
    pub(super) fn encode(&self, out: &mut Vec<u8>, cipher: Option<&Cipher>) {
        let start = out.len();
        let kind = match self.record {
            Record::Put(..) => tag::PUT,
            Record::Removal(_) => tag::REMOVAL,
            Record::Prepare { .. } => tag::PREPARE,
            Record::Resolution { .. } => tag::RESOLUTION,
            Record::Other { .. } => tag::OTHER,
        };
        out.push(kind | flag(self.prepared, tag::PREPARED) | flag(self.last, tag::LAST));
        out.extend(self.lrsn.0.to_le_bytes());
        match &self.record {
            Record::Put(put, envelope) => {
                let cipher = put.sealed.then(|| {
                    cipher.expect("no catalogue has an encrypted structure without a key")
                });
                encode_put(put, envelope, cipher, start, out);
            }
            Record::Removal(address) => encode_address(*address, out),
            Record::Prepare { xid } => out.extend(xid.as_bytes()),
            Record::Resolution { unit, committed } => {
                out.extend(unit.0.to_le_bytes());
                out.push((*committed).into());
            }
            Record::Other { bytes, filled } => {
                out.extend(bytes.to_le_bytes());
                out.put_bytes(0xff, if *filled { *bytes as usize } else { 0 });
            }
        }
    }
}

fn flag(set: bool, bit: u8) -> u8 {
    if set { bit } else { 0 }
}

fn encode_address(address: Address, out: &mut Vec<u8>) {
    out.extend(address.structure.0.to_le_bytes());
    out.extend(address.queue.0.to_le_bytes());
    out.extend(address.key.0.to_le_bytes());
}

/// The record begins at `start` in `out`.
fn encode_put(
    put: &Put,
    envelope: &Envelope,
    cipher: Option<&Cipher>,
    start: usize,
    out: &mut Vec<u8>,
) {
    let fields = flag(put.backup.is_some(), has::BACKUP)
        | flag(put.deadline != Time::NEVER, has::DEADLINE)
        | flag(envelope.ids.message != Id::NONE, has::MESSAGE_ID)
        | flag(envelope.ids.correl != Id::NONE, has::CORREL_ID)
        | flag(envelope.padding != 0, has::PADDING)
        | flag(envelope.headers.is_some(), has::HEADERS)
        | flag(put.sealed, has::SEAL);
    encode_address(put.address, out);
    out.extend(put.length.to_le_bytes());
    out.extend([put.level, put.backouts, put.residence.0, fields]);
    let optional = |field: u8, bytes: &[u8], out: &mut Vec<u8>| {
        if fields & field != 0 {
            out.extend_from_slice(bytes);
        }
    };
    optional(
        has::BACKUP,
        &put.backup.unwrap_or_default().0.to_le_bytes(),
        out,
    );
    optional(has::DEADLINE, &put.deadline.0.to_le_bytes(), out);
    let ids_start = out.len();
    optional(has::MESSAGE_ID, &envelope.ids.message.0, out);
    optional(has::CORREL_ID, &envelope.ids.correl.0, out);
    // They are sealed apart from the body, so that a recovery can index a message without decrypting all of it.
    if let Some(cipher) = cipher.filter(|_| out.len() > ids_start) {
        cipher.seal(out, ids_start, ids_start);
    }
    optional(has::PADDING, &envelope.padding.to_le_bytes(), out);
    out.push(envelope.priority);
    out.extend(envelope.put_at.0.to_le_bytes());
    let content = out.len();
    if let Some(own) = &envelope.headers {
        headers::encode(own, out);
    }
    out.extend_from_slice(&envelope.body);
    if let Some(cipher) = cipher {
        cipher.seal(out, start, content);
    }
}

/// Reads a record from its payload, or from the first [`HEAD_BYTES`] of it, leaving a put's message where it lies.
#[inline(always)]
pub(super) fn decode(mut bytes: &[u8]) -> Option<Logged<LoggedIds<'_>>> {
    let bytes = &mut bytes;
    let [tag] = take(bytes)?;
    let lrsn = Lrsn(take_u64(bytes)?);
    let record = match tag & tag::KIND {
        kind @ (tag::PUT | tag::FORMAT_1_PUT) => {
            let (put, ids, _) = decode_put(bytes, kind)?;
            Record::Put(put, ids)
        }
        tag::REMOVAL => Record::Removal(decode_address(bytes)?),
        tag::PREPARE => Record::Prepare {
            xid: str::from_utf8(bytes).ok()?.to_owned(),
        },
        tag::RESOLUTION => Record::Resolution {
            unit: Lrsn(take_u64(bytes)?),
            committed: take(bytes)? == [1],
        },
        tag::OTHER => Record::Other {
            bytes: take_u64(bytes)?,
            filled: !bytes.is_empty(),
        },
        _ => return None,
    };
    Some(Logged {
        lrsn,
        prepared: tag & tag::PREPARED != 0,
        last: tag & tag::LAST != 0,
        record,
    })
}

/// Reads the message out of a put's whole payload.
pub(super) fn decode_envelope(mut payload: BytesMut, cipher: Option<&Cipher>) -> Option<Envelope> {
    let bytes = &mut &payload[..];
    let [tag, ..] = take::<9>(bytes)?;
    let kind =
        Some(tag & tag::KIND).filter(|&kind| kind == tag::PUT || kind == tag::FORMAT_1_PUT)?;
    let (put, ids, fields) = decode_put(bytes, kind)?;
    let ids = ids.read(cipher)?;
    let padding = if fields & has::PADDING == 0 {
        0
    } else {
        take_u32(bytes)?
    };
    let [priority] = take(bytes)?;
    let put_at = Time(take_u64(bytes)?);
    let content = payload.len() - bytes.len();
    if put.sealed {
        let length = cipher?.open(&mut payload, content)?;
        payload.truncate(length);
    }
    let bytes = &mut &payload[content..];
    let headers = match kind {
        _ if fields & has::HEADERS == 0 => None,
        tag::FORMAT_1_PUT => Some(Box::new(headers::decode_format_1(bytes)?)),
        _ => Some(Box::new(headers::decode(bytes)?)),
    };
    payload.advance(payload.len() - bytes.len());
    Some(Envelope {
        body: payload.freeze(),
        padding,
        priority,
        put_at,
        ids,
        headers,
    })
}

#[inline]
fn decode_address(bytes: &mut &[u8]) -> Option<Address> {
    let structure = StructureId(take_u32(bytes)?);
    let queue = QueueId(take_u32(bytes)?);
    Some(Address {
        structure,
        queue,
        key: Lrsn(take_u64(bytes)?),
    })
}

#[inline(always)]
fn decode_put<'a>(bytes: &mut &'a [u8], kind: u8) -> Option<(Put, LoggedIds<'a>, u8)> {
    let address = decode_address(bytes)?;
    let length = take_u32(bytes)?;
    let [level, backouts, residence, fields] = take(bytes)?;
    let backup = if fields & has::BACKUP == 0 {
        None
    } else {
        Some(Lrsn(take_u64(bytes)?))
    };
    let deadline = if fields & has::DEADLINE == 0 {
        Time::NEVER
    } else {
        Time(take_u64(bytes)?)
    };
    let sealed = fields & has::SEAL != 0;
    let ids = LoggedIds::take(
        bytes,
        fields & has::MESSAGE_ID != 0,
        fields & has::CORREL_ID != 0,
        sealed && kind == tag::PUT,
    )?;
    let put = Put {
        address,
        length,
        level,
        backouts,
        residence: Residence(residence),
        deadline,
        backup,
        sealed,
    };
    (level <= MAX_PRIORITY).then_some((put, ids, fields))
}

#[cfg(test)]
mod tests {
    use proptest::{collection, option, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::model::message::{Headers, Ids, Property};

    fn property() -> impl Strategy<Value = Property> {
        prop_oneof![
            any::<bool>().prop_map(Property::Boolean),
            any::<i8>().prop_map(Property::Byte),
            any::<i16>().prop_map(Property::Short),
            any::<i32>().prop_map(Property::Integer),
            any::<i64>().prop_map(Property::Long),
            (-1e9..1e9_f32).prop_map(Property::Float),
            (-1e9..1e9).prop_map(Property::Double),
            ".{0,9}".prop_map(Property::Text),
            any::<Vec<u8>>().prop_map(Property::Bytes),
        ]
    }

    prop_compose! {
        fn envelope()(
            (body, padding, put_at) in any::<(Vec<u8>, Option<u32>, u64)>(),
            (message, correl) in any::<(Option<[u8; 24]>, Option<[u8; 24]>)>(),
            headers in option::of((option::of("[A-Z.]{1,48}"), collection::btree_map(".{0,9}", property(), 0..4))),
        ) -> Envelope {
            let headers = headers.map(|(reply_to, properties)| {
                Box::new(Headers {descriptor: None, reply_to: reply_to.map(|name| name.parse().unwrap()), properties })
            });
            let ids = Ids { message: Id(message.unwrap_or_default()), correl: Id(correl.unwrap_or_default()) };
            Envelope { body: body.into(), padding: padding.unwrap_or(0), priority: 4, put_at: Time(put_at), ids, headers }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_put_reads_back_and_its_head_suffices(
            envelope in envelope(),
            (deadline, backup, prepared, last, sealed) in any::<(Option<u64>, Option<u64>, bool, bool, bool)>(),
        ) {
            let address = Address { structure: StructureId(1), queue: QueueId(2), key: Lrsn(3) };
            let deadline = deadline.map_or(Time::NEVER, Time);
            let backup = backup.map(Lrsn);
            let put = Put { address, length: 9, level: 4, backouts: 5, residence: Residence::DB2, deadline, backup, sealed };
            let [cipher, other] = [1, 2].map(|byte| Cipher::new(&[byte; 32].into(), [0; 16]));
            let envelope = Arc::new(envelope);
            let mut bytes = Vec::new();
            PendingRecord { lrsn: Lrsn(6), prepared, last, record: Record::Put(put, Arc::clone(&envelope)) }.encode(&mut bytes, Some(&cipher));

            let head = decode(&bytes[..bytes.len().min(HEAD_BYTES)]).unwrap();
            prop_assert!(matches!(head.record, Record::Put(_, ids) if ids.read(Some(&cipher)) == Some(envelope.ids)));
            prop_assert_eq!(head.without_message(), Logged { lrsn: Lrsn(6), prepared, last, record: Record::Put(put, ()) });
            let shows = |id: Id| id != Id::NONE && memchr::memmem::find(&bytes, &id.0).is_some();
            prop_assert!(!sealed || !shows(envelope.ids.message) && !shows(envelope.ids.correl));
            prop_assert_eq!(decode_envelope(bytes[..].into(), Some(&cipher)).map(Arc::new), Some(envelope));
            prop_assert_eq!(decode_envelope(bytes[..].into(), Some(&other)).is_none(), sealed);
            bytes[9] ^= 1;
            prop_assert_eq!(decode_envelope(bytes[..].into(), Some(&cipher)).is_none(), sealed, "the tag covers the address");
        }

        #[test]
        fn whatever_holds_a_message_also_decodes_as_a_put(kind in 0..7_u8, rest in any::<Vec<u8>>()) {
            let bytes = [&[kind], &rest[..]].concat();
            let is_put = matches!(decode(&bytes), Some(Logged { record: Record::Put(..), .. }));
            prop_assert!(decode_envelope(bytes[..].into(), None).is_none() || is_put);
        }
    }
}
