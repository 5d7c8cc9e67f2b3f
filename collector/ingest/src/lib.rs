//! The way of telemetry: from the ports, through the journal and the pipeline, to the store.

pub mod feedback;
pub mod forward;
pub mod journal;
pub mod listen;
pub mod normal;
pub mod pipeline;
pub mod receive;
pub mod tuning;
