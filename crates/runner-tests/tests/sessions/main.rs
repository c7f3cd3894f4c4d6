//! Sessions with real git, real processes and shell scripts for agents.

mod branches;
#[path = "../../src/defaults.rs"]
mod defaults;
mod furnishing;
mod judges;
mod landing;
mod merged;
mod names;
mod processes;
mod remote;
mod scene;
mod verification;
