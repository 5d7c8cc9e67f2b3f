//! What users' SQL, and clients of the engine's own ports, can reach and use up.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use super::{access, engine_pid, hello, refusal_to_start};
use crate::harness::{Collector, eventually};
use crate::load::script;

const SECRET: &str = "kept in a file";

/// Why the API refuses the query.
fn refusal(collector: &Collector, query: &str) -> String {
    let request = collector.http.post(collector.url("sql")).json(&json!({"query": query}));
    let response = request.send().unwrap();
    let (status, text) = (response.status(), response.text().unwrap());
    assert_eq!(status, 400, "{query}: {text}");
    text
}

/// Why the engine's own port refuses it.
fn refusal_on_port(collector: &Collector, user: &str, query: &str) -> String {
    let mut request = collector
        .http
        .post(format!("http://127.0.0.1:{}", access(collector, "http_port")))
        .body(query.to_owned());
    if !user.is_empty() {
        request = request.basic_auth(user, Some(access(collector, &format!("{user}_password"))));
    }
    let response = request.send().unwrap();
    let (status, text) = (response.status(), response.text().unwrap());
    assert!(!status.is_success() && text.contains("Code: "), "{query}: {text}");
    text
}

#[test]
fn a_reader_reaches_telemetry_and_nothing_else() {
    let mut collector = Collector::prepare("");
    collector.wrapper = vec![format!("SOME_TOKEN={SECRET}")];
    collector.launch();
    collector.judge(&script(1));
    assert_eq!(collector.scalar("SELECT count() FROM runs SETTINGS join_use_nulls = 1"), 1);

    // The second file is one that the engine itself may read.
    for name in ["data/secret", "data/engine/db/secret"] {
        let path = collector.path(name);
        fs::write(&path, format!("{SECRET} ${{data}}")).unwrap();
        let path = path.display();
        for query in [
            format!("SELECT file('{path}')"),
            format!("SELECT file('{path}', 'or this')"),
            format!("SELECT * FROM file('{path}', LineAsString)"),
            format!("SELECT * FROM default.`{path}`"),
            format!("SELECT * FROM filesystem('{path}')"),
            format!("SELECT 1 SETTINGS format_template_resultset = '{path}' FORMAT Template"),
            format!(
                "SELECT * FROM (SELECT formatRow('Template', 1) SETTINGS format_template_row = '{path}')"
            ),
            format!(
                "SELECT * FROM (SELECT formatRow('Protobuf', 1) SETTINGS output_format_schema = '{path}')"
            ),
            format!("SELECT 1 SETTINGS input_format_record_errors_file_path = '{path}'"),
            format!("SELECT 1 INTO OUTFILE '{path}'"),
        ] {
            assert!(!refusal(&collector, &query).contains(SECRET), "{query}");
            assert!(!refusal_on_port(&collector, "reader", &query).contains(SECRET), "{query}");
        }
    }
    assert!(refusal(&collector, "SELECT file('/etc/hostname')").contains("cannot read files"));
    let own_port = format!("http://127.0.0.1:{}/ping", access(&collector, "http_port"));
    let call_out =
        format!("SELECT * FROM url('{own_port}', LineAsString) SETTINGS http_max_tries = 1");
    for query in ["SELECT * FROM system.users", "SYSTEM STOP LISTEN HTTP", &call_out] {
        assert!(refusal(&collector, query).contains("ACCESS_DENIED"), "{query}");
    }
    let variables = fs::read(format!("/proc/{}/environ", engine_pid(&collector))).unwrap();
    assert!(!String::from_utf8_lossy(&variables).contains(SECRET));

    for query in ["SELECT 1", "SYSTEM STOP LISTEN HTTP"] {
        assert!(refusal_on_port(&collector, "", query).contains("USER_SESSION_LIMIT_EXCEEDED"));
    }
    let mut native =
        TcpStream::connect(format!("127.0.0.1:{}", access(&collector, "tcp_port"))).unwrap();
    native.write_all(&hello("default", "")).unwrap();
    let mut packet = [0];
    native.read_exact(&mut packet).unwrap();
    assert_eq!(packet, [2], "2 is an exception, and 0 a welcome");

    // The second wall holds even the writer, whom no grant or constraint does.
    let record_errors_in = |name: &str| {
        let path = collector.path(name);
        let query = format!(
            "SELECT * FROM format(CSV, 'a Int8', 'x') SETTINGS input_format_allow_errors_num = 5, \
             input_format_record_errors_file_path = '{}'",
            path.display()
        );
        collector.http.post(collector.clickhouse_url()).body(query).send().unwrap();
        path.exists()
    };
    assert!(record_errors_in("data/engine/db/errors"));
    let has_landlock = !collector.log().contains("is not confined");
    assert_eq!(record_errors_in("data/errors"), !has_landlock);
    if has_landlock {
        assert!(refusal_on_port(&collector, "writer", &call_out).contains("Permission denied"));
    }

    collector.stop();
    let users = collector.path("data/engine/users.d");
    fs::create_dir(&users).unwrap();
    let open =
        "<clickhouse><users><default><profile>default</profile></default></users></clickhouse>";
    fs::write(users.join("open.xml"), open).unwrap();
    assert!(refusal_to_start(&collector).contains("lets a client in without a password"));
}

