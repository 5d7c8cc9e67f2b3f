//! Whole requests, from their bytes to a verdict, and the journal that holds them.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::dialect::{self, Facts};
use spanwarden_core::model::TraceId;
use spanwarden_core::otlp::Origin;
use spanwarden_core::price::Prices;
use spanwarden_ingest::journal::{Journal, Position};
use spanwarden_wire::{Encoding, Request, Signal};

use crate::{MASKER, judge};

const LIMIT: usize = 1 << 20;

pub fn json(input: &[u8]) {
    receive(Encoding::Json, input);
}

pub fn protobuf(input: &[u8]) {
    receive(Encoding::Protobuf, input);
}

/// The input is tried as each signal, and all its items are taken for one trace.
fn receive(encoding: Encoding, input: &[u8]) {
    static PRICES: LazyLock<Prices> =
        LazyLock::new(|| Prices::new(&Default::default()).expect("the table is valid"));
    let (mut content, mut facts) = (Content::new(1), Facts::default());
    for signal in Signal::ALL {
        let body = Bytes::copy_from_slice(input);
        if let Ok((request, protobuf)) = Request::receive(signal, encoding, body, LIMIT) {
            Request::decode(signal, &protobuf).expect("the journal's copy can be read again");
            read(request, &mut content, &mut facts);
        }
    }
    if let Some(mut run) = facts.assemble(TraceId([1; 16]), &PRICES, true) {
        judge(&mut run);
    }
}

fn read(request: Request, content: &mut Content, facts: &mut Facts) {
    let how = Storing { masker: &MASKER, move_texts: true };
    let origin = |resource, scope| Arc::new(Origin { resource, scope, ..Origin::default() });
    match request {
        Request::Traces(data) => {
            for group in data.resource_spans {
                for scoped in group.scope_spans {
                    let origin = origin(group.resource.clone(), scoped.scope);
                    for mut span in scoped.spans {
                        content.store_attributes(&mut span.attributes, how);
                        for event in &mut span.events {
                            content.store_attributes(&mut event.attributes, how);
                        }
                        facts.add_span(&span, &origin, content);
                    }
                }
            }
        }
        Request::Logs(data) => {
            for group in data.resource_logs {
                for scoped in group.scope_logs {
                    let origin = origin(group.resource.clone(), scoped.scope);
                    for (mut log, hash) in scoped.log_records.into_iter().zip(1..) {
                        dialect::log_home(&log, &origin);
                        content.store_attributes(&mut log.attributes, how);
                        if let Some(body) = &mut log.body {
                            content.store_value("", body, how);
                        }
                        facts.add_log(&log, hash, &origin, content);
                    }
                }
            }
        }
        Request::Metrics(_) => {}
    }
}

/// Whatever a segment holds, reading comes to its end without an error.
pub fn journal(input: &[u8]) {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let segment = folder.path().join(format!("{:020}.journal", 1));
    std::fs::write(segment, input).expect("it has room");
    match Journal::open(folder.path(), LIMIT as u64, Position::default()) {
        Ok(journal) => {
            let mut reader = journal.reader(Position::default());
            while reader.next_entry().expect("damage is passed over").is_some() {}
            assert_eq!(reader.position(), journal.end());
        }
        Err(error) => assert!(format!("{error:#}").contains("newer Spanwarden"), "{error:#}"),
    }
}
