//! Frames: a check word, a length and a payload. The check covers the frame's place too, so a stale, misdirected
//! or zeroed block does not validate.
//!
//! The check is the payload's CRC-32 XOR the low half of `mix(mix(mix(salt) ^ segment) ^ (offset << 32 | length))`,
//! where `salt` is the catalogue's plus the member's index. A stamp's check is that mask alone.

use std::ops::Range;

pub(super) const HEADER_BYTES: usize = 8;
/// Above any message with its descriptor. A damaged length is refused before anything is allocated for it.
const MAX_PAYLOAD_BYTES: u32 = 128 << 20;
/// In place of a length, this marks a stamp: an empty frame that says all before it was forced.
pub(super) const STAMP: [u8; 4] = *b"SYNC";

/// The checksums of one segment of one log of one directory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Framing(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Header {
    Stamp,
    /// A payload of `length` follows, whose CRC-32 must be `crc`.
    Record {
        length: usize,
        crc: u32,
    },
    Invalid,
}

impl Framing {
    pub fn new(log_salt: u64, segment: u64) -> Self {
        Self(mix(mix(log_salt) ^ segment))
    }

    /// Appends a stamp to `buffer`, which will be written at `base`.
    pub fn push_stamp(self, buffer: &mut Vec<u8>, base: u32) {
        let mask = self.mask(base as usize + buffer.len(), u32::from_le_bytes(STAMP));
        buffer.extend(mask.to_le_bytes());
        buffer.extend(STAMP);
    }

    /// Appends a frame, with the payload that `encode` appends, to `buffer`, which will be written at `base`.
    pub fn push_record(self, buffer: &mut Vec<u8>, base: u32, encode: impl FnOnce(&mut Vec<u8>)) {
        let start = buffer.len();
        buffer.extend([0; HEADER_BYTES]);
        encode(buffer);
        let (header, payload) = buffer[start..].split_at_mut(HEADER_BYTES);
        let length = payload.len() as u32;
        assert!(
            (1..=MAX_PAYLOAD_BYTES).contains(&length),
            "a record of {length} bytes could not be read back"
        );
        let check = crc32fast::hash(payload) ^ self.mask(base as usize + start, length);
        header[..4].copy_from_slice(&check.to_le_bytes());
        header[4..].copy_from_slice(&length.to_le_bytes());
    }

    /// Reads the header at the start of `bytes`, which lie at `offset`.
    pub fn header(self, bytes: &[u8], offset: usize) -> Header {
        let Some(&[c0, c1, c2, c3, l0, l1, l2, l3]) = bytes.first_chunk() else {
            return Header::Invalid;
        };
        let length = u32::from_le_bytes([l0, l1, l2, l3]);
        let crc = u32::from_le_bytes([c0, c1, c2, c3]) ^ self.mask(offset, length);
        match length {
            1..=MAX_PAYLOAD_BYTES => Header::Record {
                length: length as usize,
                crc,
            },
            _ if [l0, l1, l2, l3] == STAMP && crc == 0 => Header::Stamp,
            _ => Header::Invalid,
        }
    }

    /// The payload of the record frame at the start of `bytes`, if it is whole and intact.
    pub fn payload(self, bytes: &[u8], offset: usize) -> Option<&[u8]> {
        let Header::Record { length, crc } = self.header(bytes, offset) else {
            return None;
        };
        bytes
            .get(HEADER_BYTES..HEADER_BYTES + length)
            .filter(|payload| crc32fast::hash(payload) == crc)
    }

    fn mask(self, offset: usize, length: u32) -> u32 {
        mix(self.0 ^ ((offset as u64) << 32 | u64::from(length))) as u32
    }
}

/// Where a record lies in a buffer, and what its CRC-32 must be.
pub(super) struct Payload {
    pub place: Range<usize>,
    pub crc: u32,
}

/// Checks records that have nothing but headers and stamps between them, which it overwrites.
///
/// CRC-32 is three times as fast on one long input as on each KiB of it. So each gap is filled with bytes that take
/// the CRC's register from where its record must leave it, through zero, to where the next record must start. A wrong
/// record leaves a remainder that no later right one can clear, so it is found exactly as surely as by itself. Several
/// wrong ones cancel once in 2^32, as rarely as one goes unseen.
pub(super) fn first_damaged<'a>(buffer: &mut [u8], records: &'a [Payload]) -> Option<&'a Payload> {
    /// Takes a register of zero to all ones, as it is at the start.
    const RESTART: [u8; 4] = [0x62, 0xf5, 0x26, 0x92];
    let (first, last) = records.first().zip(records.last())?;
    for (before, after) in records.iter().zip(&records[1..]) {
        let end = before.place.end;
        let start = after.place.start;
        if start - end > HEADER_BYTES {
            buffer[end..start].fill(0);
        }
        buffer[end..end + 4].copy_from_slice(&(!before.crc).to_le_bytes());
        buffer[start - 4..start].copy_from_slice(&RESTART);
    }
    if crc32fast::hash(&buffer[first.place.start..last.place.end]) == last.crc {
        return None;
    }
    records
        .iter()
        .find(|record| crc32fast::hash(&buffer[record.place.clone()]) != record.crc)
        .or(Some(first))
}

/// The SplitMix64 finaliser: every input bit reaches every output bit.
fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_validates_only_unchanged_and_in_its_own_place() {
        let framing = Framing::new(7, 3);
        let mut frame = Vec::new();
        framing.push_record(&mut frame, 100, |buffer| buffer.extend(b"payload"));
        assert_eq!(framing.payload(&frame, 100), Some(&b"payload"[..]));

        assert_eq!(framing.payload(&frame, 108), None);
        assert_eq!(Framing::new(7, 4).payload(&frame, 100), None);
        assert_eq!(Framing::new(8, 3).payload(&frame, 100), None);
        assert_eq!(framing.header(&[0; 64], 100), Header::Invalid);
        for bit in 0..frame.len() * 8 {
            let mut flipped = [&frame[..], &[0; 300]].concat();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(framing.payload(&flipped, 100), None, "bit {bit}");
        }
    }

    #[test]
    fn checking_records_together_names_the_one_with_a_flipped_bit() {
        let mut intact = Vec::new();
        let mut records = Vec::new();
        for (stamps, length) in [(1, 1), (0, 70), (2, 3), (0, 9)] {
            intact.resize(intact.len() + (1 + stamps) * HEADER_BYTES, 0xaa);
            let place = intact.len()..intact.len() + length;
            intact.extend(place.clone().map(|at| at as u8));
            records.push(Payload {
                crc: crc32fast::hash(&intact[place.clone()]),
                place,
            });
        }
        assert!(first_damaged(&mut intact.clone(), &records).is_none());
        for Payload { place, .. } in &records {
            for bit in place.start * 8..place.end * 8 {
                let mut flipped = intact.clone();
                flipped[bit / 8] ^= 1 << (bit % 8);
                assert_eq!(
                    first_damaged(&mut flipped, &records).map(|found| &found.place),
                    Some(place)
                );
            }
        }
    }
}
