//! A ClickHouse cluster, whose nodes are embedded engines.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::engine::{access, engine_pid};
use crate::harness::{BINARY, Collector, eventually};
use crate::load::{Load, SPANS, script};
use crate::proxy;

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// An empty engine by itself, in the folder of a collector that has stopped.
struct Node {
    _engine: Process,
    host: Collector,
}

impl Node {
    /// The cluster `two`. Each shard lists its replicas, and `more` gives a node's further settings.
    fn pair(shards: &[[usize; 2]], more: impl Fn(usize) -> String) -> [Self; 2] {
        let hosts = [Collector::start(), Collector::start()];
        let password = access(&hosts[0], "writer_password");
        let users = fs::read(hosts[0].path("data/engine/users.xml")).unwrap();
        let replica = |index: usize| {
            let port = access(&hosts[index], "tcp_port");
            format!(
                "<replica><host>127.0.0.1</host><port>{port}</port>\
                 <user>writer</user><password>{password}</password></replica>"
            )
        };
        let shard = |replicas: &[usize; 2]| {
            let replicas = replicas.map(replica).concat();
            format!("<shard><internal_replication>true</internal_replication>{replicas}</shard>")
        };
        let shards: String = shards.iter().map(shard).collect();
        let [first, second] = hosts;
        [(0, first), (1, second)].map(|(index, host)| {
            let (file, own) =
                (host.path("data/engine/access.json"), access(&host, "writer_password"));
            fs::write(&file, fs::read_to_string(&file).unwrap().replace(&own, &password)).unwrap();
            let servers = format!("<remote_servers><two>{shards}</two></remote_servers>");
            Self::take_over(host, &users, &(servers + &more(index)))
        })
    }

    fn take_over(mut host: Collector, users: &[u8], settings: &str) -> Self {
        let command = fs::read_to_string(format!("/proc/{}/cmdline", engine_pid(&host))).unwrap();
        host.stop();
        let folder = host.path("data/engine");
        fs::remove_dir_all(folder.join("db")).unwrap();
        fs::write(folder.join("users.xml"), users).unwrap();
        fs::create_dir(folder.join("config.d")).unwrap();
        fs::write(folder.join("config.d/node.xml"), format!("<clickhouse>{settings}</clickhouse>"))
            .unwrap();
        let mut engine = Command::new(BINARY);
        engine.args(command.split_terminator('\0').skip(1)).current_dir(folder);
        let engine = Process(engine.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
        eventually("the node", || host.http.get(host.clickhouse_url()).send().ok());
        Self { _engine: engine, host }
    }
}

fn config(urls: [String; 2], replicated: bool) -> String {
    let nodes = urls.map(|url| format!("http://{}", url.split_once('@').unwrap().1));
    format!("clickhouse: {{cluster: {{name: two, nodes: {nodes:?}, replicated: {replicated}}}}}")
}

/// A `LIMIT` makes one node abandon its read from the other.
fn read_each_view(host: &Collector, collector: &Collector) {
    let views = "SELECT name FROM system.tables WHERE database = 'spanwarden' AND engine = 'View'";
    let views = host.as_writer(views);
    assert!(views.contains("otel_traces"));
    for view in views.lines() {
        collector.sql(&format!("SELECT * FROM {view} LIMIT 1"));
    }
}

#[test]
fn two_collectors_migrate_at_once_and_share_two_shards() {
    // Each node also stands for a replica of the other's shard, one that never catches up.
    let nodes = Node::pair(&[[0, 1], [1, 0]], |_| String::new());
    let hosts = nodes.each_ref().map(|node| &node.host);
    let config = config(hosts.map(Collector::clickhouse_url), false);
    let [first, second] = std::thread::scope(|threads| {
        let starting = hosts
            .map(|host| threads.spawn(|| Collector::on_server(&host.clickhouse_url(), &config)));
        starting.map(|thread| thread.join().unwrap())
    });
    second.flush();
    let load = Load::start(&first);
    load.wait_for_more(60);
    let runs = load.check(&first);
    let held = hosts.map(|host| {
        host.as_writer("SELECT count() FROM spanwarden_local.span_rows")
            .trim()
            .parse::<u64>()
            .unwrap()
    });
    assert!(
        held.iter().all(|spans| *spans > 0 && spans % SPANS == 0)
            && held.iter().sum::<u64>() == runs * SPANS,
        "{held:?}"
    );
    assert_eq!(
        second.get("runs?limit=1000&q=nothing&tool=bash")["runs"].as_array().unwrap().len() as u64,
        runs
    );

    // One trace that reaches both collectors at once is still one whole run.
    let split = script(1 << 40);
    first.send_spans("loaded", split.spans[..4].to_vec());
    second.send_spans("loaded", split.spans[4..].to_vec());
    second.flush();
    first.flush();
    let run = second.get(&format!("runs/{}", split.id()));
    assert_eq!(
        json!([run["outcome"], run["step_count"], run["flags"]]),
        json!(["success", 7, ["risk", "loop"]])
    );

    read_each_view(hosts[0], &second);
    second.cli(&["erase", "--run", &split.id(), "--token", &second.operator_token()]);
    assert_eq!(first.scalar("SELECT count() FROM otel_traces"), runs * SPANS);
}

/// Returns its port too.
fn zookeeper(folder: &std::path::Path) -> (Process, u16) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let settings = format!(
        "dataDir=./data\nclientPortAddress=127.0.0.1\nclientPort={}\nadmin.enableServer=false\nforceSync=no",
        address.port()
    );
    fs::write(folder.join("zoo.cfg"), settings).unwrap();
    let server = "-XX:TieredStopAtLevel=1 -cp /usr/share/java/zookeeper.jar \
                  org.apache.zookeeper.server.ZooKeeperServerMain ./zoo.cfg";
    let mut java = Command::new("java");
    let mut process = Process(java.args(server.split(' ')).current_dir(folder).spawn().unwrap());
    eventually("ZooKeeper", || {
        assert!(process.0.try_wait().unwrap().is_none(), "ZooKeeper ended");
        let (mut socket, mut state) = (TcpStream::connect(address).ok()?, String::new());
        socket.set_read_timeout(Some(std::time::Duration::from_secs(5))).ok()?;
        socket.write_all(b"srvr").and_then(|()| socket.read_to_string(&mut state)).ok()?;
        state.contains("Mode: standalone").then_some(())
    });
    (process, address.port())
}

