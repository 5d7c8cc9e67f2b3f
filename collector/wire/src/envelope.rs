//! A request of any signal with its items left encoded. The three signals nest alike.

use bytes::Bytes;
use prost::Message;
use spanwarden_core::otlp::Origin;

/// An item's key and length, at the least.
const FRAMING_BYTES: usize = 2;

#[derive(Clone, PartialEq, Message)]
pub struct Envelope {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<ResourceGroup>,
}

#[derive(Clone, PartialEq, Message)]
struct ResourceGroup {
    #[prost(bytes = "bytes", optional, tag = "1")]
    resource: Option<Bytes>,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<ScopeGroup>,
    #[prost(string, tag = "3")]
    schema_url: String,
}

#[derive(Clone, PartialEq, Message)]
struct ScopeGroup {
    #[prost(bytes = "bytes", optional, tag = "1")]
    scope: Option<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
    #[prost(string, tag = "3")]
    schema_url: String,
}

impl Envelope {
    /// Adds encoded spans, log records or metrics of one origin.
    pub fn add(&mut self, origin: Origin, items: Vec<Bytes>) {
        let scope = origin.scope.map(|scope| scope.encode_to_vec().into());
        self.resources.push(ResourceGroup {
            resource: origin.resource.map(|resource| resource.encode_to_vec().into()),
            scopes: vec![ScopeGroup { scope, items, schema_url: origin.scope_schema_url }],
            schema_url: origin.resource_schema_url,
        });
    }

    pub fn items(&self) -> usize {
        self.resources.iter().flat_map(|it| &it.scopes).map(|it| it.items.len()).sum()
    }

    /// The same items in requests of about `max_bytes`. A larger item goes alone.
    pub fn split(self, max_bytes: usize) -> Vec<Self> {
        let (mut parts, mut bytes) = (Vec::<Self>::new(), 0);
        for mut resource in self.resources {
            for mut scope in std::mem::take(&mut resource.scopes) {
                let items = std::mem::take(&mut scope.items);
                let group = ResourceGroup { scopes: vec![scope], ..resource.clone() };
                for (index, item) in items.into_iter().enumerate() {
                    let is_full =
                        parts.is_empty() || bytes + item.len() + FRAMING_BYTES > max_bytes;
                    if is_full {
                        parts.push(Self::default());
                        bytes = 0;
                    }
                    let Some(part) = parts.last_mut() else { continue };
                    if is_full || index == 0 {
                        bytes += group.encoded_len();
                        part.resources.push(group.clone());
                    }
                    bytes += item.len() + FRAMING_BYTES;
                    if let Some(last) = part.resources.last_mut() {
                        last.scopes[0].items.push(item);
                    }
                }
            }
        }
        parts
    }
}
