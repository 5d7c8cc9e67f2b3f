//! Names of variables, fields, flags and attributes whose values are secret.

/// Only the end of a name says what it holds.
const TAIL_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Password,
    Secret,
    Token,
    Key,
    Authorization,
    Cookies,
}

impl Holds {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Password => "password",
            Self::Secret => "secret",
            Self::Token | Self::Authorization => "token",
            Self::Key => "api_key",
            Self::Cookies => "cookie",
        }
    }
}

/// Every secret name ends in one of these.
pub const ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "key_base",
    "key-data",
    "credential",
    "credentials",
    "auth",
    "authorization",
    "cookie",
    "sig",
    "-signature",
];

const SECRET_KEYS: &str = "api secret access private auth signing encryption master account \
    license app application client subscription service admin session shared hmac";
/// Tokens that page through results or belong to a tokenizer.
const PLAIN_TOKENS: &str = "page next continuation pagination cursor sync resume idempotency \
    cancellation eos bos pad unk sep cls mask stop first last per";
const PASS_OWNERS: &str = "db database smtp mail user admin root mysql pg redis ftp ssh proxy \
    auth default store key require";

/// The end of a name in lower case, without separators.
struct Tail {
    bytes: [u8; TAIL_BYTES],
    start: usize,
}

impl Tail {
    fn of(name: &str) -> Self {
        let mut tail = Self { bytes: [0; TAIL_BYTES], start: TAIL_BYTES };
        for byte in name.bytes().rev().filter(u8::is_ascii_alphabetic).take(TAIL_BYTES) {
            tail.start -= 1;
            tail.bytes[tail.start] = byte.to_ascii_lowercase();
        }
        tail
    }

    fn ends(&self, ending: &str) -> bool {
        self.bytes.ends_with(ending.as_bytes())
    }

    /// Whether it ends in one of `words` and then `ending`.
    fn qualifies(&self, words: &str, ending: &str) -> bool {
        let rest = self.bytes.strip_suffix(ending.as_bytes());
        rest.is_some_and(|rest| words.split(' ').any(|word| rest.ends_with(word.as_bytes())))
    }

    fn is(&self, name: &str) -> bool {
        &self.bytes[self.start..] == name.as_bytes()
    }
}

/// Rules out nearly every attribute key by its last letters, before [`holds`] reads it.
pub fn may_hold(name: &str) -> bool {
    let Some(ending) = name.as_bytes().last_chunk::<3>() else { return false };
    match &ending.map(|byte| byte | 0x20) {
        b"ion" => name.len() >= 13 && name.as_bytes()[name.len() - 6] | 0x20 == b'z',
        b"ord" | b"swd" | b"pwd" | b"ase" | b"ass" | b"ret" | b"ken" | b"key" => true,
        b"ial" | b"als" | b"uth" | b"kie" => true,
        [.., last] => last.is_ascii_digit(),
    }
}

pub fn holds(name: &str) -> Option<Holds> {
    let tail = Tail::of(name);
    let ends_in_any = |endings: &[&str]| endings.iter().any(|ending| tail.ends(ending));
    if ends_in_any(&["password", "passwd", "passphrase", "pwd"])
        || tail.qualifies(PASS_OWNERS, "pass")
    {
        Some(Holds::Password)
    } else if ends_in_any(&["secret", "secretkey", "secretkeybase", "secretaccesskey"]) {
        Some(Holds::Secret)
    } else if tail.ends("token") {
        (!tail.qualifies(PLAIN_TOKENS, "token")).then_some(Holds::Token)
    } else if tail.qualifies(SECRET_KEYS, "key") || tail.ends("clientkeydata") {
        Some(Holds::Key)
    } else if tail.ends("authorization") {
        Some(Holds::Authorization)
    } else if tail.ends("cookie") {
        Some(Holds::Cookies)
    } else {
        let others = ["credential", "credentials", "amzsignature", "googsignature"];
        (ends_in_any(&others) || ["auth", "pass", "sig"].iter().any(|name| tail.is(name)))
            .then_some(Holds::Token)
    }
}

/// Attributes that runs are filtered, grouped and erased by.
pub fn is_identity(key: &str) -> bool {
    Tail::of(key).qualifies("user tenant session conversation thread", "id")
}
