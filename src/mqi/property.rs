//! A message property as the MQI has it: a name, one of MQ's types, and that type's bytes.

use super::constants::{
    MQTYPE_BOOLEAN, MQTYPE_BYTE_STRING, MQTYPE_FLOAT32, MQTYPE_FLOAT64, MQTYPE_INT8, MQTYPE_INT16,
    MQTYPE_INT32, MQTYPE_INT64, MQTYPE_NULL, MQTYPE_STRING,
};

/// Each type with its name in an RFH2 header, and its length if that is fixed.
pub const TYPES: [(i32, &str, Option<usize>); 10] = [
    (MQTYPE_STRING, "string", None),
    (MQTYPE_BYTE_STRING, "bin.hex", None),
    (MQTYPE_BOOLEAN, "boolean", Some(4)),
    (MQTYPE_INT8, "i1", Some(1)),
    (MQTYPE_INT16, "i2", Some(2)),
    (MQTYPE_INT32, "i4", Some(4)),
    (MQTYPE_INT64, "i8", Some(8)),
    (MQTYPE_FLOAT32, "r4", Some(4)),
    (MQTYPE_FLOAT64, "r8", Some(8)),
    (MQTYPE_NULL, "", Some(0)),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedProperty {
    /// Without `usr.`, which a name with no dot implies.
    pub name: String,
    pub kind: i32,
    /// Text is in UTF-8, and numbers are in this machine's order.
    pub value: Vec<u8>,
}

impl TypedProperty {
    /// `None` if the text is no value of that type.
    pub fn parse(name: &str, kind: i32, text: &str) -> Option<Self> {
        let number = text.trim();
        let value = match kind {
            MQTYPE_STRING => text.as_bytes().to_vec(),
            MQTYPE_NULL => Vec::new(),
            MQTYPE_BOOLEAN => match &*number.to_ascii_lowercase() {
                "1" | "true" => 1_i32.to_ne_bytes().to_vec(),
                "0" | "false" => 0_i32.to_ne_bytes().to_vec(),
                _ => return None,
            },
            MQTYPE_BYTE_STRING => {
                let byte = |start| u8::from_str_radix(number.get(start..start + 2)?, 16).ok();
                (0..number.len())
                    .step_by(2)
                    .map(byte)
                    .collect::<Option<_>>()?
            }
            MQTYPE_INT8 => number.parse::<i8>().ok()?.to_ne_bytes().to_vec(),
            MQTYPE_INT16 => number.parse::<i16>().ok()?.to_ne_bytes().to_vec(),
            MQTYPE_INT32 => number.parse::<i32>().ok()?.to_ne_bytes().to_vec(),
            MQTYPE_INT64 => number.parse::<i64>().ok()?.to_ne_bytes().to_vec(),
            MQTYPE_FLOAT32 => number.parse::<f32>().ok()?.to_ne_bytes().to_vec(),
            MQTYPE_FLOAT64 => number.parse::<f64>().ok()?.to_ne_bytes().to_vec(),
            _ => return None,
        };
        let name = name.to_owned();
        Some(Self { name, kind, value })
    }

    /// As [`parse`](Self::parse) reads it. `None` if the bytes do not suit the type.
    pub fn text(&self) -> Option<String> {
        let bytes = &self.value[..];
        Some(match self.kind {
            MQTYPE_STRING => String::from_utf8(bytes.to_vec()).ok()?,
            MQTYPE_NULL => String::new(),
            MQTYPE_BOOLEAN => u8::from(i32::from_ne_bytes(bytes.try_into().ok()?) != 0).to_string(),
            MQTYPE_BYTE_STRING => bytes.iter().map(|byte| format!("{byte:02X}")).collect(),
            MQTYPE_INT8 => i8::from_ne_bytes(bytes.try_into().ok()?).to_string(),
            MQTYPE_INT16 => i16::from_ne_bytes(bytes.try_into().ok()?).to_string(),
            MQTYPE_INT32 => i32::from_ne_bytes(bytes.try_into().ok()?).to_string(),
            MQTYPE_INT64 => i64::from_ne_bytes(bytes.try_into().ok()?).to_string(),
            MQTYPE_FLOAT32 => f32::from_ne_bytes(bytes.try_into().ok()?).to_string(),
            MQTYPE_FLOAT64 => f64::from_ne_bytes(bytes.try_into().ok()?).to_string(),
            _ => return None,
        })
    }
}
