//! The wall clock, which the core crate never reads.

use spanwarden_core::model::Time;

pub fn now() -> Time {
    std::time::SystemTime::now().into()
}
