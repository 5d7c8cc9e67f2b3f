//! Faults under load. Each ends with all that was acknowledged stored once, with the same findings.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::json;

use crate::engine::{engine_pid, refusal_to_start};
use crate::harness::{Collector, eventually, send_signal};
use crate::load::{Load, SPANS, script};
use crate::proxy;
use crate::traffic::Script;

pub fn metric(collector: &Collector, name: &str) -> f64 {
    let text =
        collector.http.get(format!("{}/metrics", collector.api)).send().unwrap().text().unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(&format!("spanwarden_{name} ")))
        .unwrap()
        .parse()
        .unwrap()
}

/// `SPANWARDEN_KILLS=100` is the long form.
#[test]
fn kill_9_of_the_collector_or_the_engine_at_random_moments() {
    let kills = std::env::var("SPANWARDEN_KILLS").map_or(6, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(9);
    let mut collector = Collector::start();
    let load = Load::start(&collector);
    for kill in 0..kills {
        load.wait_for_more(5);
        std::thread::sleep(Duration::from_millis(random.u64(..1500)));
        if kill % 3 == 1 {
            send_signal("KILL", engine_pid(&collector));
        } else {
            load.kill(&mut collector);
            collector.launch();
            load.follow(&collector);
        }
    }
    load.check(&collector);
}

#[test]
fn clickhouse_down_slow_or_silent_after_a_commit() {
    let host = Collector::start();
    host.flush();
    host.as_writer("SYSTEM STOP MERGES");
    let (url, faults) = proxy::start(&host.clickhouse_url());
    faults.down.store(true, SeqCst);
    let collector = Collector::on_server(&url, "");
    let load = Load::start(&collector);
    load.wait_for_more(20);
    assert!(!collector.try_cli(&["doctor"]).status.success());
    assert_eq!(metric(&collector, "clickhouse_up"), 0.0);

    faults.replies_to_drop.store(5, SeqCst);
    faults.down.store(false, SeqCst);
    eventually("the dropped replies", || (faults.replies_to_drop.load(SeqCst) == 0).then_some(()));
    for fault in [&faults.slow, &faults.down] {
        fault.store(true, SeqCst);
        load.wait_for_more(150);
        fault.store(false, SeqCst);
    }
    let runs = load.check(&collector);
    // Not even a merge or FINAL has a repeat to hide.
    assert_eq!(collector.scalar("SELECT count() FROM span_rows"), runs * SPANS);
}

#[test]
fn a_full_disk_under_the_journal() {
    let host = Collector::start();
    let mut collector = Collector::prepare("");
    collector.flags = vec!["--clickhouse-url".into(), host.clickhouse_url()];
    // A small file system of its own, seen only by the collector, holds the journal.
    let mount =
        r#"mkdir -p data/journal && mount -t tmpfs -o size=4m tmpfs data/journal && exec "$@""#;
    collector.wrapper =
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"].map(String::from).into();
    collector.launch();
    let load = Load::start(&collector);
    load.wait_for_more(10);
    let filler = format!("/proc/{}/cwd/data/journal/filler", collector.pid());
    assert!(fs::write(&filler, vec![1; 8 << 20]).is_err());
    eventually("a 503", || load.was_refused().then_some(()));
    assert!(
        String::from_utf8_lossy(&collector.try_cli(&["doctor"]).stdout).contains("No space left")
    );
    fs::remove_file(filler).unwrap();
    load.wait_for_more(10);
    load.check(&collector);
}

#[test]
fn a_torn_journal_tail_and_a_second_process() {
    let mut collector = Collector::start();
    let load = Load::start(&collector);
    assert!(refusal_to_start(&collector).contains("another collector is using"));
    load.wait_for_more(30);
    load.kill(&mut collector);
    let last = fs::read_dir(collector.path("data/journal"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .max()
        .unwrap();
    let half_a_record = fs::read(&last).unwrap()[21..100].to_vec();
    fs::File::options()
        .append(true)
        .open(last)
        .unwrap()
        .write_all(&[half_a_record, vec![0; 50]].concat())
        .unwrap();
    collector.launch();
    load.follow(&collector);
    load.check(&collector);
    assert!(metric(&collector, "journal_damaged_bytes_total") >= 129.0);
}

#[test]
fn a_refused_batch_and_a_panicking_detector_block_nothing() {
    let mut collector = Collector::prepare("");
    collector.wrapper = vec!["SPANWARDEN_PANIC_ON_AGENT=cursed".into()];
    collector.launch();
    collector.flush();
    collector.as_writer("ALTER TABLE span_rows ADD CONSTRAINT picky CHECK name != 'poison'");
    let load = Load::start(&collector);
    load.wait_for_more(10);
    collector.send(
        &Script::new("web", 1 << 100).span("poison", Vec::new()).span("beside it", Vec::new()),
    );
    let cursed = collector
        .judge(&Script::new("cursed", 1 << 101).tool("bash", json!({"command": "ls"}), "").end());
    load.check(&collector);

    assert_eq!(
        collector.scalar("SELECT groupArray(SpanName) FROM otel_traces WHERE ServiceName = 'web'"),
        json!(["beside it"])
    );
    assert_eq!(metric(&collector, "set_aside_batches_total"), 1.0);
    collector.as_writer("ALTER TABLE span_rows DROP CONSTRAINT picky");
    collector.cli(&["import", "data/set-aside"]);
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces WHERE ServiceName = 'web'"), 2);
    // Only a debug build has the trigger.
    assert_eq!(cursed["notices"].to_string().contains("not_judged"), cfg!(debug_assertions));
    assert_eq!(cursed["risk"].is_null(), cfg!(debug_assertions));
}

fn field(number: u32, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut out);
    encode_varint(bytes.len() as u64, &mut out);
    [&out, bytes].concat()
}

#[test]
fn hostile_requests_and_slow_clients_under_a_memory_cap() {
    let host = Collector::start();
    let mut collector = Collector::prepare("limits: {request_size: 8MiB, open_runs_memory: 16MiB}");
    collector.flags = vec!["--clickhouse-url".into(), host.clickhouse_url()];
    // Past 512 MiB of writable memory, used or not, an allocation fails and the process aborts.
    // Threads' stacks count, so their number must not depend on the machine.
    let cap = "TOKIO_WORKER_THREADS=2 RAYON_NUM_THREADS=2 prlimit --data=536870912";
    collector.wrapper = cap.split(' ').map(String::from).collect();
    collector.launch();
    let load = Load::start(&collector);
    let slow_client = |_| {
        let mut socket = TcpStream::connect(collector.otlp.trim_start_matches("http://")).unwrap();
        let start = "POST /v1/traces HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\ncontent-length: 8000000\r\n\r\n{";
        socket.write_all(start.as_bytes()).unwrap();
        socket
    };
    let _slow: Vec<TcpStream> = (0..200).map(slow_client).collect();

    let in_a_scope = |items: &[u8]| field(1, &field(2, items));
    let nested = (0..5000).fold(Vec::new(), |value, _| field(5, &field(1, &value)));
    let huge_resource = field(1, &field(1, &field(1, &[b'k'; 1 << 20])));
    for (signal, body, expected) in [
        ("traces", in_a_scope(&field(2, &[]).repeat(4_000_000)), 413),
        ("logs", field(1, &[huge_resource, field(2, &field(2, &[]).repeat(5000))].concat()), 413),
        ("logs", in_a_scope(&field(2, &field(5, &nested))), 400),
    ] {
        assert_eq!(collector.export(signal, body).status(), expected);
    }
    for (body, expected) in [
        ("[".repeat(1 << 20), 400),
        (format!(r#"{{"resourceSpans":[{}{{}}]}}"#, "{},".repeat(2_000_000)), 413),
    ] {
        assert_eq!(
            collector.export_as("traces", "application/json").body(body).send().unwrap().status(),
            expected
        );
    }
    let bomb = zstd::encode_all(std::io::Read::take(std::io::repeat(0), 1 << 30), 1).unwrap();
    let inflating =
        collector.export_as("traces", "application/x-protobuf").header("content-encoding", "zstd");
    assert_eq!(inflating.body(bomb).send().unwrap().status(), 413);

    let deep =
        |open: &str, close: &str| format!("{}1{}", open.repeat(20_000), close.repeat(20_000));
    let nesting = Script::new("deep", 1 << 100)
        .tool("bash", json!({"command": format!("echo {}", deep("$(", ")"))}), &deep("[", "]"))
        .tool(
            "run_sql",
            json!({"sql": format!("DELETE FROM t WHERE {}", deep("(", ")"))}),
            &deep(r#"{"a":"#, "}"),
        );
    assert_eq!(collector.judge(&nesting.end())["tool_calls"], 2);

    // `SPANWARDEN_TOOL_NAMES=1000000` is the long form.
    let names: u128 =
        std::env::var("SPANWARDEN_TOOL_NAMES").map_or(20_000, |count| count.parse().unwrap());
    for run in 0..names / 1000 {
        let call = |script: Script, n| script.tool(&format!("tool_{run}_{n}"), json!({}), "");
        collector.send(&(0..1000).fold(Script::new("many", (1 << 101) + run), call));
    }
    load.check(&collector);
    assert_eq!(
        collector.scalar("SELECT uniqExact(name) FROM steps WHERE agent = 'many'"),
        names as u64
    );
    let status = fs::read_to_string(format!("/proc/{}/status", collector.pid())).unwrap();
    let is_memory = |line: &&str| line.starts_with("VmHWM") || line.starts_with("VmData");
    status.lines().filter(is_memory).for_each(|line| eprintln!("{line}"));
}

#[test]
fn a_backup_restores_and_a_newer_schema_is_refused() {
    let mut original = Collector::start();
    let run = original.judge(&script(1));
    let mut open = script(2);
    let rest = open.spans.split_off(4);
    original.send(&open);
    original.stop();

    let mut restored = Collector::prepare("");
    assert!(
        Command::new("cp")
            .arg("-a")
            .arg(original.path("data"))
            .arg(restored.path("data"))
            .status()
            .unwrap()
            .success()
    );
    drop(original);
    restored.launch();
    assert_eq!(restored.get(&format!("runs/{}", script(1).id())), run);
    open.spans = rest;
    assert_eq!(restored.judge(&open)["flags"], run["flags"]);

    restored.as_writer("INSERT INTO migrations (version) VALUES (9999)");
    let wrong_password = Collector::prepare(&format!(
        "clickhouse: {{url: '{}'}}",
        restored.clickhouse_url().replace('@', "x@")
    ));
    let refusal = refusal_to_start(&wrong_password);
    assert!(refusal.contains("Authentication failed") && !refusal.contains("x@"), "{refusal}");
    restored.stop();
    assert!(refusal_to_start(&restored).contains("from a newer Spanwarden"));
}
