//! PCF, the format of commands and their replies: a header, and then parameters that each say their type.

use super::{
    charset::{Charset, is_swapped},
    constants::*,
    layouts::{Cfh, Form},
    rfh2::Content,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pcf {
    /// Its count of parameters leaves out those inside groups.
    pub header: Cfh,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub id: i32,
    /// Set for a filter.
    pub operator: Option<i32>,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Integer(i32),
    Integers(Vec<i32>),
    Long(i64),
    Longs(Vec<i64>),
    Text(String),
    Texts(Vec<String>),
    Bytes(Vec<u8>),
    /// This many of the parameters that follow belong to it.
    Group(i32),
}

struct Reader<'a> {
    bytes: &'a [u8],
    swapped: bool,
    content: Content,
}

impl Parameter {
    pub fn new(id: i32, value: Value) -> Self {
        Self {
            id,
            operator: None,
            value,
        }
    }
}

impl Pcf {
    /// The error is the reason code that a command server would give.
    pub fn read(bytes: &[u8], content: Content) -> Result<Self, i32> {
        let swapped = is_swapped(content.encoding).ok_or(MQRCCF_ENCODING_ERROR)?;
        let (header, mut rest) = bytes
            .split_at_checked(Cfh::SIZE)
            .ok_or(MQRCCF_MSG_LENGTH_ERROR)?;
        let header = Cfh::read(header, swapped);
        if header.struc_length != MQCFH_STRUC_LENGTH {
            return Err(MQRCCF_CFH_LENGTH_ERROR);
        }
        let mut parameters = Vec::new();
        let mut left = i64::from(header.parameter_count);
        while left > 0 {
            let length = rest.get(4..8).map(|length| i32::read(length, swapped));
            let length = length.and_then(|length| usize::try_from(length).ok());
            let bytes = length.and_then(|length| rest.split_off(..length));
            let mut reader = Reader {
                bytes: bytes.ok_or(MQRCCF_MSG_LENGTH_ERROR)?,
                swapped,
                content,
            };
            let parameter = reader.parameter().ok_or(MQRCCF_STRUCTURE_TYPE_ERROR)?;
            left -= 1;
            if let Value::Group(members) = parameter.value {
                left += i64::from(members.max(0));
            }
            parameters.push(parameter);
        }
        if left < 0 || !rest.is_empty() {
            return Err(MQRCCF_CFH_PARM_COUNT_ERROR);
        }
        Ok(Self { header, parameters })
    }

    pub fn write(&self, content: Content) -> Vec<u8> {
        let swapped = is_swapped(content.encoding).unwrap_or(false);
        let mut out = Vec::new();
        self.header.append_to(&mut out, swapped);
        for parameter in &self.parameters {
            let (kind, mut numbers, mut tail) = laid_out(parameter, content, swapped);
            numbers.splice(
                0..0,
                [kind, 0, parameter.id]
                    .into_iter()
                    .chain(parameter.operator),
            );
            tail.resize(tail.len().next_multiple_of(4), 0);
            numbers[1] = (4 * numbers.len() + tail.len()) as i32;
            for number in numbers {
                number.append_to(&mut out, swapped);
            }
            out.append(&mut tail);
        }
        out
    }
}

