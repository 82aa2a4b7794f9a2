//! Character sets by their CCSIDs: Unicode, Latin-1, ASCII and EBCDIC.

use super::constants::{MQENC_INTEGER_MASK, MQENC_INTEGER_NORMAL, MQENC_INTEGER_REVERSED};

pub const UTF_8: i32 = 1208;
const CURRENCY_SIGN: u8 = 0xa4;
const NEXT_LINE: u8 = 0x85;
/// What stands for a character that a set lacks.
const SUBSTITUTE: u8 = 0x1a;
const CODE_PAGES: &[CodePage] = include!(concat!(env!("OUT_DIR"), "/ebcdic.rs"));

pub struct CodePage {
    ccsid: i32,
    /// The same page, with the euro sign in place of the currency sign.
    euro_ccsid: i32,
    latin_1: [u8; 256],
}

#[derive(Clone, Copy)]
pub enum Charset {
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    /// Each byte up to this is the character of that number.
    Direct(u8),
    Ebcdic {
        page: &'static CodePage,
        has_euro: bool,
    },
}

/// Whether an MQ encoding has integers in the other order than this machine. `None` if it names no order.
pub fn is_swapped(encoding: i32) -> Option<bool> {
    match encoding & MQENC_INTEGER_MASK {
        MQENC_INTEGER_NORMAL => Some(cfg!(target_endian = "little")),
        MQENC_INTEGER_REVERSED => Some(cfg!(target_endian = "big")),
        _ => None,
    }
}

impl Charset {
    /// `encoding` gives the byte order of UTF-16.
    pub fn of(ccsid: i32, encoding: i32) -> Option<Self> {
        Some(match ccsid {
            UTF_8 => Self::Utf8,
            1200 | 13488 | 17584 => Self::Utf16 {
                is_big_endian: encoding & MQENC_INTEGER_MASK != MQENC_INTEGER_REVERSED,
            },
            819 => Self::Direct(0xff),
            367 => Self::Direct(0x7f),
            ..=0 => return None,
            _ => {
                let page = CODE_PAGES
                    .iter()
                    .find(|page| [page.ccsid, page.euro_ccsid].contains(&ccsid))?;
                Self::Ebcdic {
                    page,
                    has_euro: ccsid == page.euro_ccsid,
                }
            }
        })
    }

    /// `None` if the bytes are not text in this set. EBCDIC's new line becomes a line feed, as MQ's default has it.
    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        match self {
            Self::Utf8 => String::from_utf8(bytes.to_vec()).ok(),
            Self::Utf16 { is_big_endian } => {
                let (pairs, []) = bytes.as_chunks() else {
                    return None;
                };
                let unit = if is_big_endian {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                };
                char::decode_utf16(pairs.iter().copied().map(unit))
                    .collect::<Result<_, _>>()
                    .ok()
            }
            Self::Direct(last) => bytes
                .iter()
                .map(|&byte| (byte <= last).then_some(char::from(byte)))
                .collect(),
            Self::Ebcdic { page, has_euro } => {
                let character = |&byte: &u8| match page.latin_1[usize::from(byte)] {
                    CURRENCY_SIGN if has_euro => '€',
                    NEXT_LINE => '\n',
                    other => char::from(other),
                };
                Some(bytes.iter().map(character).collect())
            }
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.as_bytes().to_vec(),
            Self::Utf16 { is_big_endian } => {
                let bytes = if is_big_endian {
                    u16::to_be_bytes
                } else {
                    u16::to_le_bytes
                };
                text.encode_utf16().flat_map(bytes).collect()
            }
            Self::Direct(last) => {
                let byte = |character| u8::try_from(character).ok().filter(|&byte| byte <= last);
                text.chars()
                    .map(|character| byte(character).unwrap_or(SUBSTITUTE))
                    .collect()
            }
            Self::Ebcdic { page, has_euro } => {
                let mut from_latin_1 = [0; 256];
                for (byte, &latin_1) in page.latin_1.iter().enumerate() {
                    from_latin_1[usize::from(latin_1)] = byte as u8;
                }
                let latin_1 = |character| match character {
                    '€' if has_euro => CURRENCY_SIGN,
                    '¤' if has_euro => SUBSTITUTE,
                    other => u8::try_from(other).unwrap_or(SUBSTITUTE),
                };
                text.chars()
                    .map(|character| from_latin_1[usize::from(latin_1(character))])
                    .collect()
            }
        }
    }

    /// A field of a header, in another set and at the same length.
    pub fn recode_field<const N: usize>(self, field: &mut [u8; N], target: Self) {
        let text = self.decode(field).unwrap_or_default();
        let mut bytes = target.encode(&format!("{:N$}", text.trim_end_matches(['\0', ' '])));
        bytes.resize(N, 0);
        field.copy_from_slice(&bytes);
    }
}