/// The embedded engine opens no port to other replicas, and so keeps its replicated tables
/// read-only. That leaves out inserts, and the `ALTER`s of those tables.
#[test]
#[ignore = "needs ZooKeeper, which scripts/suites/replicas installs"]
fn replicated_tables_are_created_on_two_replicas() {
    let folder = tempfile::tempdir().unwrap();
    let (_zookeeper, port) = zookeeper(folder.path());
    let nodes = Node::pair(&[[0, 1]], |index| {
        format!(
            "<zookeeper><node><host>127.0.0.1</host><port>{port}</port></node></zookeeper>\
             <macros><shard>1</shard><replica>node{index}</replica></macros>"
        )
    });
    let hosts = nodes.each_ref().map(|node| &node.host);
    let urls = hosts.map(|host| proxy::without_local_alters(&host.clickhouse_url()));
    let collector = Collector::on_server(&hosts[0].clickhouse_url(), &config(urls, true));
    collector.flush();

    let tables = |database: &str, engine: &str| {
        format!(
            "SELECT name FROM system.tables WHERE database = '{database}' AND engine LIKE '{engine}' ORDER BY name"
        )
    };
    let shared = "SELECT table FROM system.replicas WHERE total_replicas = 2 \
                  AND zookeeper_path = '/clickhouse/tables/1/spanwarden/' || table ORDER BY table";
    for host in hosts {
        let all = host.as_writer(&tables("spanwarden", "Distributed"));
        assert_eq!(host.as_writer(&tables("spanwarden_local", "Replicated%")), all);
        assert_eq!(host.as_writer(shared), all);
        let runs = host.as_writer("SHOW CREATE spanwarden_local.run_rows FORMAT Raw");
        assert!(
            runs.contains("ReplicatedReplacingMergeTree(")
                && runs.contains("'{replica}', revision)")
        );
    }
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), 0);
}
