//! What a subscription's meter showed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub observed_at: Timestamp,
    pub windows: Vec<Window>,
}

/// One quota window, known by its length. Paid overage is a window that is fully used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub minutes: u32,
    /// The share used: 0 or more, and over 1 past the limit.
    pub used: f64,
    /// `None` where the meter does not say. The window then lasts at most its length.
    pub resets_at: Option<Timestamp>,
}
