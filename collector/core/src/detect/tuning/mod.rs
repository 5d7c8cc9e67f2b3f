//! Users' own rules, and their changes to any rule.

pub mod glob;
