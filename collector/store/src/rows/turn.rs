//! `turn_rows` and `join_rows`: how the traces of a conversation bear on one another.

use clickhouse::Row;
use serde::Deserialize;
use spanwarden_core::model::Text;

use super::native::columns;

columns! {
    #[derive(Row, Deserialize)]
    pub struct TurnRow {
        pub arrived: u32,
        pub revision: u64,
        pub conversation: String,
        pub trace_id: String,
        pub extent: u8,
        pub start_time: u64,
        pub end_time: u64,
        pub items: u32,
        pub running: bool,
        pub recalled: u64,
        pub joined: u64,
        pub remembered: u64,
        pub memory: Text,
    }
}

columns! {
    pub struct JoinRow {
        pub arrived: u32,
        pub revision: u64,
        pub covered_by: String,
        pub trace_id: String,
        pub ended_from: u64,
        pub ended_before: u64,
    }
}
