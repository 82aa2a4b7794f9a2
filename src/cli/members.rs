//! The value of `--members`, which is a count or names, as in a scenario.

use std::{collections::BTreeSet, fmt, str::FromStr};

use plexq::GroupOptions;

const MOST: usize = 32;

#[derive(Clone)]
pub enum Members {
    Count(usize),
    Named(Vec<String>),
}

impl Members {
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Named(names) => names.len(),
        }
    }

    pub fn describes(&self, members: &[String]) -> bool {
        match self {
            Self::Count(count) => *count == members.len(),
            Self::Named(names) => names == members,
        }
    }

    pub fn give_to(&self, options: GroupOptions) -> GroupOptions {
        match self {
            Self::Count(count) => options.members(*count),
            Self::Named(names) => options.members_named(names.iter().map(String::as_str)),
        }
    }
}

impl fmt::Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Named(names) => f.write_str(&names.join(",")),
        }
    }
}

impl FromStr for Members {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = |name: &str| name.parse::<plexq::MemberName>().map(|_| name.to_owned());
        let members = match text.parse() {
            Ok(count) => Self::Count(count),
            Err(_) => Self::Named(
                text.split(',')
                    .map(name)
                    .collect::<Result<_, _>>()
                    .map_err(|error| error.to_string())?,
            ),
        };
        if let Self::Named(names) = &members
            && names.iter().collect::<BTreeSet<_>>().len() < names.len()
        {
            return Err("a member is named twice".to_owned());
        }
        if (1..=MOST).contains(&members.count()) {
            Ok(members)
        } else {
            Err(format!("a group has 1 to {MOST} members"))
        }
    }
}
