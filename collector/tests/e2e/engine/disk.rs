//! A disk that fills, and files that are damaged.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{engine_pid, refusal_to_start};
use crate::alerts::inbox::Inbox;
use crate::alerts::{config, prepare};
use crate::faults::metric;
use crate::harness::{Collector, eventually, send_signal};
use crate::load::{Load, script};

const DISK_BYTES: u64 = 64 << 20;
const RULES: &str = "rules:
  - {alert: ClickHouseDown, collector: clickhouse_down, for: 7s}
  - {alert: DiskFilling, collector: disk_filling}
  - {alert: ExportsRefused, collector: exports_refused}";

/// Another program's file on the collector's disk.
struct Filler(File);

impl Filler {
    fn launching(collector: &mut Collector) -> Self {
        // Only the collector has this file system, and the link lets the test see into it.
        let mount = format!(
            r#"mkdir disk && mount -t tmpfs -o size={DISK_BYTES} tmpfs disk &&
               ln -s /proc/$$/cwd/disk data && exec "$@""#
        );
        let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", &mount, "sh"];
        collector.wrapper = wrapper.map(String::from).into();
        collector.launch();
        collector.flush();
        let path = collector.path("data/filler");
        Self(File::options().create(true).append(true).open(path).unwrap())
    }

    fn fill_leaving(&mut self, bytes: u64) {
        let chunk = vec![1; 1 << 20];
        while self.0.write_all(&chunk).is_ok() {}
        self.free(bytes);
    }

    fn free(&self, bytes: u64) {
        self.0.set_len(self.0.metadata().unwrap().len().saturating_sub(bytes)).unwrap();
    }
}

fn readiness(collector: &Collector) -> u16 {
    collector.http.get(format!("{}/readyz", collector.api)).send().unwrap().status().as_u16()
}