#[test]
fn a_query_is_bounded_and_a_server_needs_a_reader() {
    let host = Collector::start();
    host.flush();
    let without_reader =
        Collector::with_config(&format!("clickhouse: {{url: '{}'}}", host.clickhouse_url()));
    without_reader.judge(&script(1));
    let advice = refusal(&without_reader, "SELECT * FROM system.users");
    assert!(advice.contains("GRANT SELECT ON spanwarden.*") && advice.contains("reader_user"));
    drop(without_reader);

    // Its reader has no limits of its own.
    let on_server = Collector::on_server(&host.clickhouse_url(), "");
    for collector in [&host, &on_server] {
        let limits = "SELECT (getSetting('max_execution_time'), getSetting('max_memory_usage'), getSetting('readonly'))";
        assert_eq!(collector.scalar(limits), json!([60, 2_u64 << 30, 2]));
        for change in [
            "max_execution_time = 0",
            "max_threads = 1, max_execution_time = DEFAULT",
            "/* */ `max_\\x6demory_usage`=0",
            "readonly = DEFAULT",
            "profile = 'default'",
        ] {
            let why = refusal(collector, &format!("select 1 settings {change}"));
            assert!(why.contains("a query may not change"), "{why}");
        }
        assert_eq!(collector.scalar("SELECT 'settings, profile?'"), "settings, profile?");
        let huge = "SELECT sum(number) FROM numbers(5e8) SETTINGS max_block_size = 500000000";
        assert!(refusal(collector, huge).contains("MEMORY_LIMIT_EXCEEDED"));

        let endless =
            "SELECT sum(sleepEachRow(0.1)) FROM system.numbers SETTINGS max_block_size = 1";
        let body = json!({"query": endless}).to_string();
        let mut client = TcpStream::connect(collector.api.trim_start_matches("http://")).unwrap();
        let head = "POST /api/v1/sql HTTP/1.1\r\nhost: localhost\r\ncontent-length";
        write!(client, "{head}: {}\r\n\r\n{body}", body.len()).unwrap();
        let running_for = || {
            let query = "SELECT elapsed FROM system.processes WHERE query LIKE 'SELECT sum(sleep%'";
            host.as_writer(query).trim().parse().ok().map(Duration::from_secs_f64)
        };
        eventually("the query", running_for);
        drop(client);
        eventually("its end", || match running_for() {
            Some(time) if time.as_secs() > 55 => panic!("only the time limit ends it"),
            Some(_) => None,
            None => Some(()),
        });
    }
    for change in ["max_execution_time = 0", "max_execution_time = 601", "max_memory_usage = 0"] {
        let why = refusal_on_port(&host, "reader", &format!("SELECT 1 SETTINGS {change}"));
        assert!(why.contains("SETTING_CONSTRAINT_VIOLATION"), "{why}");
    }
}
