//! Faults of the embedded engine: its clients, its ports and its disk.

mod disk;
mod reader;

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::harness::{Collector, eventually};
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
fn hello(user: &str, password: &str) -> Vec<u8> {
    let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let version = vec![1, 1, 0x90, 0xa9, 0x03];
    [vec![0], text("test"), version, text("spanwarden"), text(user), text(password)].concat()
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
        (&native, hello("reader", "wrong")),
        (&native, hello("reader", &password)),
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
