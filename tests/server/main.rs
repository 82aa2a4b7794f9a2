//! `plexq serve`, from its clients' side.
#![cfg(all(feature = "cli", feature = "server"))]
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests touch real files and processes"
)]

mod access;
mod admin;
mod alerts;
mod anypoint;
mod back_outs;
mod commands;
#[path = "../cli/support.rs"]
mod desk;
mod endings;
mod get;
mod leases;
mod limits;
mod rest;
mod stomp;
mod support;
