//! The dashboard, through the binary: over HTTP, and in Chromium.

#[path = "../fleet/hosts.rs"]
#[allow(dead_code, reason = "only its PostgreSQL server is needed here")]
mod hosts;
#[path = "../kit/mod.rs"]
mod kit;

mod actions;
mod browser;
mod dashboard;
mod demo;
mod guards;
mod pages;
mod postgres;
mod reports;
