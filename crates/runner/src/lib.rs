//! One agent session of weir: worktree, process, verification and delivery.
