//! What Spanwarden knows about agents, with no I/O and no clock.
//!
//! Telemetry is [`mask`]ed and its long texts move into [`content`]. A [`dialect`] reads what is
//! left into a [`model::Run`], [`price`] costs it, and [`detect`] judges it. The [`gate`]
//! judges one call before it is made.

pub mod content;
pub mod detect;
pub mod dialect;
pub mod drift;
pub mod gate;
pub mod json;
pub mod learn;
pub mod mask;
pub mod model;
pub mod otlp;
pub mod price;
