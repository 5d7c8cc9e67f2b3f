//! Telemetry in, runs out, by the same calls that the collector makes.

#![allow(clippy::unwrap_used)]

mod captures;
mod coding_agents;
mod frameworks;
mod intake;
mod runs;
mod shapes;
mod tokens;
mod twins;
