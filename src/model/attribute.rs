//! The machinery that lets each attribute be declared once, with its name, type, range and default.
//!
//! Scenario files, MQSC, DISPLAY, the catalogue and the library's own checks all go through that declaration.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    name::{FacilityName, MemberName, QueueName, StructureName},
    units::{parse_duration, parse_size},
};

/// An attribute's value, whatever syntax it came in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Value {
    Unset,
    Switch(bool),
    Number(u64),
    Text(String),
    List(Vec<String>),
    Table(BTreeMap<String, Value>),
}

/// What an attribute accepts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    /// True or false, or MQSC's words for them.
    Switch {
        on: &'static str,
        off: &'static str,
    },
    Number {
        least: u64,
        most: u64,
    },
    /// A number, or MQSC's word for there being none.
    NumberOr {
        least: u64,
        most: u64,
        unset: &'static str,
    },
    /// Bytes, written with a unit. A bare number would be bytes to some readers and KiB to others.
    Size {
        least: u64,
        most: u64,
    },
    Text {
        longest: usize,
    },
    /// The field's own type decides: a keyword, a name, a list of names, a duration or a table.
    Word,
}

impl Kind {
    pub const YES_NO: Self = Self::Switch {
        on: "YES",
        off: "NO",
    };
    pub const ENABLED: Self = Self::Switch {
        on: "ENABLED",
        off: "DISABLED",
    };
    pub const PERCENT: Self = Self::Number {
        least: 0,
        most: 100,
    };

    /// Turns what a person wrote into the value that it means. The error is a remedy.
    fn interpret(self, written: Value) -> Result<Value, String> {
        Ok(match (self, written) {
            (Self::Switch { on, .. }, Value::Text(word)) if word.eq_ignore_ascii_case(on) => {
                Value::Switch(true)
            }
            (Self::Switch { off, .. }, Value::Text(word)) if word.eq_ignore_ascii_case(off) => {
                Value::Switch(false)
            }
            (Self::NumberOr { unset, .. }, Value::Text(word))
                if word.eq_ignore_ascii_case(unset) =>
            {
                Value::Unset
            }
            (Self::Size { .. }, Value::Text(size)) => Value::Number(parse_size(&size)?),
            (Self::Size { .. }, Value::Number(number)) => {
                return Err(format!(
                    "{number} needs a unit, such as \"{number}KiB\" or \"{number}MiB\""
                ));
            }
            // Lengths that MQSC gives in bytes may carry a unit too.
            (Self::Number { .. }, Value::Text(text)) => {
                parse_size(&text).map_or(Value::Text(text), Value::Number)
            }
            (_, value) => value,
        })
    }

    /// Checks the type and the range. The error is a remedy.
    pub fn check(self, value: &Value) -> Result<(), String> {
        let within =
            |least, most| matches!(value, Value::Number(number) if (least..=most).contains(number));
        match self {
            Self::Switch { on, off } if !matches!(value, Value::Switch(_)) => {
                Err(format!("use true or false (or \"{on}\" or \"{off}\")"))
            }
            Self::Number { least, most } if !within(least, most) => {
                Err(format!("use a whole number from {least} to {most}"))
            }
            Self::NumberOr { least, most, unset }
                if *value != Value::Unset && !within(least, most) =>
            {
                Err(format!(
                    "use a whole number from {least} to {most}, or \"{unset}\""
                ))
            }
            Self::Size { least, most } if *value != Value::Unset && !within(least, most) => {
                Err(format!(
                    "use a size from {} to {}",
                    bytesize::ByteSize(least),
                    bytesize::ByteSize(most)
                ))
            }
            Self::Text { longest } if !matches!(value, Value::Text(text) if text.chars().count() <= longest) => {
                Err(format!("use text of at most {longest} characters"))
            }
            _ => Ok(()),
        }
    }
}

/// Where a site states an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Mqsc,
    /// In MQSC, at CFLEVEL 5 only.
    Level5,
    Policy,
    /// Only in plexq's own files.
    Own,
}

/// One attribute of the definition `D`.
pub(crate) struct Attribute<D> {
    /// MQSC's or CFRM's keyword, in lower case.
    pub name: &'static str,
    pub kind: Kind,
    pub home: Home,
    pub get: fn(&D) -> Value,
    pub store: fn(&mut D, Value) -> Result<(), String>,
}

impl<D> Attribute<D> {
    /// The two bare words, such as `SHARE` and `NOSHARE`, if MQSC sets it with those.
    #[inline]
    pub fn flags(&self) -> Option<[&'static str; 2]> {
        match self.kind {
            Kind::Switch { on, off } if on.eq_ignore_ascii_case(self.name) => Some([on, off]),
            _ => None,
        }
    }

    /// Sets it from what a person wrote. The error is a remedy.
    pub fn set(&self, definition: &mut D, written: Value) -> Result<(), String> {
        let value = self.kind.interpret(written)?;
        self.kind.check(&value)?;
        (self.store)(definition, value)
    }
}

