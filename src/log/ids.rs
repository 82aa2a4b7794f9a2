//! A put's MsgId and CorrelId, where they lie in its record.
//!
//! A recovery needs them only for a message that a get could select by them, so it reads and decrypts no others.

use super::{
    cipher::{Cipher, SEAL_BYTES},
    take::take,
};
use crate::model::{id::Id, message::Ids};

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedIds<'a> {
    bytes: &'a [u8],
    has_message_id: bool,
    has_correl_id: bool,
    is_sealed: bool,
}

impl<'a> LoggedIds<'a> {
    /// Takes the ids that a put has off the front of `bytes`.
    #[inline]
    pub(super) fn take(
        bytes: &mut &'a [u8],
        has_message_id: bool,
        has_correl_id: bool,
        is_encrypted: bool,
    ) -> Option<Self> {
        let count = usize::from(has_message_id) + usize::from(has_correl_id);
        let is_sealed = is_encrypted && count > 0;
        let seal_bytes = if is_sealed { SEAL_BYTES } else { 0 };
        Some(Self {
            bytes: bytes.split_off(..count * size_of::<Id>() + seal_bytes)?,
            has_message_id,
            has_correl_id,
            is_sealed,
        })
    }

    pub fn has_message_id(&self) -> bool {
        self.has_message_id
    }

    pub fn has_correl_id(&self) -> bool {
        self.has_correl_id
    }

    /// `None` if `cipher` cannot open them.
    pub(super) fn read(&self, cipher: Option<&Cipher>) -> Option<Ids> {
        if !self.is_sealed {
            return self.decode(self.bytes);
        }
        let mut buffer = [0; 2 * size_of::<Id>() + SEAL_BYTES];
        let sealed = &mut buffer[..self.bytes.len()];
        sealed.copy_from_slice(self.bytes);
        let length = cipher?.open(sealed, 0)?;
        self.decode(&sealed[..length])
    }

    fn decode(&self, mut bytes: &[u8]) -> Option<Ids> {
        let mut ids = Ids::default();
        if self.has_message_id {
            ids.message = Id(take(&mut bytes)?);
        }
        if self.has_correl_id {
            ids.correl = Id(take(&mut bytes)?);
        }
        Some(ids)
    }
}
