//! The record of what weir decided and what came of it.
