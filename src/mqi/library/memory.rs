//! The caller's memory and the caller's functions.
//!
//! Every proof here rests on the MQI's contract. An argument is null, or points to as many bytes as the call or the
//! structure's version says. So does a pointer inside such a structure. Nothing else uses them during the call. A
//! child process that a callback has forked does not return from that callback.

use std::{ffi::CStr, ptr, slice};

use super::{layouts::Form, outcome::Outcome};

/// An address that the caller has given. Only an argument or [`within`](Self::within) makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pointer(usize);

/// An argument that C passes by value, and COBOL by reference.
#[cfg(not(cobol))]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ByValue<T>(T);

#[cfg(cobol)]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ByValue<T>(Pointer, std::marker::PhantomData<T>);

impl<T: Form + Default + From<i32>> ByValue<T> {
    #[cfg(not(cobol))]
    pub fn get(self) -> T {
        self.0
    }

    /// One that is omitted has a value that no argument may have.
    #[cfg(cobol)]
    pub fn get(self) -> T {
        self.0.read(0).unwrap_or(i32::MIN.into())
    }
}

impl Pointer {
    /// What a structure at this address refers to, by a pointer or else by an offset from its own start.
    pub fn within(self, address: usize, offset: i32) -> Self {
        match (address, offset) {
            (0, 0) => Self(0),
            (0, offset) => Self(self.0.wrapping_add_signed(offset as isize)),
            (address, _) => Self(address),
        }
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The bytes must not be used once the call has returned, nor beside [`bytes_mut`](Self::bytes_mut) of the same.
    pub fn bytes<'a>(self, length: usize, if_null: i32) -> Outcome<&'a [u8]> {
        if length == 0 {
            return Ok(&[]);
        }
        if self.is_null() {
            return Err(if_null.into());
        }
        // SAFETY: it is not null, so by the contract it has `length` bytes, which need no alignment.
        Ok(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.0), length) })
    }

    /// As for [`bytes`](Self::bytes). Each use here ends before the next begins, so arguments may overlap.
    pub fn bytes_mut<'a>(self, length: usize, if_null: i32) -> Outcome<&'a mut [u8]> {
        if length == 0 {
            return Ok(&mut []);
        }
        if self.is_null() {
            return Err(if_null.into());
        }
        // SAFETY: as above, and the contract has the caller give writable memory for what a call returns.
        Ok(unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(self.0), length) })
    }

    /// Up to a NUL, which the caller has said that it has.
    pub fn terminated<'a>(self, if_null: i32) -> Outcome<&'a [u8]> {
        if self.is_null() {
            return Err(if_null.into());
        }
        // SAFETY: it is not null, and the caller has given MQVL_NULL_TERMINATED for its length.
        Ok(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(self.0)) }.to_bytes())
    }

    /// A name of up to `N` characters. C programs pass shorter strings for one, so nothing past a NUL is read.
    pub fn name<const N: usize>(self) -> [u8; N] {
        let mut name = [b' '; N];
        for (place, character) in name.iter_mut().enumerate() {
            match self.bytes(place + 1, 0) {
                Ok([.., last]) if *last != 0 => *character = *last,
                _ => break,
            }
        }
        name
    }

    pub fn read<T: Form + Default>(self, if_null: i32) -> Outcome<T> {
        Ok(T::read(self.bytes(T::SIZE, if_null)?, false))
    }

    pub fn write<T: Form>(self, value: T, if_null: i32) -> Outcome {
        value.store(self.bytes_mut(T::SIZE, if_null)?, false);
        Ok(())
    }
}

/// A function that the caller has registered with MQCB.
#[derive(Clone, Copy)]
pub struct Callback(usize);

/// The four structures that a callback is given. An empty one is given as a null pointer.
pub type Arguments<'a> = [&'a mut [u8]; 4];

impl Callback {
    pub fn at(address: usize) -> Option<Self> {
        (address != 0).then_some(Self(address))
    }

    pub fn call(self, connection: i32, arguments: Arguments) {
        #[cfg(not(cobol))]
        type Handle<'a> = i32;
        #[cfg(cobol)]
        type Handle<'a> = &'a i32;
        #[cfg(cobol)]
        let connection = &connection;
        type Function<'a> = unsafe extern "C" fn(Handle<'a>, *mut u8, *mut u8, *mut u8, *mut u8);

        let [descriptor, options, buffer, context] = arguments.map(|bytes| match bytes {
            [] => ptr::null_mut(),
            bytes => bytes.as_mut_ptr(),
        });
        // SAFETY: by the contract, CallbackFunction has this signature and stays loaded while it is registered. The
        // arguments outlive the call, and are on the heap, whose allocator aligns them for any structure.
        unsafe {
            let function =
                std::mem::transmute::<*const (), Function>(ptr::with_exposed_provenance(self.0));
            function(connection, descriptor, options, buffer, context);
        }
    }
}
