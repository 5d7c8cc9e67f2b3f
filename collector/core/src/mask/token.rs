//! Credentials that their issuers made recognisable by a prefix.

use super::escape::{run_end, starts_word};
use super::{Hit, value};

/// A body is judged by this much of it, so that hostile text costs a bounded amount a prefix.
const SAMPLE_BYTES: usize = 96;

pub struct Format {
    pub prefixes: &'static [&'static str],
    kind: &'static str,
    /// What the body holds beside letters and digits.
    symbols: &'static str,
    min_body: usize,
}

const fn format(
    kind: &'static str,
    prefixes: &'static [&'static str],
    symbols: &'static str,
    min_body: usize,
) -> Format {
    Format { prefixes, kind, symbols, min_body }
}

const AWS: &str = "aws_access_key";
const JWT: &str = "jwt";

pub const FORMATS: &[Format] = &[
    format(AWS, &["AKIA", "ASIA"], "", 16),
    format(JWT, &["eyJ"], "-_", 10),
    format("age_key", &["AGE-SECRET-KEY-1"], "", 50),
    format("anthropic_key", &["sk-ant-"], "-_", 20),
    format("atlassian_token", &["ATATT3"], "-_=", 40),
    format("databricks_token", &["dapi"], "", 32),
    format("digitalocean_token", &["dop_v1_", "doo_v1_", "dor_v1_"], "", 40),
    format("docker_token", &["dckr_pat_"], "-_", 20),
    format("github_token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "", 30),
    format("github_token", &["github_pat_"], "_", 30),
    format("gitlab_token", &["glpat-", "glrt-", "gldt-", "glptt-"], "-_", 20),
    format("google_key", &["AIza"], "-_", 35),
    format("google_token", &["ya29.", "GOCSPX-"], "-_.", 24),
    format("grafana_token", &["glsa_", "glc_"], "_+/=", 30),
    format("groq_key", &["gsk_"], "", 40),
    format("huggingface_token", &["hf_"], "", 30),
    format("langsmith_key", &["lsv2_"], "_", 30),
    format("linear_key", &["lin_api_"], "", 30),
    format("notion_token", &["ntn_"], "", 40),
    format("npm_token", &["npm_"], "", 36),
    format("openai_key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], "-_", 20),
    format("api_key", &["sk-"], "-_", 20),
    format("perplexity_key", &["pplx-"], "", 40),
    format("pypi_token", &["pypi-AgE"], "-_", 40),
    format("replicate_token", &["r8_"], "", 35),
    format("sendgrid_key", &["SG."], "-_.", 60),
    format("shopify_token", &["shpat_", "shpss_", "shpca_"], "", 32),
    format("slack_token", &["xoxb-", "xoxp-", "xoxa-", "xoxe-", "xoxs-", "xapp-"], "-", 20),
    format("spanwarden_token", &["swop_"], "", 40),
    format("stripe_key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_"], "", 16),
    format("tavily_key", &["tvly-"], "-", 30),
    format("vault_token", &["hvs.", "hvb."], "-_", 24),
    format("webhook_secret", &["whsec_"], "+/=", 24),
    format("webhook_url", &["hooks.slack.com/services/", "discord.com/api/webhooks/"], "/-_", 30),
    format("xai_key", &["xai-"], "", 40),
];

/// The token whose prefix, in any letter case, was seen from `start` to `body`.
pub fn verify(text: &str, start: usize, body: usize, format: &Format) -> Option<Hit<'static>> {
    if !format.prefixes.contains(&&text[start..body]) || !starts_word(text, start) {
        return None;
    }
    let belongs = |char: char| char.is_ascii_alphanumeric() || format.symbols.contains(char);
    let sample = &text[body..run_end(text, body, SAMPLE_BYTES, belongs)];
    if sample.len() < format.min_body {
        return None;
    }
    let end = match format.kind {
        JWT => jwt_end(text, start)?,
        AWS if sample.len() == 16 && sample == sample.to_ascii_uppercase() => body + 16,
        AWS => return None,
        _ if value::is_generated(sample) => run_end(text, body, usize::MAX, belongs),
        _ => return None,
    };
    let token = text[start..end].trim_end_matches('.');
    Some(Hit::secret(start..start + token.len(), format.kind))
}

fn jwt_end(text: &str, start: usize) -> Option<usize> {
    // Starting again inside a segment would read it once for every dash.
    if text[..start].ends_with(['-', '_']) {
        return None;
    }
    let belongs = |char: char| char.is_ascii_alphanumeric() || matches!(char, '-' | '_');
    let mut end = run_end(text, start, usize::MAX, belongs);
    let mut segments = 1;
    // A signed token has three segments and an encrypted one five.
    while segments < 5 && text[end..].starts_with('.') {
        end = run_end(text, end + 1, usize::MAX, belongs);
        segments += 1;
    }
    (segments >= 3 && end - start >= 36).then_some(end)
}
