//! What the config's types alone do not catch.

use std::time::Duration;

use bytesize::ByteSize;
use spanwarden_runtime::caller::Role;
use spanwarden_store::Retention;

use super::Config;

impl Config {
    pub(super) fn problems(&self) -> Vec<String> {
        let Self { listen, auth, retention, limits, .. } = self;
        let mut problems = self.alerts.problems();
        problems.extend(auth.problems());
        problems.extend(self.problems_of_projects());
        let mut require = |holds: bool, problem: &str| {
            if !holds {
                problems.push(problem.to_owned());
            }
        };
        let is_safe = |role: Role| auth.guards(role) || !listen.exposed().contains(&role);
        require(
            is_safe(Role::Ingest),
            "auth.ingest_token: needed, or a named ingest token, because a listener is not on loopback",
        );
        require(
            is_safe(Role::Read),
            "auth.read_token: needed, or a named read token or auth.oidc, because the API is not on loopback",
        );
        require(
            auth.oidc.is_none() || self.public_url.is_some() || listen.api.ip().is_loopback(),
            "public_url: needed, because the sign-in provider sends people back there",
        );
        require(
            self.fingerprint_key.as_ref().is_none_or(|key| !key.expose().is_empty()),
            "fingerprint_key: is empty; leave it out to have one made",
        );
        require(
            self.data_dir.as_ref().is_none_or(|path| !path.as_os_str().is_empty()),
            "data_dir: is empty; leave it out for the default",
        );
        let (grpc, http, api) = (listen.otlp_grpc, listen.otlp_http, listen.api);
        require(
            [(grpc, http), (http, api), (api, grpc)].iter().all(|(a, b)| a != b || a.port() == 0),
            "listen: otlp_grpc, otlp_http and api each need a port of their own",
        );
        require(!self.runs.idle_timeout.is_zero(), "runs.idle_timeout: must be above zero");
        require(
            self.public_url
                .as_deref()
                .is_none_or(|text| url::Url::parse(text).is_ok_and(|url| url.has_host())),
            "public_url: expected a URL such as https://spanwarden.example.com",
        );
        // ClickHouse adds these to a 32-bit time, and deletes at once what overflows it.
        let sensible = Duration::from_hours(1)..=Duration::from_hours(24 * 366 * 30);
        let Retention { runs, spans, logs, metrics, content, media, audit } = retention;
        require(
            [runs, spans, logs, metrics, content, media, audit]
                .into_iter()
                .flatten()
                .all(|time| sensible.contains(time)),
            "retention: each time must be between 1h and 30y (a month is `M`, a minute `m`)",
        );
        require(
            (ByteSize::kib(1)..=ByteSize::gib(1)).contains(&limits.request_size),
            "limits.request_size: must be between 1KiB and 1GiB",
        );
        require(
            limits.journal_size >= ByteSize::kib(1),
            "limits.journal_size: must be at least 1KiB",
        );
        require(
            limits.open_runs_memory >= ByteSize::mib(1),
            "limits.open_runs_memory: must be at least 1MiB",
        );
        let cluster = self.clickhouse.cluster.as_ref();
        require(
            cluster.is_none() || self.clickhouse.url.is_some(),
            "clickhouse.cluster: needs clickhouse.url too",
        );
        problems.extend(cluster.and_then(|cluster| cluster.problem()).map(str::to_owned));
        problems.extend(self.forward.as_ref().and_then(|forward| forward.problem()));
        problems
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;
    use spanwarden_runtime::yaml;

    #[test]
    fn settings_that_cannot_work_are_named() {
        for (text, key) in [
            ("auth: {read_token: 'pasted '}", "auth:"),
            ("fingerprint_key: ${env:UNSET:-}", "fingerprint_key:"),
            ("projects: {default: {}}", "projects.default:"),
            ("projects: {a-b: {}, a_b: {}}", "projects:"),
            ("{clickhouse: {reader_user: r}, projects: {a: {reader_user: r}}}", "projects:"),
            ("auth: {tokens: [{name: ana, role: read, sha256: secret}]}", "auth.tokens[0].sha256:"),
            ("auth: {oidc: {issuer: 'http://id.example.com'}}", "auth.oidc.issuer:"),
            ("data_dir: ''", "data_dir:"),
            ("listen: {api: '127.0.0.1:4318'}", "listen:"),
            ("runs: {idle_timeout: 0s}", "runs.idle_timeout:"),
            ("forward: {url: 'http://tempo:4318', signals: []}", "forward.signals:"),
        ] {
            let problems = yaml::parse::<Config>(text, &|_| None).unwrap().problems();
            assert!(matches!(&problems[..], [only] if only.starts_with(key)), "{problems:?}");
        }
    }
}
