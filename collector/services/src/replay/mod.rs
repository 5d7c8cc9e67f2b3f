//! Saves a run as a file, and runs the user's agent against it.
//!
//! [`record`] turns a run into a [`Recording`]. A [`case`] starts the agent with a server of its
//! own, behind which a [`player`] answers model and tool calls from the recording; [`expect`] then
//! judges what the agent did. A [`suite`] is many cases. Nothing here needs a running collector.

mod arguments;
mod case;
pub mod command;
mod endpoint;
mod expect;
pub mod junit;
mod player;
mod provider;
pub mod record;
mod recording;
pub mod suite;
mod telemetry;

pub use case::{Agent, CaseResult};
pub use player::Fault;
pub use recording::{Recording, Said};

#[cfg(test)]
mod tests;
