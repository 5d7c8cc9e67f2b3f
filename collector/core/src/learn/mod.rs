//! What many runs teach: the causes behind their errors, and the ways in which an agent works.
//!
//! An [`error`] is reduced to its telling line and a template, which name its bucket. A
//! [`pattern`] claims buckets by rule. Runs form [`behaviour`]s by their tool calls, which lead to
//! [`advice`] for a person and [`experience`] for a prompt.

pub mod advice;
pub mod behaviour;
mod category;
mod cause;
pub mod cost;
pub mod error;
pub mod experience;
pub mod inspection;
pub mod judge;
pub mod pattern;
mod template;
#[cfg(test)]
mod tests;

pub use category::Category;
