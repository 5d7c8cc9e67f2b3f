//! Alerts: rules, their state, and the notifications that they send.

pub mod history;
pub mod matcher;
pub mod model;
pub mod report;
