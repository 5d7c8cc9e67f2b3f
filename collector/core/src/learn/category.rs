//! Whose trouble an error is.

use super::error::Bucket;
use crate::detect::pattern::pattern;
use crate::model::named_enum;

named_enum! {
    Category {
        /// The request, its data or the account: a record that does not exist, a refused payment.
        User = "user",
        /// A model provider or another service: limits, outages, time-outs.
        Provider = "provider",
        /// A bug in the agent's own code, tools, credentials or environment.
        Harness = "harness",
        /// The model wrote a call, query or program that could not work.
        Model = "model",
        Unknown = "unknown",
    }
}

pattern! {
    ACCOUNT = r"(?i)exceeded\x20your|insufficient.?quota|credit\x20balance|billing|content.?(filter|policy)|cancell?ed\x20by|user\x20(abort|cancel|reject)"
}
pattern! {
    OUTAGE = r"(?i)timed?.?out|deadline|temporar|service.?unavailable|overloaded|rate.?limit|too\x20many\x20requests|throttl|bad\x20gateway
    | connection.?(reset|refused|closed|error|aborted)|ECONN|ENOTFOUND|internal.?server|upstream|name\x20resolution"
}
pattern! {
    SETUP = r"(?i)no\x20module\x20named|cannot\x20find\x20module|command\x20not\x20found|api.?key|unauthori[sz]ed|authenticat|credential|permission.?denied|forbidden
    | context.?(length|window)|too\x20long|out\x20of\x20memory|no\x20space\x20left|never_ended"
}
pattern! {
    BAD_CALL = r"(?i)validation.?error|unexpected\x20keyword|required\x20(positional|argument|parameter|property)|invalid\x20(tool|argument|parameter|json|input)
    | (unknown|no\x20such|not\x20a\x20valid)\x20(tool|function|column|table)|syntax.?error|malformed|does\x20not\x20match\x20format|unconverted\x20data
    | max\w*.?(turns|steps|iterations)|recursion.?limit|ModelBehavior|OutputParser"
}
pattern! {
    BUG = r"^(Key|Attribute|Type|Name|Index|Import|ZeroDivision|UnboundLocal|Reference|Range|Assertion|NotImplemented|Recursion|JSONDecode|Unicode\w+)Error
    | ^(NullPointer|ClassCast|IllegalState|\w*IndexOutOfBounds)Exception | panic | nil\x20pointer | Segmentation\x20fault"
}
pattern! {
    REFUSAL = r"(?i)not.?found|\bno\x20[\w\x20]*found|not\x20exist|doesn't\x20exist|no\x20such|already|not\x20(enough|available|allowed|eligible)
    | insufficient|declined|expired|cannot\x20be|(should|must)\x20(be|match)|out\x20of\x20stock"
}

impl Category {
    /// A first guess, which a person or a model can correct.
    pub fn of(bucket: &Bucket) -> Self {
        let text = bucket.text();
        let says = |words: &regex::bytes::Regex| words.is_match(text.as_bytes());
        match bucket.status {
            _ if says(&ACCOUNT) => Self::User,
            402 => Self::User,
            408 | 429 | 500.. => Self::Provider,
            401 | 403 | 413 => Self::Harness,
            _ if says(&SETUP) => Self::Harness,
            // Whatever else goes wrong in a command or a query, the model wrote it.
            _ if bucket.runs_code && !text.contains("onnection") => Self::Model,
            _ if says(&OUTAGE) => Self::Provider,
            // The harness builds the request to a model.
            400.. if !bucket.provider.is_empty() => Self::Harness,
            _ if says(&BAD_CALL) => Self::Model,
            _ if says(&BUG) => Self::Harness,
            400 | 422 => Self::Model,
            404 | 409 | 410 => Self::User,
            _ if says(&REFUSAL) => Self::User,
            _ => Self::Unknown,
        }
    }
}