/// A definition whose attributes can be reached by name.
pub(crate) trait Attributes: Sized + 'static {
    const ATTRIBUTES: &'static [Attribute<Self>];

    /// What MQSC gives when no attribute is stated.
    fn ibm_default() -> Self;

    fn attribute(name: &str) -> Option<&'static Attribute<Self>> {
        Self::ATTRIBUTES
            .iter()
            .find(|attribute| attribute.name.eq_ignore_ascii_case(name))
    }

    /// The first attribute that is out of range, with the remedy.
    fn check_ranges(&self) -> Result<(), (&'static str, String)> {
        Self::ATTRIBUTES.iter().try_for_each(|attribute| {
            attribute
                .kind
                .check(&(attribute.get)(self))
                .map_err(|remedy| (attribute.name, remedy))
        })
    }
}

/// A Rust type that an attribute can have.
pub(crate) trait Field: Sized {
    fn to_value(&self) -> Value;
    fn from_value(value: Value) -> Result<Self, String>;
}

macro_rules! plain_field {
    ($($type:ty => $variant:ident, $expected:literal;)*) => {$(
        impl Field for $type {
            fn to_value(&self) -> Value {
                Value::$variant(self.to_owned().into())
            }

            fn from_value(value: Value) -> Result<Self, String> {
                match value {
                    Value::$variant(inner) => Self::try_from(inner).map_err(|error| error.to_string()),
                    _ => Err(concat!("use ", $expected).to_owned()),
                }
            }
        }
    )*};
}

plain_field! {
    bool => Switch, "true or false";
    u8 => Number, "a whole number";
    u32 => Number, "a whole number";
    u64 => Number, "a whole number";
    String => Text, "text in quotes";
}

macro_rules! name_field {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn to_value(&self) -> Value {
                Value::Text(self.to_string())
            }

            fn from_value(value: Value) -> Result<Self, String> {
                Self::try_from(String::from_value(value)?).map_err(|error| error.to_string())
            }
        }
    )*};
}

name_field!(QueueName, StructureName, FacilityName, MemberName);

impl<T: Field> Field for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Unset, T::to_value)
    }

    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Unset => Ok(None),
            Value::Text(text) if text.trim().is_empty() => Ok(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl Field for Duration {
    fn to_value(&self) -> Value {
        Value::Text(humantime::format_duration(*self).to_string())
    }

    fn from_value(value: Value) -> Result<Self, String> {
        parse_duration(
            &String::from_value(value).map_err(|_| "use a time with a unit, such as \"30s\"")?,
        )
    }
}

impl Field for Vec<FacilityName> {
    fn to_value(&self) -> Value {
        Value::List(self.iter().map(ToString::to_string).collect())
    }

    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::List(names) => names
                .into_iter()
                .map(|name| FacilityName::from_value(Value::Text(name)))
                .collect(),
            one => Ok(vec![FacilityName::from_value(one)?]),
        }
    }
}

/// Declares an enum whose variants are MQSC or CFRM keywords. `true` and `false` may stand for some.
macro_rules! keywords {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal $(or $switch:literal)?,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $crate::model::attribute::Field for $type {
            fn to_value(&self) -> $crate::model::attribute::Value {
                $crate::model::attribute::Value::Text(match self { $(Self::$variant => $word,)* }.to_owned())
            }

            fn from_value(value: $crate::model::attribute::Value) -> Result<Self, String> {
                use $crate::model::attribute::Value;
                match value {
                    $(Value::Text(word) if word.eq_ignore_ascii_case($word) => Ok(Self::$variant),)*
                    $($(Value::Switch($switch) => Ok(Self::$variant),)?)*
                    _ => Err(format!("use one of {}", [$($word),*].join(", "))),
                }
            }
        }
    };
}

/// Declares a definition: its struct, IBM's defaults for it, and its table of attributes.
macro_rules! definition {
    ($(#[$doc:meta])* $type:ident { $($(#[$field_doc:meta])* $field:ident: $field_type:ty = $default:expr, $kind:expr $(, $home:ident)?;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(default = "crate::model::attribute::Attributes::ibm_default")]
        #[non_exhaustive]
        pub struct $type {
            $($(#[$field_doc])* pub $field: $field_type,)*
        }

        impl $crate::model::attribute::Attributes for $type {
            fn ibm_default() -> Self {
                Self { $($field: $default,)* }
            }

            const ATTRIBUTES: &'static [$crate::model::attribute::Attribute<Self>] = &[$(
                $crate::model::attribute::Attribute {
                    name: stringify!($field),
                    kind: $kind,
                    home: [$($crate::model::attribute::Home::$home,)? $crate::model::attribute::Home::Mqsc][0],
                    get: |definition| $crate::model::attribute::Field::to_value(&definition.$field),
                    store: |definition, value| {
                        definition.$field = $crate::model::attribute::Field::from_value(value)?;
                        Ok(())
                    },
                },
            )*];
        }
    };
}

pub(crate) use {definition, keywords};
