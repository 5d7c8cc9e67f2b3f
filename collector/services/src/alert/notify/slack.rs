//! Messages for a Slack incoming webhook.
//!
//! Slack takes 50 blocks a message and 3,000 characters a text. Every mention and link is written
//! in angle brackets, which are escaped, and `verbatim` keeps Slack from finding any by itself.

use serde_json::{Value, json};

use crate::alert::model::{Alert, AlertState};

const MAX_SHOWN: usize = 10;
const MAX_TEXT: usize = 1200;
const MAX_URL: usize = 1200;

pub fn message(alerts: &[Alert], public_url: &str) -> Value {
    let mut blocks = Vec::new();
    for alert in alerts.iter().take(MAX_SHOWN) {
        let mut text = format!("*{}*\n{}", heading(alert), inert(&alert.summary, MAX_TEXT));
        if !alert.description.is_empty() {
            text += &format!("\n```{}```", inert(&alert.description.replace('`', "'"), MAX_TEXT));
        }
        let page = link(&format!("{public_url}{}", alert.path), "Open in Spanwarden");
        let links = [page, link(&alert.runbook_url, "Runbook")];
        blocks.push(json!({"type": "section", "text": markup(&text)}));
        blocks.extend(note(&links.into_iter().flatten().collect::<Vec<_>>().join(" · ")));
    }
    if alerts.len() > MAX_SHOWN {
        let words = format!("and {} more", alerts.len() - MAX_SHOWN);
        blocks.extend(note(&link(&format!("{public_url}/alerts"), &words).unwrap_or(words)));
    }
    // What a phone shows.
    let text = alerts.first().map(|it| format!("{}: {}", heading(it), inert(&it.summary, 300)));
    json!({"text": text, "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
}

fn heading(alert: &Alert) -> String {
    match alert.state {
        AlertState::Resolved => format!("Resolved: {}", inert(&alert.rule, 200)),
        _ => format!("{} ({})", inert(&alert.rule, 200), alert.severity),
    }
}

fn markup(text: &str) -> Value {
    json!({"type": "mrkdwn", "text": text, "verbatim": true})
}

fn note(text: &str) -> Option<Value> {
    (!text.is_empty()).then(|| json!({"type": "context", "elements": [markup(text)]}))
}

fn link(url: &str, words: &str) -> Option<String> {
    // Parsing encodes the angle brackets that would end the link.
    let url = url::Url::parse(url).ok()?.as_str().replace('|', "%7C").replace('&', "&amp;");
    (url.len() <= MAX_URL).then(|| format!("<{url}|{words}>"))
}

/// Untrusted text on one line of at most `limit` bytes, with nothing that mentions or links.
fn inert(text: &str, limit: usize) -> String {
    let mut out = String::new();
    for letter in text.replace("://", "[:]//").chars() {
        if out.len() + "&amp;…".len() > limit {
            out.push('…');
            break;
        }
        match letter {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            // Servers that take Slack's format, such as Mattermost, act on a bare @channel.
            '@' => out.push_str("@\u{200b}"),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            _ if letter.is_control() => out.push(' '),
            _ => out.push(letter),
        }
    }
    out
}
