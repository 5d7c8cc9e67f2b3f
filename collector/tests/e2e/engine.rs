//! Faults of the embedded engine: its clients, its ports and its disk.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::harness::{Collector, eventually, send_signal};
use crate::load::Load;

/// The collector's one child.
pub fn engine_pid(collector: &Collector) -> u32 {
    let is_child = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| {
            status.contains(&format!("\nPPid:\t{}\n", collector.pid()))
                && !status.contains("zombie")
        })
    };
    eventually("the engine", || {
        fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .find(is_child)
    })
}

pub fn refusal_to_start(collector: &Collector) -> String {
    let output = collector.serve_command().output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

/// A value of `access.json`.
pub fn access(collector: &Collector, key: &str) -> String {
    let text = fs::read(collector.path("data/engine/access.json")).unwrap();
    serde_json::from_slice::<Value>(&text).unwrap()[key].to_string().replace('"', "")
}

/// The native protocol's first packet, from a client of revision 54416.
fn hello(password: &str) -> Vec<u8> {
    let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let version = vec![1, 1, 0x90, 0xa9, 0x03];
    [vec![0], text("test"), version, text("spanwarden"), text("reader"), text(password)].concat()
}

#[test]
fn clients_that_hang_up_or_give_a_wrong_password_do_not_end_it() {
    let mut collector = Collector::start();
    collector.flush();
    let (load, engine) = (Load::start(&collector), engine_pid(&collector));
    let [native, http] =
        ["tcp_port", "http_port"].map(|port| format!("127.0.0.1:{}", access(&collector, port)));
    let password = access(&collector, "reader_password");
    let query = |sql: &str| {
        format!("GET /?user=reader&password={password}&query={sql} HTTP/1.1\r\nhost: x\r\n\r\n")
    };
    for (address, request) in [
        (&native, hello("wrong")),
        (&native, hello(&password)),
        (&http, (query("SELECT+1") + "GET / HT").into_bytes()),
        (&http, query("SELECT+*+FROM+system.numbers").into_bytes()),
    ] {
        let mut socket = TcpStream::connect(address).unwrap();
        socket.write_all(&request).unwrap();
        // Closing with the rest of the reply unread resets the connection.
        socket.read_exact(&mut [0]).unwrap();
    }
    load.wait_for_more(30);
    load.check(&collector);
    assert_eq!(engine_pid(&collector), engine);

    collector.stop();
    let _taken = eventually("the engine's port", || TcpListener::bind(&native).ok());
    let refusal = refusal_to_start(&collector);
    assert!(refusal.contains("Address already in use"), "{refusal}");
}

#[test]
fn a_full_disk_under_the_whole_data_folder() {
    let mut collector = Collector::prepare("");
    // Only the collector has this file system, and the link lets the test see into it.
    let mount = r#"mkdir disk && mount -t tmpfs -o size=64m tmpfs disk &&
                   ln -s /proc/$$/cwd/disk data && exec "$@""#;
    collector.wrapper =
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"].map(String::from).into();
    collector.launch();
    collector.flush();
    let load = Load::start(&collector);
    load.wait_for_more(30);

    // Merges free space, so the filler takes it again at each look.
    let mut filler =
        File::options().create(true).append(true).open(collector.path("data/filler")).unwrap();
    let mut fill_leaving = |bytes: u64| {
        std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
        filler.set_len(filler.metadata().unwrap().len() - bytes).unwrap();
    };
    // ClickHouse wants a mebibyte free for an insert, and the journal makes do with less.
    eventually("the engine to refuse", || {
        fill_leaving(512 << 10);
        let problem = collector.get("status")["problems"]["clickhouse"].to_string();
        problem.contains("space").then_some(())
    });
    load.wait_for_more(30);
    eventually("the journal to refuse", || {
        fill_leaving(0);
        load.was_refused().then_some(())
    });
    send_signal("KILL", engine_pid(&collector));
    eventually("a restart", || collector.log().contains("starting it again").then_some(()));
    fill_leaving(0);
    engine_pid(&collector);

    filler.set_len(0).unwrap();
    load.wait_for_more(30);
    load.check(&collector);
    assert!(!collector.path("data/set-aside").exists());
}
