//! From a recurring failure to a pull request.
//!
//! The collector writes a [`brief`]. An [`attempt`] gives it to the user's coding agent on a branch
//! of its own, and checks the result.
//!
//! Guarantees:
//! - Telemetry reaches commands only in files: never in a shell line, a branch or a commit message.
//! - The user's own work tree and branches are not changed, and nothing is merged or pushed.
//! - The pull-request command runs only after the tests and the replays have passed on the commit
//!   that it is given, against recordings that the coding agent could not change.

pub mod attempt;
pub mod brief;
mod repository;
mod settings;

pub use settings::Settings;
