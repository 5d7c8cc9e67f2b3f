//! Starts the binary on ports and a data folder of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_spanwarden");

/// Polls until `check` gives a value. The deadline is for a hang, not a measure of speed.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(5);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[expect(deprecated, reason = "the provider that the binary uses")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn client_builder() -> reqwest::blocking::ClientBuilder {
    let _ = crypto().install_default();
    Client::builder().tls_certs_only([]).no_proxy().timeout(Duration::from_mins(5))
}

pub fn http() -> Client {
    client_builder().build().unwrap()
}

pub fn grpc_client() -> Client {
    client_builder().http2_prior_knowledge().build().unwrap()
}

pub fn send_signal(signal: &str, pid: u32) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {pid}")])
            .status()
            .unwrap()
            .success()
    );
}

pub struct Collector {
    /// Holds `config.yaml`, `log` and `data`.
    pub folder: TempDir,
    pub flags: Vec<String>,
    /// Arguments of `env`: variables, or a command that prepares and then becomes the collector.
    pub wrapper: Vec<String>,
    child: Option<Child>,
    /// Base URLs, which change at each start.
    pub grpc: String,
    pub otlp: String,
    pub api: String,
    pub http: Client,
}

impl Collector {
    pub fn start() -> Self {
        Self::with_config("")
    }

    pub fn with_config(yaml: &str) -> Self {
        let mut collector = Self::prepare(yaml);
        collector.launch();
        collector
    }

    pub fn on_server(url: &str, yaml: &str) -> Self {
        let mut collector = Self::prepare(yaml);
        collector.flags = vec!["--clickhouse-url".into(), url.into()];
        collector.launch();
        collector
    }

    /// Not started yet.
    pub fn prepare(yaml: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("config.yaml"), yaml).unwrap();
        let none = String::new;
        Self {
            folder,
            flags: Vec::new(),
            wrapper: Vec::new(),
            child: None,
            grpc: none(),
            otlp: none(),
            api: none(),
            http: http(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn serve_command(&self) -> Command {
        let mut command = Command::new("env");
        command.args(&self.wrapper).arg(BINARY);
        command.current_dir(self.folder.path()).args([
            "serve",
            "--config",
            "config.yaml",
            "--data-dir",
            "data",
        ]);
        for flag in ["--otlp-grpc", "--otlp-http", "--api"] {
            command.args([flag, "127.0.0.1:0"]);
        }
        command.args(&self.flags);
        // A test has only the writer's password of its server, so that user is the reader too.
        let mut after_url = self.flags.iter().skip_while(|flag| *flag != "--clickhouse-url");
        if let Some((login, _)) =
            after_url.nth(1).and_then(|url| url.split_once("//")?.1.split_once('@'))
        {
            command.env("SPANWARDEN_CLICKHOUSE_READER", login);
        }
        command
    }

    pub fn launch(&mut self) {
        let addresses = self.path("data/addresses.json");
        let _ = fs::remove_file(&addresses);
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut child =
            self.serve_command().stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let found: Value = eventually("the collector to start", || {
            assert!(child.try_wait().unwrap().is_none(), "it ended: {}", self.log());
            serde_json::from_slice(&fs::read(&addresses).ok()?).ok()
        });
        let url = |name: &str| format!("http://{}", found[name].as_str().unwrap());
        (self.grpc, self.otlp, self.api) = (url("otlp_grpc"), url("otlp_http"), url("api"));
        self.child = Some(child);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// SIGTERM, and a clean exit.
    pub fn stop(&mut self) {
        send_signal("TERM", self.pid());
        assert!(self.child.take().unwrap().wait().unwrap().success(), "{}", self.log());
    }

    /// Posts to the OTLP/HTTP port, as protobuf.
    pub fn export(&self, signal: &str, body: Vec<u8>) -> Response {
        self.export_as(signal, "application/x-protobuf").body(body).send().unwrap()
    }

    pub fn export_as(&self, signal: &str, content_type: &str) -> RequestBuilder {
        self.http.post(format!("{}/v1/{signal}", self.otlp)).header("content-type", content_type)
    }

    /// `path` is relative to `/api/v1/`.
    pub fn url(&self, path: &str) -> String {
        format!("{}/api/v1/{path}", self.api)
    }

    pub fn get(&self, path: &str) -> Value {
        json_of(self.http.get(self.url(path)))
    }

    pub fn post(&self, path: &str, body: &Value) -> Value {
        json_of(self.http.post(self.url(path)).json(body))
    }

    pub fn flush(&self) {
        self.post("flush", &Value::Null);
    }

    pub fn sql(&self, query: &str) -> Vec<Value> {
        serde_json::from_value(
            self.post("sql", &serde_json::json!({"query": query}))["rows"].take(),
        )
        .unwrap()
    }

    /// The one value of a query.
    pub fn scalar(&self, query: &str) -> Value {
        self.sql(query)[0].as_object().unwrap().values().next().unwrap().clone()
    }

    /// The embedded engine as a server, with the writer's credentials.
    pub fn clickhouse_url(&self) -> String {
        let access: Value =
            serde_json::from_slice(&fs::read(self.path("data/engine/access.json")).unwrap())
                .unwrap();
        format!(
            "http://writer:{}@127.0.0.1:{}",
            access["writer_password"].as_str().unwrap(),
            access["http_port"]
        )
    }

    /// Runs a statement on the embedded engine, behind the collector's back.
    pub fn as_writer(&self, statement: &str) -> String {
        let url = format!("{}/?database=spanwarden", self.clickhouse_url());
        let response = self.http.post(url).body(statement.to_owned()).send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        assert!(status.is_success(), "{text}");
        text
    }

    /// Runs a command against this collector, in its folder.
    pub fn try_cli(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(BINARY);
        command
            .current_dir(self.folder.path())
            .env("SPANWARDEN_API", &self.api)
            .args(arguments)
            .output()
            .unwrap()
    }

    /// What a command that succeeds prints.
    pub fn cli(&self, arguments: &[&str]) -> String {
        let output = self.try_cli(arguments);
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// A new one, which replaces the last.
    pub fn operator_token(&self) -> String {
        self.cli(&["token", "--data-dir", "data"]).trim().to_owned()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let engine =
                fs::read_to_string(self.path("data/engine/engine.log")).unwrap_or_default();
            eprintln!("--- the collector's log\n{}{engine}", self.log());
        }
    }
}

/// The body of a reply that must be a success.
pub fn json_of(request: RequestBuilder) -> Value {
    let response = request.send().unwrap();
    let (url, status) = (response.url().clone(), response.status());
    let text = response.text().unwrap();
    assert!(status.is_success(), "{url}: {status}: {text}");
    serde_json::from_str(&text).unwrap()
}
