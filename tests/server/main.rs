//! `plexq serve`, from its clients' side.
#![cfg(all(feature = "cli", feature = "server"))]
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "tests touch real files and processes")]

mod access;
mod admin;
mod alerts;
mod back_outs;
mod anypoint;
mod commands;
#[expect(dead_code, reason = "the tests of the other commands use the rest")]
#[path = "../cli/support.rs"]
mod desk;
mod endings;
mod leases;
mod limits;
mod rest;
mod stomp;
mod support;
