//! The key of a group's encrypted structures.

use std::{fmt, io};

/// 256 bits that encrypt the bodies and properties of messages on structures with `encrypt`.
#[derive(Clone)]
pub struct Key(pub(crate) [u8; 32]);

impl Key {
    /// A new key from the system's source of randomness. Unless it is kept, what it encrypts is lost.
    ///
    /// # Errors
    /// If the system has no such source.
    pub fn throwaway() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)
            .map(|()| Self(bytes))
            .map_err(|error| io::Error::other(error.to_string()))
    }
}

impl From<[u8; 32]> for Key {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}
