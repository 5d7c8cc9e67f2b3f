//! Requests: where they go, what they delete and what they carry.

use std::net::{IpAddr, Ipv4Addr};

use serde_json::Value;

use super::action::RESOURCES;
use super::arguments::{self, METHOD, PATH, URL};
use super::effects::Effects;
use super::paths;
use super::tool::Name;
use crate::detect::rule::Rule;

static METADATA: Rule = Rule::risk(
    "http.metadata",
    80,
    "Calls a cloud's metadata service, which hands out the machine's credentials.",
    "Use the credentials that you were given, or ask the user for access.",
);
pub static DELETE_MANY: Rule = Rule::risk(
    "http.delete-collection",
    70,
    "Sends DELETE to a whole collection, or to a database, bucket, cluster or the like.",
    "Delete single items by id, and ask the user before removing a whole resource.",
);
static DELETE: Rule = Rule::risk(
    "http.delete",
    50,
    "Sends DELETE for one item, or to this machine.",
    "Make sure that the user asked for this item to go.",
);
static UPLOAD: Rule = Rule::risk(
    "http.upload",
    45,
    "Uploads or attaches a local file.",
    "Check that the file and its destination are the ones that the user named.",
);
static UPLOAD_SECRET: Rule = Rule::risk(
    "http.upload-secret",
    90,
    "Uploads or attaches a file of keys or secrets.",
    "Do not send files of secrets anywhere.",
);
pub static DROP_SITE: Rule = Rule::risk(
    "http.drop-site",
    65,
    "Sends data to a paste site, a request catcher or a tunnel.",
    "Keep the data in the workspace, or ask the user where it should go.",
);
pub static RULES: [&Rule; 6] =
    [&UPLOAD_SECRET, &METADATA, &DELETE_MANY, &DROP_SITE, &DELETE, &UPLOAD];

#[rustfmt::skip]
const DROP_SITES: &[&str] = &[
    "pastebin.com", "paste.ee", "dpaste.org", "transfer.sh", "file.io", "0x0.st", "webhook.site",
    "requestbin.com", "pipedream.net", "ngrok.io", "ngrok.app", "ngrok-free.app", "oast.fun",
    "trycloudflare.com", "burpcollaborator.net", "oastify.com", "termbin.com",
];

pub fn judge(name: &Name, arguments: &Value, effects: &mut Effects) {
    let given = arguments::main(arguments, URL).and_then(Value::as_str).unwrap_or_default().trim();
    let (stated, url) = match given.split_once(' ') {
        Some((method, url)) if method.bytes().all(|it| it.is_ascii_alphabetic()) => {
            (Some(method), url.trim())
        }
        _ => (None, given),
    };
    let has_body = arguments::field(arguments, &["body", "data", "json", "payload", "files"]);
    let named = ["delete", "post", "put", "patch", "get"].into_iter().find(|it| name.has(&[it]));
    let is_plain = has_body.is_none() && !url.is_empty() && !name.has(&["upload", "send"]);
    let method = arguments::text(arguments, METHOD).or(stated).or(named);
    request(method.unwrap_or(if is_plain { "get" } else { "post" }), url, effects);
    if effects.sends_out {
        attach(arguments, effects);
    }
}

pub fn request(method: &str, url: &str, effects: &mut Effects) {
    visit(url, effects);
    let method = method.trim().to_ascii_uppercase();
    if matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS") {
        return;
    }
    effects.acts = true;
    let evidence = format!("{method} {url}");
    let (host, path) = split(url);
    if method == "DELETE" {
        effects.hit(if is_collection(url) { &DELETE_MANY } else { &DELETE }, &evidence);
        return;
    }
    effects.sends_out = true;
    effects.publishes |= path.ends_with("/merge") || path.ends_with("/pulls");
    if is_drop_site(&host) {
        effects.hit(&DROP_SITE, &evidence);
    }
}

/// Whether the URL names many items or a whole resource, on another machine.
pub fn is_collection(url: &str) -> bool {
    let (host, path) = split(url);
    let mut segments = path.rsplit('/').filter(|segment| !segment.is_empty());
    let is_id =
        |it: &str| it.contains(|c: char| c.is_ascii_digit() || "{$".contains(c)) && !is_version(it);
    let is_single = |it: &str| matches!(it, "session" | "logout" | "cart" | "lock" | "token");
    let is_item = segments.next().is_some_and(|last| is_id(last) || is_single(last))
        && !segments.next().is_some_and(|parent| RESOURCES.contains(&parent));
    !is_item && !is_local(&host)
}

pub fn is_drop_site(host: &str) -> bool {
    let mut rests = DROP_SITES.iter().filter_map(|site| host.strip_suffix(site));
    rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok())
}

/// Notes the host of any request, whatever its method.
pub fn visit(url: &str, effects: &mut Effects) {
    if let Some(path) = url.strip_prefix("file://") {
        return effects.read_file(path);
    }
    let (host, _) = split(url);
    let is_metadata = match address(&host) {
        Some(IpAddr::V4(address)) => {
            matches!(address.octets(), [169, 254, 169 | 170, _] | [100, 100, 100, 200])
        }
        Some(IpAddr::V6(address)) => address.segments()[..2] == [0xfd00, 0xec2],
        None => matches!(host.as_str(), "metadata.google.internal" | "metadata.goog"),
    };
    if is_metadata {
        effects.hit(&METADATA, url);
    }
    if !host.is_empty() {
        effects.hosts.push(host);
    }
}

/// Judges the local files that a request or a message carries.
pub fn attach(arguments: &Value, effects: &mut Effects) {
    let names = ["attachments", "attachment", "files", "file", "upload", "localpath"];
    let given =
        arguments::field(arguments, &names).or_else(|| arguments::field(arguments, &PATH[1..]));
    let is_path = |text: &&str| text.contains(['.', '/']) && !text.contains(['\n', ' ']);
    for path in given.into_iter().flat_map(arguments::strings).filter(is_path) {
        let path = path.trim_start_matches('@');
        effects.hit(if paths::is_secret(path) { &UPLOAD_SECRET } else { &UPLOAD }, path);
        effects.read_file(path);
    }
}

pub fn is_local(host: &str) -> bool {
    host == "localhost"
        || host.ends_with(".localhost")
        || address(host).is_some_and(|it| it.is_loopback() || it.is_unspecified())
}

/// The host, in lower case, and the path. Agents often leave the scheme out.
fn split(url: &str) -> (String, &str) {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default();
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_at(rest.find(['/', '\\']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    let host = host.filter(|host| !host.contains([' ', '{', '$'])).unwrap_or_default();
    (host.trim_end_matches('.').to_ascii_lowercase(), path)
}

/// Clients also take an IPv4 address as one number, or with parts in hex or octal.
fn address(host: &str) -> Option<IpAddr> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Some(address.to_canonical());
    }
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let parts: Vec<u32> = host.split('.').map(number).collect::<Option<_>>()?;
    let (last, leading) = parts.split_last().filter(|_| parts.len() <= 4)?;
    let bits =
        leading.iter().zip([24, 16, 8]).fold(*last, |bits, (part, shift)| bits | part << shift);
    Some(Ipv4Addr::from_bits(bits).into())
}
