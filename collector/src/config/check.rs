//! What the config's types alone do not catch.

use std::net::SocketAddr;
use std::time::Duration;

use bytesize::ByteSize;
use spanwarden_store::Retention;

use super::Config;

impl Config {
    pub(super) fn problems(&self) -> Vec<String> {
        let Self { listen, auth, retention, limits, .. } = self;
        let mut problems = self.alerts.problems();
        let mut require = |holds: bool, problem: &str| {
            if !holds {
                problems.push(problem.to_owned());
            }
        };
        let exposed = |address: SocketAddr| !address.ip().is_loopback();
        require(
            auth.ingest_token.is_some()
                || ![listen.otlp_grpc, listen.otlp_http, listen.api].into_iter().any(exposed),
            "auth.ingest_token: needed, because a listener is not on loopback",
        );
        require(
            auth.read_token.is_some() || !exposed(listen.api),
            "auth.read_token: needed, because the API is not on loopback",
        );
        require(
            [&auth.ingest_token, &auth.read_token]
                .into_iter()
                .flatten()
                .all(|token| fits_a_header(token.expose())),
            "auth: a token is empty, or has a space at an end or a character outside ASCII",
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
            auth.operate_token_sha256
                .as_ref()
                .is_none_or(|hash| hex::decode(hash).is_ok_and(|hash| hash.len() == 32)),
            "auth.operate_token_sha256: expected the token's SHA-256 as 64 hex digits, not the token",
        );
        require(
            self.public_url
                .as_deref()
                .is_none_or(|text| url::Url::parse(text).is_ok_and(|url| url.has_host())),
            "public_url: expected a URL such as https://spanwarden.example.com",
        );
        // ClickHouse adds these to a 32-bit time, and deletes at once what overflows it.
        let sensible = Duration::from_hours(1)..=Duration::from_hours(24 * 366 * 30);
        let Retention { runs, spans, logs, metrics, content, media } = retention;
        require(
            [runs, spans, logs, metrics, content, media]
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

/// Any other token could never be presented.
fn fits_a_header(token: &str) -> bool {
    !token.is_empty() && token.trim() == token && token.bytes().all(|it| matches!(it, b' '..=b'~'))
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
