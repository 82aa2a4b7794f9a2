//! The names of a directory's files.

use crate::model::name::MemberName;

pub(super) const CATALOGUE: &str = "catalogue";

pub(super) fn manifest(member: &str) -> String {
    format!("{member}.manifest")
}

pub(super) fn segment(member: &str, number: u64) -> String {
    format!("{member}-{number:08}.log")
}

pub(super) fn forced_mark(member: &str) -> String {
    format!("{member}.forced")
}

pub(super) fn spare(member: &str) -> String {
    format!("{member}.spare")
}

/// The member and the number, if the file is named as a segment is.
pub(super) fn as_segment(name: &str) -> Option<(MemberName, u64)> {
    let (member, digits) = name.strip_suffix(".log")?.split_once('-')?;
    let number = digits.parse().ok()?;
    (segment(member, number) == name).then_some((member.parse().ok()?, number))
}

/// The member, if the file is named as either copy of a manifest is.
pub(super) fn as_manifest(name: &str) -> Option<MemberName> {
    name.strip_suffix(".copy")
        .unwrap_or(name)
        .strip_suffix(".manifest")?
        .parse()
        .ok()
}

/// Whether plexq gives files such a name.
pub(super) fn is_own(name: &str) -> bool {
    let name = name
        .strip_suffix(".new")
        .or(name.strip_suffix(".abandoned"))
        .unwrap_or(name);
    let other = name.strip_suffix(".forced").or(name.strip_suffix(".spare"));
    name.strip_suffix(".copy").unwrap_or(name) == CATALOGUE
        || as_manifest(name).is_some()
        || as_segment(name).is_some()
        || other.is_some_and(|member| member.parse::<MemberName>().is_ok())
}
