//! End-to-end tests: the real binary and the real ClickHouse engine, through their ports.

#![allow(clippy::unwrap_used)]

mod delivery;
mod demo;
mod harness;
mod operating;
mod receiving;
mod runs;
mod traffic;
