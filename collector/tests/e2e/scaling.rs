//! Beyond one machine: forwarding and TLS.

use std::fs;
use std::process::Command;

use crate::harness::{Collector, client_builder, eventually};
use crate::load::{SPANS, script};
use crate::traffic::Script;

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
    assert_eq!(forwarder.get("status")["forwards_only"], true);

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
    let folder = collector.path("");
    let make_certificate = || {
        let made = Command::new("openssl").args(request.split(' ')).current_dir(&folder).output();
        assert!(made.unwrap().status.success());
    };
    make_certificate();
    let (cert, key) = (collector.path("cert.pem"), collector.path("key.pem"));

    let host = Collector::start();
    let tls_url = crate::proxy::with_tls(&host.clickhouse_url(), &cert, &key);
    collector.flags = vec!["--clickhouse-url".into(), tls_url];
    collector.wrapper = vec![format!("SSL_CERT_FILE={}", cert.display())];
    collector.launch();
    assert_eq!(collector.export("traces", script(1).body()).status(), 400);
    let in_plain = String::from_utf8(collector.try_cli(&["runs"]).stderr).unwrap();
    assert!(in_plain.contains("only TLS"), "{in_plain}");
    let to_plain = host.http.post(host.grpc.replace("http:", "https:"));
    assert!(to_plain.send().is_err());
    assert!(host.cli(&["doctor"]).contains("this port has none"));

    // A renewal takes effect without a restart: the client trusts only the new certificate.
    make_certificate();
    let trusted = reqwest::Certificate::from_pem(&fs::read(cert).unwrap()).unwrap();
    collector.http = client_builder().tls_certs_only([trusted]).build().unwrap();
    for url in [&mut collector.grpc, &mut collector.otlp, &mut collector.api] {
        *url = url.replace("http:", "https:");
    }
    assert_eq!(collector.judge(&script(1))["step_count"], 7);
    assert_eq!(collector.get("status")["refusals"][0]["subject"], "tls");
    let call = collector.http.post(format!(
        "{}/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        collector.grpc
    ));
    let reply = call.header("content-type", "application/grpc").body(vec![0; 5]).send().unwrap();
    assert_eq!((reply.version(), reply.bytes().unwrap().len()), (reqwest::Version::HTTP_2, 5));
}
