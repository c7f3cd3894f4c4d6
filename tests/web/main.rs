//! The dashboard, through the binary: over HTTP, and in Chromium.

#[path = "../kit/mod.rs"]
mod kit;

mod actions;
mod browser;
mod dashboard;
mod demo;
mod guards;
mod pages;
mod reports;
