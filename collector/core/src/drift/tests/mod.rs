//! Drift, on simulated agents.
