//! A stand-in for IBM MQ's C library, which talks only to plexq.
//!
//! It checks and copies the caller's structures, and sends one frame for each call. MQ's rules stay in the server.
//! All use of the caller's memory is in `memory`, and all calls to the system's C library are in `system`.
#![expect(unsafe_code, reason = "its callers are C programs")]
#![expect(clippy::disallowed_methods, reason = "it is no part of a group")]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("the MQI's layouts here are those of 64-bit platforms");

mod attributes;
mod callbacks;
#[path = "../charset.rs"]
mod charset;
mod connect;
mod connection;
mod consumers;
mod control;
mod dispatch;
mod exports;
mod forks;
#[expect(dead_code, reason = "half of each exchange is the server's")]
#[path = "../frame.rs"]
mod frame;
mod get;
mod headers;
mod link;
mod memory;
mod message_handles;
mod notices;
mod objects;
mod once_box;
mod outcome;
mod properties;
#[path = "../property.rs"]
mod property;
mod put;
#[path = "../rfh2.rs"]
mod rfh2;
mod starter;
mod structures;
mod system;

#[expect(dead_code, reason = "it is generated whole")]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

#[allow(dead_code, reason = "it is generated whole")]
mod layouts {
    include!(concat!(env!("OUT_DIR"), "/layouts.rs"));
}
