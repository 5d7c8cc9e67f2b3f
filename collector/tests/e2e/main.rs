//! End-to-end tests: the real binary and the real ClickHouse engine, through their ports.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod alerts;
mod background;
mod cluster;
mod conversations;
mod delivery;
mod demo;
mod engine;
mod erasing;
mod faults;
mod feedback;
mod finding;
mod formats;
mod gate;
mod harness;
mod hook;
mod importing;
mod inspection;
mod learning;
mod limits;
mod load;
mod masking;
mod operating;
mod proxy;
mod reading;
mod receiving;
mod revisions;
mod runs;
mod scaling;
mod traffic;
mod tuning;
