//! How Grafana reaches ClickHouse: always as the read-only user.

use std::path::Path;

use anyhow::Context;
use serde_json::{Value, json};
use spanwarden_runtime::data_dir;
use spanwarden_runtime::project::Project;
use spanwarden_store::engine::Access;
use spanwarden_store::{Connection, DATABASE, Login, how_to_add_a_reader};

use super::{PLUGIN, title, uid};

pub struct DataSource {
    pub host: String,
    pub port: u16,
    protocol: &'static str,
    secure: bool,
    path: String,
    pub login: Login,
    pub(super) project: Project,
}

impl DataSource {
    /// That of the collector with these settings, as seen from its own machine.
    pub fn of(
        settings: &spanwarden_store::Settings,
        data_dir: &Path,
        project: &Project,
    ) -> anyhow::Result<Self> {
        if let Some(server) = Connection::to_server(settings, project)? {
            return Self::of_server(server);
        }
        let access = Access::of(&data_dir::make_private(data_dir)?, std::slice::from_ref(project))?;
        let further = settings.reader_host.filter(|host| !host.is_unspecified());
        Ok(Self {
            host: further.map_or_else(|| "127.0.0.1".into(), |host| host.to_string()),
            port: access.tcp_port,
            protocol: "native",
            secure: false,
            path: String::new(),
            login: access.reader(project),
            project: project.clone(),
        })
    }

    fn of_server(server: Connection) -> anyhow::Result<Self> {
        let login = server.reader.with_context(|| {
            format!(
                "Grafana runs any query that a viewer sends, so it needs a read-only user: {}",
                how_to_add_a_reader(&server.project)
            )
        })?;
        let url = url::Url::parse(&server.url)?;
        Ok(Self {
            host: url.host_str().context("clickhouse.url: no host")?.into(),
            port: url.port_or_known_default().context("clickhouse.url: no port")?,
            protocol: "http",
            secure: url.scheme() == "https",
            path: url.path().trim_matches('/').into(),
            login,
            project: server.project,
        })
    }

    /// The form that both Grafana's API and its provisioning files take.
    pub fn definition(&self) -> Value {
        // The plugin joins host and port with a bare colon.
        let is_ipv6 = self.host.parse::<std::net::Ipv6Addr>().is_ok();
        let host = if is_ipv6 { format!("[{}]", self.host) } else { self.host.clone() };
        let database = self.project.identifier(DATABASE);
        let otel = |table: &str| json!({"defaultDatabase": database, "defaultTable": table, "otelEnabled": true, "otelVersion": "latest"});
        json!({
            "name": title(&self.project),
            "uid": uid(&self.project),
            "type": PLUGIN,
            "access": "proxy",
            "jsonData": {
                "host": host,
                "port": self.port,
                "protocol": self.protocol,
                "secure": self.secure,
                "path": self.path,
                "username": self.login.user,
                "defaultDatabase": database,
                "logs": otel("otel_logs"),
                "traces": otel("otel_traces"),
            },
            "secureJsonData": {"password": self.login.password.expose()},
        })
    }
}
