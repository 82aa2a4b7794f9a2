//! Encryption at rest, by XChaCha20-Poly1305.

use std::{
    io,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305};

use crate::model::key::Key;

const NONCE_BYTES: usize = 24;
const TAG_BYTES: usize = 16;
pub(crate) const SEAL_BYTES: usize = NONCE_BYTES + TAG_BYTES;

/// A nonce is 128 bits that are drawn anew for each opening, then a count. So none repeats, even between copies of
/// one directory.
pub(crate) struct Cipher {
    aead: XChaCha20Poly1305,
    stem: [u8; 16],
    sealed: AtomicU64,
}

impl Cipher {
    pub fn new(key: &Key, random_stem: [u8; 16]) -> Self {
        Self {
            aead: XChaCha20Poly1305::new(&key.0.into()),
            stem: random_stem,
            sealed: AtomicU64::new(0),
        }
    }

    pub fn with_random_stem(key: &Key) -> io::Result<Self> {
        let mut stem = [0; 16];
        getrandom::fill(&mut stem)
            .map_err(|error| io::Error::other(format!("there is no randomness: {error}")))?;
        Ok(Self::new(key, stem))
    }

    /// Encrypts `bytes` from `secret` on, and appends the nonce and a tag that covers them from `start` on.
    pub(super) fn seal(&self, bytes: &mut Vec<u8>, start: usize, secret: usize) {
        let mut nonce = [0; NONCE_BYTES];
        nonce[..16].copy_from_slice(&self.stem);
        nonce[16..].copy_from_slice(&self.sealed.fetch_add(1, Relaxed).to_le_bytes());
        let (clear, secret) = bytes[start..].split_at_mut(secret - start);
        let tag = self
            .aead
            .encrypt_inout_detached(&nonce.into(), clear, secret.into());
        bytes.extend(nonce);
        bytes.extend_from_slice(&tag.expect("a record is far shorter than the cipher's limit"));
    }

    /// Undoes [`seal`](Self::seal) in place, and says how long the bytes were before it.
    pub(super) fn open(&self, bytes: &mut [u8], secret: usize) -> Option<usize> {
        let (rest, &mut tag) = bytes.split_last_chunk_mut::<TAG_BYTES>()?;
        let (whole, &mut nonce) = rest.split_last_chunk_mut::<NONCE_BYTES>()?;
        let (clear, secret) = whole.split_at_mut_checked(secret)?;
        self.aead
            .decrypt_inout_detached(&nonce.into(), clear, secret.into(), &tag.into())
            .ok()?;
        Some(whole.len())
    }

    /// Text that only this key [`accepts`](Self::accepts), and that says nothing about it: an empty
    /// message, sealed, in hex. The catalogue keeps it as `key_proof`.
    pub(super) fn proof(&self) -> String {
        let mut bytes = Vec::new();
        self.seal(&mut bytes, 0, 0);
        hex::encode(bytes)
    }

    pub(super) fn accepts(&self, proof: &str) -> bool {
        hex::decode(proof).is_ok_and(|mut bytes| self.open(&mut bytes, 0).is_some())
    }
}
