//! The parts of a group that can fail.

use std::{fmt, str::FromStr};

use super::name::{FacilityName, MemberName, NameError, StructureName};

/// Something to fail or restart. Its text form is the one in scenario files, such as `member:MQ02`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// `structures`: every application structure at once.
    Structures,
    /// `structure:NAME`.
    Structure(StructureName),
    /// `member:NAME`: a queue manager.
    Member(MemberName),
    /// `admin`: the admin structure.
    Admin,
    /// `link:MEMBER`: a member's links to every facility; or `link:MEMBER:FACILITY`, to one.
    Link(MemberName, Option<FacilityName>),
    /// `smds:STRUCTURE:MEMBER`: one member's shared message data set for a structure.
    DataSet(StructureName, MemberName),
    /// `facility:NAME`: a coupling facility and all that is in it.
    Facility(FacilityName),
    /// `power`: every member and facility at once, with whatever the disk had not made durable.
    Power,
}

/// Text that names no [`Target`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// It has none of the known forms.
    #[error(
        "{0:?} is not a target: use structures, structure:NAME, member:NAME, admin, link:MEMBER, \
         link:MEMBER:FACILITY, smds:STRUCTURE:MEMBER, facility:NAME or power"
    )]
    Form(String),
    /// A name in it is not valid.
    #[error(transparent)]
    Name(#[from] NameError),
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        Ok(
            match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
                ["structures"] => Self::Structures,
                ["structure", name] => Self::Structure(name.parse()?),
                ["member", name] => Self::Member(name.parse()?),
                ["admin"] => Self::Admin,
                ["link", member] => Self::Link(member.parse()?, None),
                ["link", member, facility] => Self::Link(member.parse()?, Some(facility.parse()?)),
                ["smds", structure, member] => Self::DataSet(structure.parse()?, member.parse()?),
                ["facility", name] => Self::Facility(name.parse()?),
                ["power"] => Self::Power,
                _ => return Err(TargetError::Form(text.to_owned())),
            },
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Structures => write!(f, "structures"),
            Self::Structure(name) => write!(f, "structure:{name}"),
            Self::Member(name) => write!(f, "member:{name}"),
            Self::Admin => write!(f, "admin"),
            Self::Link(member, None) => write!(f, "link:{member}"),
            Self::Link(member, Some(facility)) => write!(f, "link:{member}:{facility}"),
            Self::DataSet(structure, member) => write!(f, "smds:{structure}:{member}"),
            Self::Facility(name) => write!(f, "facility:{name}"),
            Self::Power => write!(f, "power"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_back() {
        let forms = "structures structure:APP1 member:MQ01 admin link:MQ01 link:MQ01:CF2 smds:APP1:MQ02 facility:CF1 power";
        for form in forms.split(' ') {
            assert_eq!(form.parse::<Target>().unwrap().to_string(), form);
        }
        assert!(matches!(
            "member".parse::<Target>(),
            Err(TargetError::Form(_))
        ));
        assert!(matches!(
            "member:mq01".parse::<Target>(),
            Err(TargetError::Name(_))
        ));
    }
}
