//! What a running collector has whatever it does: a clock, a data folder, a status, events, and the
//! way that its settings are read.

pub mod caller;
pub mod clock;
pub mod data_dir;
pub mod events;
pub mod outbound;
pub mod project;
pub mod secret;
pub mod status;
pub mod yaml;
