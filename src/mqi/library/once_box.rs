//! A value that is set once, with no lock. A child process could inherit `std`'s `OnceLock` half set, and wait on it
//! for good.

use std::{
    ptr,
    sync::atomic::{AtomicPtr, Ordering::SeqCst},
};

/// Its value is never dropped.
pub struct OnceBox<T: Sync>(AtomicPtr<T>);

impl<T: Sync> OnceBox<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null or a leaked box's, which nothing frees or writes through.
        unsafe { self.0.load(SeqCst).as_ref() }
    }

    /// If two threads race, the loser's value is leaked.
    pub fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        loop {
            if let Some(value) = self.get() {
                return value;
            }
            let made = Box::into_raw(Box::new(make()));
            let _ = self
                .0
                .compare_exchange(ptr::null_mut(), made, SeqCst, SeqCst);
        }
    }
}
