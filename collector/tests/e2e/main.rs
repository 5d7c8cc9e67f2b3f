//! End-to-end tests: the real binary and the real ClickHouse engine, through their ports.

#![allow(clippy::unwrap_used)]

mod demo;
mod harness;
mod receiving;
mod traffic;
