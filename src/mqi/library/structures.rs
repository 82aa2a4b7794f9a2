//! The caller's structures: checking one, copying it in, and writing back no byte beyond its version.

use std::ops::{Deref, DerefMut};

use super::{
    charset::{Charset, UTF_8},
    constants::*,
    layouts::*,
    memory::Pointer,
    outcome::{Outcome, require},
};

pub trait Versioned: Form + Default {
    const ID: [u8; 4];
    /// Of each version, from the first.
    const LENGTHS: &[i32];
    /// The reason code for anything wrong with one.
    const ERROR: i32;
}

macro_rules! versioned {
    ($($type:ty: $id:ident, $error:ident, [$($length:ident),*];)*) => {$(
        impl Versioned for $type {
            const ID: [u8; 4] = $id;
            const LENGTHS: &[i32] = &[$($length),*];
            const ERROR: i32 = $error;
        }
    )*};
}

versioned! {
    Md: MQMD_STRUC_ID, MQRC_MD_ERROR, [MQMD_LENGTH_1, MQMD_LENGTH_2];
    Od: MQOD_STRUC_ID, MQRC_OD_ERROR, [MQOD_LENGTH_1, MQOD_LENGTH_2, MQOD_LENGTH_3, MQOD_LENGTH_4];
    Pmo: MQPMO_STRUC_ID, MQRC_PMO_ERROR, [MQPMO_LENGTH_1, MQPMO_LENGTH_2, MQPMO_LENGTH_3];
    Gmo: MQGMO_STRUC_ID, MQRC_GMO_ERROR, [MQGMO_LENGTH_1, MQGMO_LENGTH_2, MQGMO_LENGTH_3, MQGMO_LENGTH_4];
    Cno: MQCNO_STRUC_ID, MQRC_CNO_ERROR, [MQCNO_LENGTH_1, MQCNO_LENGTH_2, MQCNO_LENGTH_3, MQCNO_LENGTH_4,
        MQCNO_LENGTH_5, MQCNO_LENGTH_6, MQCNO_LENGTH_7, MQCNO_LENGTH_8];
    Csp: MQCSP_STRUC_ID, MQRC_CSP_ERROR, [MQCSP_LENGTH_1, MQCSP_LENGTH_2, MQCSP_LENGTH_3];
    Cbd: MQCBD_STRUC_ID, MQRC_CBD_ERROR, [MQCBD_LENGTH_1];
    Ctlo: MQCTLO_STRUC_ID, MQRC_CTLO_ERROR, [MQCTLO_LENGTH_1];
    Sts: MQSTS_STRUC_ID, MQRC_STS_ERROR, [MQSTS_LENGTH_1, MQSTS_LENGTH_2];
    Cmho: MQCMHO_STRUC_ID, MQRC_CMHO_ERROR, [MQCMHO_LENGTH_1];
    Dmho: MQDMHO_STRUC_ID, MQRC_DMHO_ERROR, [MQDMHO_LENGTH_1];
    Smpo: MQSMPO_STRUC_ID, MQRC_SMPO_ERROR, [MQSMPO_LENGTH_1];
    Impo: MQIMPO_STRUC_ID, MQRC_IMPO_ERROR, [MQIMPO_LENGTH_1];
    Dmpo: MQDMPO_STRUC_ID, MQRC_DMPO_ERROR, [MQDMPO_LENGTH_1];
    Pd: MQPD_STRUC_ID, MQRC_PD_ERROR, [MQPD_LENGTH_1];
    Bmho: MQBMHO_STRUC_ID, MQRC_BMHO_ERROR, [MQBMHO_LENGTH_1];
    Mhbo: MQMHBO_STRUC_ID, MQRC_MHBO_ERROR, [MQMHBO_LENGTH_1];
}

/// A copy of a caller's structure. The fields that its version lacks have their defaults.
pub struct Copied<T> {
    place: Pointer,
    length: usize,
    value: T,
}

impl<T: Versioned> Copied<T> {
    pub fn from(place: Pointer) -> Outcome<Self> {
        let start = place.bytes(8, T::ERROR)?;
        // IBM's Go binding sends this in its MQSTS.
        let is_from_go = T::ID == MQSTS_STRUC_ID && start[..4] == *b"STS ";
        require(start[..4] == T::ID || is_from_go, T::ERROR)?;
        let version = i32::read(&start[4..], false);
        #[cfg(cobol)]
        if version != 0 && version.trailing_zeros() >= 24 {
            use std::io::Write;
            let hint = "plexq: this program's numbers are big-endian; compile it with -fbinary-byteorder=native";
            let _ = writeln!(std::io::stderr(), "{hint}");
        }
        let length = length_of::<T>(version).ok_or(T::ERROR)?;
        let value = T::read(place.bytes(length, T::ERROR)?, false);
        Ok(Self {
            place,
            length,
            value,
        })
    }

    pub fn write_back(&self) -> Outcome {
        self.value
            .store(self.place.bytes_mut(self.length, T::ERROR)?, false);
        Ok(())
    }
}

impl<T> Deref for Copied<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Copied<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

fn length_of<T: Versioned>(version: i32) -> Option<usize> {
    let place = usize::try_from(version).ok()?.checked_sub(1)?;
    T::LENGTHS.get(place).map(|&length| length as usize)
}

/// Takes a descriptor from the server, and keeps the caller's version.
pub fn replace_descriptor(own: &mut Md, mut new: Md) {
    new.version = own.version;
    *own = new;
}

/// An MQCHARV that stands alone.
pub fn read_text(place: Pointer, error: i32) -> Outcome<String> {
    let string: Charv = place.read(error)?;
    let characters = place.within(string.vs_ptr, string.vs_offset);
    let bytes = match string.vs_length {
        MQVS_NULL_TERMINATED => characters.terminated(error)?,
        length => characters.bytes(usize::try_from(length).map_err(|_| error)?, error)?,
    };
    let charset = charset_of(string.vsccsid, MQENC_NATIVE).ok_or(MQRC_SOURCE_CCSID_ERROR)?;
    Ok(charset.decode(bytes).ok_or(error)?)
}

/// An application's own character set is taken to be UTF-8.
pub fn charset_of(ccsid: i32, encoding: i32) -> Option<Charset> {
    match ccsid {
        MQCCSI_APPL | MQCCSI_Q_MGR => Charset::of(UTF_8, encoding),
        stated => Charset::of(stated, encoding),
    }
}

pub fn length(stated: i32, error: i32) -> Outcome<usize> {
    usize::try_from(stated).map_err(|_| error.into())
}
