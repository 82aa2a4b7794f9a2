//! The users file: names, roles and hashed passwords.

use std::{collections::BTreeMap, fmt, io, path::Path, str::FromStr};

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};

use crate::formats::{
    diagnostic::{Diagnostic, Diagnostics, InputError},
    file,
    tree::{Fields, MAX_FILE_BYTES, Node},
};

const MAX_USERS: usize = 10_000;
const ROLES: [(&str, Role); 3] = [
    ("admin", Role::Admin),
    ("read-only", Role::ReadOnly),
    ("messaging", Role::Messaging),
];

/// What a user may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// `admin`: everything.
    Admin,
    /// `read-only`: status, metrics and DISPLAY, but no messages.
    ReadOnly,
    /// `messaging`: put, get and browse.
    Messaging,
}

/// Text that names no [`Role`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use admin, read-only or messaging")]
#[non_exhaustive]
pub struct RoleError;

impl FromStr for Role {
    type Err = RoleError;

    fn from_str(text: &str) -> Result<Self, RoleError> {
        ROLES
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(text))
            .map(|&(_, role)| role)
            .ok_or(RoleError)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ROLES
            .iter()
            .filter(|(_, role)| role == self)
            .try_for_each(|(word, _)| f.write_str(word))
    }
}

/// Who may use a server.
#[derive(Clone)]
pub struct Users(BTreeMap<String, (Role, PasswordHash)>);

impl Users {
    /// Reads a TOML file made of [`entry`](Self::entry)s.
    ///
    /// # Errors
    /// If it cannot be read, is wrong, or has no users.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        Self::parse(
            &path.display().to_string(),
            &file::read(path, MAX_FILE_BYTES)?,
        )
    }

    /// The lines of a users file for one user, with the password hashed by Argon2id.
    ///
    /// # Errors
    /// If the name or the password could not be used to log in.
    pub fn entry(name: &str, role: Role, password: &str) -> io::Result<String> {
        if password.is_empty() {
            return Err(io::Error::other("the password is empty"));
        }
        let hash = Argon2::default()
            .hash_password(password.as_bytes())
            .map_err(|error| io::Error::other(error.to_string()))?;
        let user = toml::Table::from_iter(
            [("role", role.to_string()), ("password", hash.to_string())]
                .map(|(key, text)| (key.to_owned(), text.into())),
        );
        let entry = toml::to_string(&BTreeMap::from([("users", BTreeMap::from([(name, user)]))]))
            .map_err(io::Error::other)?;
        let entry = format!("\n{entry}");
        Self::parse("the entry", entry.as_bytes())
            .map(|_| entry)
            .map_err(io::Error::other)
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let root = Node::parse_document(name, bytes)?;
        let faults = Diagnostics::default();
        let entries = Fields::new(Some(&root), &["users"], &faults)
            .get("users", |users| users.named_entries(MAX_USERS));
        let users = entries.unwrap_or_default().iter().filter_map(|entry| {
            let fields = Fields::new(Some(entry), &["role", "password"], &faults);
            faults.attempt(|| check_entry(entry))?;
            Some((
                entry.key.clone(),
                (
                    fields.get("role", |role| role.word(&ROLES))?,
                    fields.get("password", hash)?,
                ),
            ))
        });
        let users: BTreeMap<_, _> = users.collect();
        faults.stop_if_any()?;
        if users.is_empty() {
            return Err(root
                .at
                .fault(
                    "there are no users",
                    "add one with `plexq user NAME --role admin >> FILE`",
                )
                .into());
        }
        Ok(Self(users))
    }

    pub(super) fn role_of(&self, name: &str) -> Option<Role> {
        self.0.get(name).map(|&(role, _)| role)
    }

    /// Slow by design, and as slow for a name that is not there.
    pub(super) fn verify(&self, name: &str, password: &str) -> bool {
        let (_, hash) = self
            .0
            .get(name)
            .or(self.0.values().next())
            .expect("there is at least one user");
        Argon2::default()
            .verify_password(password.as_bytes(), hash)
            .is_ok()
            && self.0.contains_key(name)
    }
}

fn check_entry(entry: &Node) -> Result<(), Diagnostic> {
    if entry.key.contains(':') {
        return Err(entry.key_at.fault(
            "a user's name cannot hold a colon",
            "HTTP's Basic scheme could not carry it",
        ));
    }
    match ["role", "password"]
        .into_iter()
        .find(|key| entry.get(key).is_none())
    {
        Some(key) => Err(entry.key_at.fault(
            format!("this user has no `{key}`"),
            "`plexq user` writes a whole entry",
        )),
        None => Ok(()),
    }
}

fn hash(password: &Node) -> Result<PasswordHash, Diagnostic> {
    let hash = PasswordHash::new(password.text()?).ok();
    let hash =
        hash.filter(|hash| hash.algorithm.as_str().starts_with("argon2") && hash.hash.is_some());
    hash.ok_or_else(|| {
        password.bad("use an Argon2 hash and not the password itself; `plexq user` makes one")
    })
}

impl fmt::Debug for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_reads_back_whatever_the_name() {
        let name = "o'b \"x\".é";
        let users = Users::parse(
            "users",
            Users::entry(name, Role::ReadOnly, "pw").unwrap().as_bytes(),
        )
        .unwrap();
        assert_eq!(users.role_of(name), Some(Role::ReadOnly));
        assert_eq!(
            [(name, "pw"), (name, "PW"), ("other", "pw")].map(|(name, pw)| users.verify(name, pw)),
            [true, false, false]
        );
        assert!(Users::entry("a:b", Role::Admin, "pw").is_err());
    }

    #[test]
    fn a_file_that_would_admit_nobody_is_refused() {
        for (text, cause) in [
            ("", "there are no users"),
            ("[users.a]\nrole = 'admin'", "has no `password`"),
            (
                "[users.a]\nrole = 'admin'\npassword = 'secret'",
                "not the password itself",
            ),
            ("[users.a]\nrole = 'amdin'\npassword = ''", "admin"),
        ] {
            let error = Users::parse("users", text.as_bytes())
                .unwrap_err()
                .to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
