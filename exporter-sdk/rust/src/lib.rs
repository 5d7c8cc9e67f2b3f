#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod api;
mod error;
mod export;
mod gate;
mod model_call;
mod replay;
mod run;
mod scope;
mod setup;
#[cfg(test)]
mod tests;
mod tool;

pub use error::Error;
pub use model_call::{ModelCall, Reply};
pub use run::{Outcome, Run, RunBuilder};
pub use scope::{Phase, Scope};
pub use setup::{Builder, Fail, Spanwarden};
pub use tool::{Answer, Tool};
