//! The stated limits of a request, from just below and just above, and text that a limit has cut.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use prost::Message;
use serde_json::{Value, json};

use crate::harness::{Collector, eventually, grpc_client};
use crate::traffic::{Script, request};

fn field(number: u32, inside: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(number, &inside.to_vec(), &mut encoded);
    encoded
}

fn in_a_scope(items: &[u8]) -> Vec<u8> {
    field(1, &field(2, items))
}

fn post_json(collector: &Collector, signal: &str, body: String) -> u16 {
    collector.export_as(signal, "application/json").body(body).send().unwrap().status().as_u16()
}

#[test]
fn sizes_counts_and_nesting() {
    const LIMIT: usize = 2 << 20;
    let collector = Collector::with_config("limits: {request_size: 2MiB}");
    let status = |signal, body| collector.export(signal, body).status().as_u16();

    // An unknown field, whose key and length take four bytes.
    let of_size = |bytes: usize| field(15, &vec![0; bytes - 4]);
    for (bytes, expected) in [(LIMIT, 200), (LIMIT + 1, 413)] {
        let packed = zstd::encode_all(&of_size(bytes)[..], 1).unwrap();
        let post = collector.export_as("logs", "application/x-protobuf");
        let response = post.header("content-encoding", "zstd").body(packed.clone()).send();
        assert_eq!(response.unwrap().status(), expected);

        let url =
            format!("{}/opentelemetry.proto.collector.logs.v1.LogsService/Export", collector.grpc);
        let call = grpc_client().post(url).header("content-type", "application/grpc");
        let framed = [&[1][..], &(packed.len() as u32).to_be_bytes(), &packed].concat();
        let response = call.header("grpc-encoding", "zstd").body(framed).send().unwrap();
        let refusal = tonic::Status::from_header_map(response.headers()).map(|it| it.code());
        assert_eq!(refusal, (expected == 413).then_some(tonic::Code::ResourceExhausted));
    }
    assert_eq!(status("logs", of_size(LIMIT)), 200);
    assert!(reply(begin(&collector, LIMIT + 1, 1)).contains(" 413 "));

    let spans = |count: u128| {
        let span = |n: u128| [field(1, &n.to_be_bytes()), field(2, &[1; 8])].concat();
        in_a_scope(&(1..=count).flat_map(|n| field(2, &span(n))).collect::<Vec<_>>())
    };
    let logs = |count: u32| {
        let log = |n: u32| field(2, &field(3, n.to_string().as_bytes()));
        in_a_scope(&(0..count).flat_map(log).collect::<Vec<_>>())
    };
    assert_eq!([status("traces", spans(26_213)), status("traces", spans(26_214))], [200, 413]);
    assert_eq!([status("logs", logs(26_213)), status("logs", logs(26_214))], [200, 413]);

    // A log's body is at level 4, and each array adds two.
    let nested = |innermost: Vec<u8>| {
        let body = (0..48).fold(innermost, |value, _| field(5, &field(1, &value)));
        in_a_scope(&field(2, &field(5, &body)))
    };
    assert_eq!(status("logs", nested(field(1, b"deep"))), 200);
    let refusal = collector.export("logs", nested(field(5, &[])));
    assert_eq!(refusal.status(), 400);
    assert!(refusal.text().unwrap().contains("deeper than 100 levels"));
    let nested = |levels| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
    assert_eq!([127, 128].map(|levels| post_json(&collector, "logs", nested(levels))), [200, 400]);

    collector.flush();
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), 26_213);
    assert_eq!(collector.scalar("SELECT count() FROM otel_logs"), 26_214);

    // `import` sends a file in as many requests as the collector needs.
    fs::write(collector.path("traces.binpb"), spans(26_300)).unwrap();
    collector.cli(&["import", "traces.binpb"]);
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), 26_300);
}

/// Opens a request of `length` bytes, and sends `sent` of them.
fn begin(collector: &Collector, length: usize, sent: usize) -> TcpStream {
    let mut socket = TcpStream::connect(collector.otlp.trim_start_matches("http://")).unwrap();
    let head = format!(
        "POST /v1/logs HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    );
    socket.write_all((head + &" ".repeat(sent)).as_bytes()).unwrap();
    socket
}

/// The status line.
fn reply(mut socket: TcpStream) -> String {
    let mut line = [0; 13];
    socket.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[test]
fn bodies_in_flight_and_the_time_for_one() {
    const LIMIT: usize = 16 << 20;
    let collector = Collector::with_config("limits: {request_size: 16MiB}");
    let began = Instant::now();
    let stalled = [(); 2].map(|()| begin(&collector, LIMIT, LIMIT - 50));
    let send = |bytes| post_json(&collector, "logs", " ".repeat(bytes));
    // A probe that came between a stalled body's last chunks would take their room.
    let unread = |socket: &TcpStream| {
        let port = format!(":{:04X} ", socket.local_addr().unwrap().port());
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        table.lines().any(|line| line.contains(&port) && !line.contains("00000000:00000000"))
    };
    eventually("the bodies to be read", || (!stalled.iter().any(unread)).then_some(()));
    eventually("the room to be taken", || (send(101) == 503).then_some(()));
    assert_eq!(send(100), 200);
    for socket in stalled {
        assert!(reply(socket).contains(" 503 "));
    }
    assert!(began.elapsed() >= Duration::from_secs(30));
    assert_eq!(send(101), 200);
}

#[test]
fn a_character_cut_in_half_costs_only_itself() {
    let collector = Collector::start();
    let script = |trace| Script::new("a", trace).tool("read", json!({}), "whole 😀, cut @@@").end();
    let as_json = |trace| {
        let json = serde_json::to_string(&request("a", script(trace).spans)).unwrap();
        json.replace('😀', r"\ud83d\ude00").replace("@@@", r"\ud83d")
    };
    let as_protobuf = |trace, cut: &[u8]| {
        let mut body = request("a", script(trace).spans).encode_to_vec();
        let at = body.windows(7).position(|it| it == b"cut @@@").unwrap() + 4;
        body[at..at + 3].copy_from_slice(cut);
        body
    };
    let surrogate = [0xed, 0xa0, 0xbd];
    assert_eq!(post_json(&collector, "traces", as_json(1)), 200);
    assert_eq!(collector.export("traces", as_protobuf(2, &surrogate)).status(), 200);
    assert_eq!(collector.export("traces", as_protobuf(3, &"😀".as_bytes()[..3])).status(), 200);
    fs::write(collector.path("a.jsonl"), as_json(4)).unwrap();
    fs::write(collector.path("b.binpb"), as_protobuf(5, &surrogate)).unwrap();
    collector.cli(&["import", "a.jsonl", "b.binpb"]);
    collector.flush();
    let result = |trace| -> Value {
        collector.get(&format!("runs/{}", script(trace).id()))["steps"][0]["result"].take()
    };
    assert_eq!([1, 2, 4, 5].map(result), ["whole 😀, cut \u{fffd}"; 4]);
    assert_eq!(result(3), "whole 😀, cut ???");
}
