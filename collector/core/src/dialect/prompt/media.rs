//! The images and files in a message, which the reader of messages passes over.

use serde_json::Value as Json;

use super::ChatPart;

const KIND_KEYS: [&str; 6] =
    ["mime_type", "media_type", "mimeType", "mediaType", "modality", "type"];

/// `within` is the key under which `json` stands.
pub(super) fn find(json: &Json, within: &str, out: &mut Vec<ChatPart>) {
    match json {
        Json::String(text) => find_in_text(text, within, out),
        Json::Array(items) => items.iter().for_each(|item| find(item, within, out)),
        Json::Object(fields) => {
            let mut kinds = KIND_KEYS.iter().filter_map(|key| json[key].as_str());
            let is_image = kinds.any(|kind| kind.contains("image"));
            for (key, value) in fields {
                let bare = value.as_str().filter(|text| !text.contains([':', ' ']));
                match (key.as_str(), bare) {
                    ("data" | "content", Some(data)) if is_image => {
                        out.push(ChatPart::Image { base64: data.to_owned() });
                    }
                    ("url" | "uri" | "source", _) => {
                        find(value, if is_image { "image" } else { within }, out);
                    }
                    _ => find(value, key, out),
                }
            }
        }
        _ => {}
    }
}

fn find_in_text(text: &str, within: &str, out: &mut Vec<ChatPart>) {
    let known = out.len();
    out.extend(text.split("[media:").skip(1).filter_map(|rest| {
        let (hash, bytes) = rest.split_once(']')?.0.split_once(':')?;
        let is_hash = hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        Some(ChatPart::Media {
            hash: is_hash.then(|| hash.to_owned())?,
            bytes: bytes.parse().ok()?,
        })
    }));
    if out.len() > known {
        return;
    }
    if let Some((_, data)) =
        text.strip_prefix("data:image/").and_then(|it| it.split_once(";base64,"))
    {
        out.push(ChatPart::Image { base64: data.to_owned() });
    } else if within.starts_with("image") && text.starts_with("http") {
        out.push(ChatPart::Link { url: text.to_owned() });
    }
}
