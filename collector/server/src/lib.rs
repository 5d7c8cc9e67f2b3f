//! A running collector: its config, its start, who may call it, and its API.

pub mod access;
pub mod api;
mod collector;
pub mod config;
pub mod serve;

/// Here, since every allocation passes through code of the crate that names it, and the binary's
/// own is not optimised.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