/// Its type, the integers after its id and its operator, and the bytes after those.
fn laid_out(parameter: &Parameter, content: Content, swapped: bool) -> (i32, Vec<i32>, Vec<u8>) {
    let either = |plain, filter| {
        if parameter.operator.is_some() {
            filter
        } else {
            plain
        }
    };
    let charset = content.charset();
    let mut tail = Vec::new();
    let (kind, numbers) = match &parameter.value {
        Value::Integer(value) => (either(MQCFT_INTEGER, MQCFT_INTEGER_FILTER), vec![*value]),
        Value::Integers(values) => (
            MQCFT_INTEGER_LIST,
            [&[values.len() as i32][..], values].concat(),
        ),
        Value::Group(members) => (MQCFT_GROUP, vec![*members]),
        Value::Long(value) => {
            value.append_to(&mut tail, swapped);
            (MQCFT_INTEGER64, vec![0])
        }
        Value::Longs(values) => {
            for value in values {
                value.append_to(&mut tail, swapped);
            }
            (MQCFT_INTEGER64_LIST, vec![values.len() as i32])
        }
        Value::Bytes(bytes) => {
            tail.clone_from(bytes);
            (
                either(MQCFT_BYTE_STRING, MQCFT_BYTE_STRING_FILTER),
                vec![tail.len() as i32],
            )
        }
        Value::Text(text) => {
            tail = charset.encode(text);
            (
                either(MQCFT_STRING, MQCFT_STRING_FILTER),
                vec![content.ccsid, tail.len() as i32],
            )
        }
        Value::Texts(texts) => {
            let encoded: Vec<_> = texts.iter().map(|text| charset.encode(text)).collect();
            let width = encoded.iter().map(Vec::len).max().unwrap_or(0);
            let blank = charset.encode(" ");
            for text in encoded {
                tail.extend(text.iter().chain(blank.iter().cycle()).take(width));
            }
            (
                MQCFT_STRING_LIST,
                vec![content.ccsid, texts.len() as i32, width as i32],
            )
        }
    };
    (kind, numbers, tail)
}

impl<'a> Reader<'a> {
    fn parameter(&mut self) -> Option<Parameter> {
        let kind = self.number()?;
        let _length: i32 = self.number()?;
        let id = self.number()?;
        let operator = match kind {
            MQCFT_INTEGER_FILTER | MQCFT_STRING_FILTER | MQCFT_BYTE_STRING_FILTER => {
                Some(self.number()?)
            }
            _ => None,
        };
        let value = match kind {
            MQCFT_INTEGER | MQCFT_INTEGER_FILTER => Value::Integer(self.number()?),
            MQCFT_GROUP => Value::Group(self.number()?),
            MQCFT_INTEGER_LIST => Value::Integers(self.list()?),
            MQCFT_INTEGER64_LIST => Value::Longs(self.list()?),
            MQCFT_INTEGER64 => {
                let _reserved: i32 = self.number()?;
                Value::Long(self.number()?)
            }
            MQCFT_BYTE_STRING | MQCFT_BYTE_STRING_FILTER => Value::Bytes(self.counted()?.to_vec()),
            MQCFT_STRING | MQCFT_STRING_FILTER => {
                let charset = self.charset()?;
                Value::Text(charset.decode(self.counted()?)?)
            }
            MQCFT_STRING_LIST => Value::Texts(self.texts()?),
            _ => return None,
        };
        Some(Parameter {
            id,
            operator,
            value,
        })
    }

    fn number<N: Form + Default>(&mut self) -> Option<N> {
        Some(N::read(self.bytes.split_off(..N::SIZE)?, self.swapped))
    }

    fn count(&mut self) -> Option<usize> {
        usize::try_from(self.number::<i32>()?).ok()
    }

    fn list<N: Form + Default>(&mut self) -> Option<Vec<N>> {
        (0..self.count()?).map(|_| self.number()).collect()
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        let count = self.count()?;
        self.bytes.split_off(..count)
    }

    fn charset(&mut self) -> Option<Charset> {
        match self.number()? {
            MQCCSI_DEFAULT => Some(self.content.charset()),
            ccsid => Charset::of(ccsid, self.content.encoding),
        }
    }

    fn texts(&mut self) -> Option<Vec<String>> {
        let charset = self.charset()?;
        let count = self.count()?;
        let width = self.count()?;
        // Empty strings take no bytes, so only this bounds their number.
        if width == 0 && count > MQNC_MAX_NAMELIST_NAME_COUNT as usize {
            return None;
        }
        (0..count)
            .map(|_| charset.decode(self.bytes.split_off(..width)?))
            .collect()
    }
}