/// What `doctor` says as it fails.
fn diagnosis(collector: &Collector) -> String {
    let output = collector.try_cli(&["doctor"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success(), "{text}");
    text
}

fn wait_until_well(collector: &Collector, part: &str) {
    eventually(part, || collector.get("status")["problems"][part].is_null().then_some(()));
}

/// The engine checks each part's files as it loads them.
fn restart_engine(collector: &Collector) {
    let before = engine_pid(collector);
    send_signal("KILL", before);
    eventually("a new engine", || {
        let ping = collector.http.get(collector.clickhouse_url());
        (engine_pid(collector) != before && ping.send().is_ok()).then_some(())
    });
}

#[test]
fn a_disk_that_fills_is_told_of_and_loses_nothing() {
    let inbox = Inbox::open();
    let mut collector = prepare(&config(&inbox, ""), RULES);
    let mut filler = Filler::launching(&mut collector);
    assert_eq!(metric(&collector, "disk_size_bytes"), DISK_BYTES as f64);

    filler.fill_leaving(DISK_BYTES / 10);
    let warning = inbox.expect("DiskFilling", "firing", 1);
    assert!(warning["description"].as_str().unwrap().contains("% full"), "{warning}");
    assert!(diagnosis(&collector).contains("free some space"));
    // The filler took all the space for a moment.
    eventually("readiness", || (readiness(&collector) == 200).then_some(()));

    // ClickHouse wants a mebibyte free for an insert, and the journal makes do with less. Merges free
    // space, so the filler takes it again at each look. The alert waits out a ping that succeeds.
    let load = Load::start(&collector);
    let refusing = eventually("the engine to refuse", || {
        filler.fill_leaving(512 << 10);
        inbox.alerts("ClickHouseDown", "firing").pop()
    });
    assert!(refusing["summary"].as_str().unwrap().contains("refuses rows"), "{refusing}");
    eventually("the journal to refuse", || {
        filler.fill_leaving(0);
        let is_told = readiness(&collector) == 503 && metric(&collector, "journal_writable") == 0.0;
        (load.was_refused() && is_told).then_some(())
    });
    eventually("the alert", || inbox.alerts("ExportsRefused", "firing").pop());
    restart_engine(&collector);
    eventually("a query on the full disk", || {
        filler.fill_leaving(0);
        let query = serde_json::json!({"query": "SELECT count() FROM runs"});
        collector.http.post(collector.url("sql")).json(&query).send().ok()?.error_for_status().ok()
    });

    filler.free(DISK_BYTES);
    load.wait_for_more(30);
    load.check(&collector);
    for rule in ["ClickHouseDown", "DiskFilling", "ExportsRefused"] {
        eventually(rule, || inbox.alerts(rule, "resolved").pop());
    }
    eventually("doctor", || collector.try_cli(&["doctor"]).status.success().then_some(()));
    assert_eq!(readiness(&collector), 200);
    assert!(!collector.path("data/set-aside").exists());
}

#[test]
fn the_last_space_taken_again_and_again_damages_no_part() {
    let mut collector = Collector::prepare("");
    let mut filler = Filler::launching(&mut collector);
    let load = Load::start(&collector);
    load.wait_for_more(30);
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(5) {
        filler.fill_leaving(0);
        std::thread::sleep(Duration::from_millis(4));
        filler.free(4 << 20);
        std::thread::sleep(Duration::from_millis(8));
    }
    filler.free(DISK_BYTES);

    // A write that fails for good in the middle of a merge, which the disk had room for at its start.
    collector.flush();
    let limit = format!("--pid={}", engine_pid(&collector));
    let mut prlimit = std::process::Command::new("prlimit");
    assert!(prlimit.args([&limit, "--fsize=100"]).status().unwrap().success());
    let merge = "OPTIMIZE TABLE spanwarden.span_rows FINAL";
    let _ = collector.http.post(collector.clickhouse_url()).body(merge).send();
    eventually("a restart", || collector.log().contains("its disk refused a write").then_some(()));

    load.wait_for_more(30);
    load.check(&collector);
    assert_eq!(collector.as_writer("SELECT count() FROM system.detached_parts").trim(), "0");
    for table in ["span_rows", "content_rows", "run_rows"] {
        let check = format!("CHECK TABLE {table} SETTINGS check_query_single_value_result = 1");
        assert_eq!(collector.as_writer(&check).trim(), "1");
    }
}

/// The folder of a table's newest part.
fn newest_part(collector: &Collector, table: &str) -> std::path::PathBuf {
    let query = format!(
        "SELECT path FROM system.parts WHERE table = '{table}' AND active ORDER BY max_block_number DESC LIMIT 1"
    );
    collector.as_writer(&query).trim().into()
}

fn flip_bytes(file: &Path) {
    File::options().write(true).open(file).unwrap().write_all_at(b"not this", 0).unwrap();
}

#[test]
fn a_damaged_part_is_taken_out_of_use_and_told_of() {
    let inbox = Inbox::open();
    let mut collector = prepare(&config(&inbox, ""), "rules: []");
    collector.launch();
    collector.judge(&script(1));
    let [cut, rotten] = ["span_rows", "content_rows"].map(|it| newest_part(&collector, it));
    collector.stop();
    File::create(cut.join("data.cmrk4")).unwrap();
    flip_bytes(&rotten.join("data.bin"));

    // The engine finds the first as it starts, and the sweep the second, which nothing reads.
    collector.launch();
    assert!(diagnosis(&collector).contains("span_rows"));
    inbox.expect("DataDamaged", "firing", 1);
    let wait_for = |parts: f64| {
        eventually("the parts", || (metric(&collector, "damaged_parts") == parts).then_some(()));
    };
    wait_for(2.0);

    // This one is younger than the sweep, and is found because a query fails on it.
    collector.judge(&script(2));
    flip_bytes(&newest_part(&collector, "span_rows").join("data.bin"));
    let query = serde_json::json!({"query": "SELECT * FROM span_rows"});
    assert_eq!(
        collector.http.post(collector.url("sql")).json(&query).send().unwrap().status(),
        400
    );
    wait_for(3.0);
    assert_eq!(collector.judge(&script(2))["outcome"], "success");

    let advice = collector.get("status")["problems"]["damaged_parts"].take();
    let (_, paths) = advice.as_str().unwrap().split_once("Then delete ").unwrap();
    for path in paths.split(' ') {
        assert!(Path::new(path).starts_with(collector.folder.path().canonicalize().unwrap()));
        fs::remove_dir_all(path).unwrap();
    }
    inbox.expect("DataDamaged", "resolved", 1);
    wait_until_well(&collector, "damaged_parts");
}

#[test]
fn lost_and_empty_state_files_are_replaced_and_told_of() {
    let mut collector = Collector::start();
    assert!(collector.get("status")["problems"]["state_files"].is_null());
    let run = collector.judge(&script(1));
    collector.stop();
    let names = ["alerts.json", "checkpoint.json", "engine/access.json", "fingerprint-key.json"];
    let file = |collector: &Collector, name: &str| collector.path(&format!("data/{name}"));
    names[..3].iter().for_each(|name| fs::write(file(&collector, name), "").unwrap());
    fs::remove_file(file(&collector, names[3])).unwrap();

    collector.launch();
    assert_eq!(collector.get(&format!("runs/{}", script(1).id())), run);
    let told = diagnosis(&collector);
    for name in names {
        assert!(told.contains(&format!("{name} was damaged or missing")), "{told}");
        assert!(collector.log().contains(name));
        fs::remove_file(file(&collector, &format!("{name}.lost"))).unwrap();
    }
    wait_until_well(&collector, "state_files");

    // Without its orders, an agent that was stopped would run again.
    collector.stop();
    fs::write(file(&collector, "control/orders.json"), "").unwrap();
    assert!(refusal_to_start(&collector).contains("restore it from a backup, or delete it"));
}
