//! The MQI, the interface of MQ's C library: its constants, its layouts and the formats of its messages.
//!
//! `library/` is a crate of its own, which `build/` compiles. It needs only `std`, and so do the files that it shares
//! with this module: `charset`, `frame`, `property` and `rfh2`.

pub(crate) mod charset;
pub(crate) mod convert;
pub(crate) mod descriptor;
pub(crate) mod frame;
pub(crate) mod leading;
pub(crate) mod pcf;
pub(crate) mod property;
pub(crate) mod rfh2;
#[cfg(feature = "server")]
pub(crate) mod sdk;
#[cfg(test)]
mod tests;
pub(crate) mod transmission;

#[expect(dead_code, reason = "it is generated whole")]
pub(crate) mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

#[allow(dead_code, reason = "it is generated whole")]
pub(crate) mod layouts {
    include!(concat!(env!("OUT_DIR"), "/layouts.rs"));
}
