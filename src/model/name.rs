//! Object names, checked against MQ's rules when they are made.

use std::{
    borrow::Borrow, collections::BTreeMap, fmt, ops::Bound, ops::Deref, str::FromStr, sync::Arc,
};

use serde::{Deserialize, Serialize};

/// No application structure can have this name.
pub(crate) const ADMIN_STRUCTURE: &str = "CSQ_ADMIN";

/// A name that MQ would not accept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} is not a {kind} name: use {rule}")]
pub struct NameError {
    name: String,
    kind: &'static str,
    rule: &'static str,
}

macro_rules! name {
    ($(#[$doc:meta])* $type:ident, $kind:literal, $longest:literal, $first:expr, $rest:expr, $rule:literal) => {
        $(#[$doc])*
        #[doc = concat!("\n\nIt takes ", $rule, ".")]
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $type(Arc<str>);

        impl FromStr for $type {
            type Err = NameError;

            fn from_str(name: &str) -> Result<Self, NameError> {
                if name.len() <= $longest && name.starts_with($first) && name.chars().all($rest) {
                    Ok(Self(name.into()))
                } else {
                    Err(NameError { name: name.to_owned(), kind: $kind, rule: $rule })
                }
            }
        }

        impl TryFrom<String> for $type {
            type Error = NameError;

            fn try_from(name: String) -> Result<Self, NameError> {
                name.parse()
            }
        }

        impl Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    };
}

name! {
    /// The name of a queue sharing group.
    GroupName, "group", 4, is_zos_letter, is_zos_character,
    "1 to 4 of A-Z, 0-9, $, # and @, not starting with a digit"
}
name! {
    /// The name of a queue manager in the group.
    MemberName, "member", 4, is_zos_letter, is_zos_character,
    "1 to 4 of A-Z, 0-9, $, # and @, not starting with a digit"
}
name! {
    /// The name of a coupling facility.
    FacilityName, "facility", 8, is_zos_letter, |c| is_zos_character(c) || c == '_',
    "1 to 8 of A-Z, 0-9, $, #, @ and _, starting with a letter"
}
name! {
    /// The name of an application structure, without the group's name that CFRM puts before it.
    StructureName, "structure", 12, |c: char| c.is_ascii_uppercase(),
    |c| c.is_ascii_uppercase() || c.is_ascii_digit(),
    "1 to 12 of A-Z and 0-9, starting with a letter"
}
name! {
    /// The name of a queue or an alias. Case matters.
    QueueName, "queue", 48, is_queue_character, is_queue_character,
    "1 to 48 of A-Z, a-z, 0-9, '.', '/', '_' and '%'"
}

impl Default for GroupName {
    fn default() -> Self {
        Self("QSG1".into())
    }
}

impl MemberName {
    /// `MQ01`, `MQ02` and so on, up to `count` or `MQ99`.
    pub(crate) fn numbered(count: usize) -> Vec<Self> {
        (1..=count.min(99))
            .map(|number| Self(format!("MQ{number:02}").into()))
            .collect()
    }
}

impl FacilityName {
    /// The two facilities of a layout that lists none.
    pub(crate) fn default_pair() -> [Self; 2] {
        [Self("CF1".into()), Self("CF2".into())]
    }
}

/// Whether `name` matches `pattern`, in which a trailing `*` stands for any ending.
pub(crate) fn matches_generic(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |stem| name.starts_with(stem))
}

/// The entries whose names match `pattern`, without looking at the others.
pub(crate) fn matching<'a, N: Borrow<str> + Ord, V>(
    table: &'a BTreeMap<N, V>,
    pattern: &'a str,
) -> impl Iterator<Item = (&'a N, &'a V)> {
    let first = pattern.strip_suffix('*').unwrap_or(pattern);
    let from_first = table.range::<str, _>((Bound::Included(first), Bound::Unbounded));
    from_first.take_while(move |&(name, _)| matches_generic(pattern, name.borrow()))
}

fn is_zos_letter(c: char) -> bool {
    c.is_ascii_uppercase() || matches!(c, '$' | '#' | '@')
}

fn is_zos_character(c: char) -> bool {
    is_zos_letter(c) || c.is_ascii_digit()
}

fn is_queue_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '/' | '_' | '%')
}

/// What a queue's name starts with, which by default names its application.
pub(crate) fn first_qualifier(queue: &str) -> &str {
    let mut qualifiers = queue.split('.');
    qualifiers
        .find(|qualifier| !qualifier.is_empty())
        .unwrap_or(queue)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_rules_of_their_kind() {
        assert!("Q$#1".parse::<GroupName>().is_ok());
        assert!("pay/in_%.1".parse::<QueueName>().is_ok());
        for bad in ["", "1MQ", "MQ001", "mq01"] {
            assert!(bad.parse::<MemberName>().is_err(), "{bad}");
        }
        for bad in ["CSQ_ADMIN", "1APP", "ABCDEFGHIJKLM"] {
            assert!(bad.parse::<StructureName>().is_err(), "{bad}");
        }
        for bad in ["", "PAY IN", "PAY-IN", &"Q".repeat(49)] {
            assert!(bad.parse::<QueueName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn only_a_trailing_star_is_generic() {
        assert!(matches_generic("PAY.*", "PAY.IN"));
        assert!(matches_generic("*", "PAY.IN"));
        assert!(!matches_generic("PAY", "PAY.IN"));
        assert!(!matches_generic("*.IN", "PAY.IN"));
    }
}
