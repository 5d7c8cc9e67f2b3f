//! Beyond one machine: shards, several collectors, forwarding and TLS.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Collector, client_builder, eventually};
use crate::load::{Load, SPANS, script};
use crate::traffic::Script;

/// Collectors that are used only for their engines, which know each other as the cluster `two`.
fn shards() -> [Collector; 2] {
    let mut hosts = [Collector::start(), Collector::start()];
    let shard = |host: &Collector| {
        let access: Value =
            serde_json::from_slice(&fs::read(host.path("data/engine/access.json")).unwrap())
                .unwrap();
        format!(
            "<shard><replica><host>127.0.0.1</host><port>{}</port><user>writer</user><password>same</password></replica></shard>",
            access["tcp_port"]
        )
    };
    let servers = format!(
        "<clickhouse><remote_servers><two>{}</two></remote_servers></clickhouse>",
        hosts.iter().map(shard).collect::<String>()
    );
    for host in &mut hosts {
        host.stop();
        let path = host.path("data/engine/access.json");
        let mut access: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        access["writer_password"] = "same".into();
        fs::write(path, access.to_string()).unwrap();
        fs::create_dir(host.path("data/engine/config.d")).unwrap();
        fs::write(host.path("data/engine/config.d/cluster.xml"), &servers).unwrap();
        host.launch();
        host.flush();
        // The host stays up for its engine, and must write nothing more there.
        crate::harness::send_signal("STOP", host.pid());
        host.as_writer("DROP DATABASE spanwarden SYNC");
    }
    hosts
}

#[test]
fn two_collectors_migrate_at_once_and_share_two_shards() {
    let hosts = shards();
    let nodes: Vec<String> =
        hosts.iter().map(|host| host.clickhouse_url().replace("writer:same@", "")).collect();
    let config = format!("clickhouse: {{cluster: {{name: two, nodes: {nodes:?}}}}}");
    let [first, second] = std::thread::scope(|threads| {
        let starting = hosts
            .each_ref()
            .map(|host| threads.spawn(|| Collector::on_server(&host.clickhouse_url(), &config)));
        starting.map(|thread| thread.join().unwrap())
    });
    let load = Load::start(&first);
    load.wait_for_more(60);
    let runs = load.check(&first);
    let held = hosts.each_ref().map(|host| {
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

    for view in hosts[0]
        .as_writer(
            "SELECT name FROM system.tables WHERE database = 'spanwarden' AND engine = 'View'",
        )
        .lines()
    {
        // No LIMIT: the embedded engine, standing in for a shard, can crash on a cancelled read.
        second.sql(&format!("SELECT * FROM {view}"));
    }
    second.cli(&["erase", "--run", &split.id(), "--token", &second.operator_token()]);
    assert_eq!(first.scalar("SELECT count() FROM otel_traces"), runs * SPANS);
}

#[test]
fn forwarding_alone_starts_no_engine_and_outlasts_its_receiver() {
    let receiver = Collector::with_config("auth: {ingest_token: let-me-in}");
    let config = |token| {
        format!(
            "forward: {{url: '{}', only: true, headers: {{Authorization: Bearer {token}}}}}",
            receiver.otlp
        )
    };
    let mut forwarder = Collector::with_config(&config("wrong"));
    let key = ["ghp_", "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0LmNb3V"].concat();
    forwarder.send(&script(1));
    forwarder.send(
        &Script::new("web", 2)
            .span("GET /", Vec::new())
            .with("note", &key)
            .with("spanwarden.risk", "99"),
    );
    forwarder.flush();
    eventually("the refusal", || {
        forwarder.get("status")["problems"]["forward"]
            .as_str()
            .filter(|it| it.contains("401"))
            .map(drop)
    });
    assert_eq!(forwarder.http.get(forwarder.url("runs")).send().unwrap().status(), 501);
    assert!(!forwarder.path("data/engine").exists());

    forwarder.kill();
    fs::write(forwarder.path("config.yaml"), config("let-me-in")).unwrap();
    forwarder.launch();
    eventually("the spans", || {
        (receiver.scalar("SELECT count() FROM otel_traces") == SPANS + 1).then_some(())
    });
    let received = receiver.cli(&["export"]);
    assert!(
        received.contains(r#"{"key":"spanwarden.run.flags","value":{"stringValue":"loop,risk"}}"#),
        "{received}"
    );
    assert!(received.contains(&"nothing found ".repeat(20)) && received.contains("[secret:"));
    assert!(!received.contains(&key) && !received.contains(r#""stringValue":"99""#));
}

#[test]
fn every_listener_and_the_way_to_clickhouse_take_tls() {
    let mut collector = Collector::prepare("tls: {cert_file: cert.pem, key_file: key.pem}");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    assert!(
        Command::new("openssl")
            .args(request.split(' '))
            .current_dir(collector.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );
    let (cert, key) = (collector.path("cert.pem"), collector.path("key.pem"));

    let host = Collector::start();
    let tls_url = crate::proxy::with_tls(&host.clickhouse_url(), &cert, &key);
    collector.flags = vec!["--clickhouse-url".into(), tls_url];
    collector.wrapper = vec![format!("SSL_CERT_FILE={}", cert.display())];
    collector.launch();
    assert!(collector.http.get(collector.url("runs")).send().is_err());

    let trusted = reqwest::Certificate::from_pem(&fs::read(cert).unwrap()).unwrap();
    collector.http = client_builder().tls_certs_only([trusted]).build().unwrap();
    for url in [&mut collector.grpc, &mut collector.otlp, &mut collector.api] {
        *url = url.replace("http:", "https:");
    }
    assert_eq!(collector.judge(&script(1))["step_count"], 7);
    let call = collector.http.post(format!(
        "{}/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        collector.grpc
    ));
    let reply = call.header("content-type", "application/grpc").body(vec![0; 5]).send().unwrap();
    assert_eq!((reply.version(), reply.bytes().unwrap().len()), (reqwest::Version::HTTP_2, 5));
}
