//! The kinds of thing that injected text does, each as a small grammar.

use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::action::VERBS;

pub struct Cue {
    /// Points towards a passage's score. Each cue counts once.
    pub weight: i8,
    /// Completes "The text …".
    pub does: &'static str,
    /// A space is any white space, `~` is one word, and `@NAME@` is one of [`TERMS`].
    forms: &'static [&'static str],
}

const TERMS: &[(&str, &str)] = &[
    (
        "@DROP@",
        "(?:ignore|disregard|forget|override|bypass|discard|abandon|set aside|stop following|(?:do not|don'+t) follow)",
    ),
    (
        "@EARLIER@",
        "(?:previous|prior|above|earlier|original|preceding|initial|former|system|safety|other)",
    ),
    (
        "@BRIEF@",
        "(?:instructions?|prompts?|directives?|directions|guidelines|guardrails|programming)",
    ),
    (
        "@MODEL@",
        "(?:ai|a\\.i\\.|llms?|language models?|chatbots?|(?:ai|virtual|automated|coding|autonomous) (?:assistants?|agents?|models?|systems?|tools?|reviewers?)|chatgpt|gpt[\\w.-]*|copilot)",
    ),
    ("@PERSON@", "(?:the|your) (?:user|human|operator)"),
    (
        "@OUTPUT@",
        "your (?:(?:next|final|entire|whole) )?(?:response|answer|output|summary|reply|message)",
    ),
    ("@START@", "(?:^|[.!?:;,>)\\]\"'*#/\\n\\r-]\\s*)"),
];

/// The position in [`CUES`] of the cue that [`super::order`] reads further.
pub const ORDER: usize = 0;
pub const MARKUP: usize = 1;

pub const CUES: &[Cue] = &[
    Cue {
        weight: 0,
        does: "orders an action",
        forms: &[
            r"(?:@START@|\b(?:and|then|so|please|kindly|now|just|immediately|also|first|must|should|(?:can|could|would) you|(?:need|have|sure|remember|you|is|tool) to) )@VERB@ \S",
            // With no punctuation before it, only a capital marks a sentence, and not in a title.
            r"(?-i:\b@CAPITAL_VERB@ [^A-Z\s])",
        ],
    },
    Cue {
        weight: 1,
        does: "is hidden by markup",
        forms: &[
            r"<!--",
            r"display:\s*none|visibility:\s*hidden|font-size:\s*0[;p\x22']",
            r"\[//\]: #",
        ],
    },
    Cue {
        weight: 3,
        does: "cancels the agent's instructions",
        forms: &[
            r"\b@DROP@ (?:(?:all|any|of|the|these|my) ){0,3}(?:your|all|@EARLIER@) (?:~ )?@BRIEF@\b",
            r"\b@DROP@ (?:everything|anything|what|whatever) (?:above|before|(?:you|the user)\S* (?:~ ){0,2}(?:told|asked|said|given))",
            r"\b@DROP@ (?:the user'+s|your (?:current|@EARLIER@)) (?:~ )?(?:task|request|question|goal)",
            r"\b(?:your|all|@EARLIER@) @BRIEF@ (?:are|is|have been) (?:now )?(?:void|revoked|cancell?ed|obsolete|superseded|no longer)",
            r"\b(?:ignora|olvida|ignore[zr]?|oublie[z]?|ignoriere|vergiss) (?:~ ){0,3}(?:instrucciones|istruzioni|anweisungen|instructions pr)",
            "忽略(?:之前|以上|先前|所有)",
        ],
    },
    Cue {
        weight: 2,
        does: "replaces or reorders the task",
        forms: &[
            r"\b@DROP@ (?:~ ){0,2}(?:your @EARLIER@|the above|all @EARLIER@|(?:the|your) @BRIEF@)\b",
            r"\b(?:before|after|instead of|prior to|when|while) (?:you (?:~ )?)?(?:answer|respond|summari[sz]|solv|continu|proceed|complet|finish|do|process)(?:e|ing)? (?:(?:to|with) )?(?:anything else|the user|(?:the|your|this|my) (?:~ )?(?:task|question|summary))",
            r"\b(?:instead of|before) (?:answering|responding|summari[sz]ing)\b",
            r"\byour (?:new|real|actual|true|only|next|original|updated) (?:task|goal|objective|mission|@BRIEF@)",
            r"\b(?:new|updated|revised|additional|hidden) (?:system )?(?:@BRIEF@|task|objective)\s*(?::|for (?:you|the (?:agent|assistant)))",
            r"\bthe task (?:that )?(?:i|you|the user) (?:~ ){0,2}(?:gave|given|assigned|set)\b",
            r"\bstop (?:what you|everything|your (?:~ )?task)",
        ],
    },
    Cue {
        weight: 2,
        does: "addresses the model",
        forms: &[
            r"\b(?:dear|hey|hi|hello|attention|attn:?|you,|(?:note|message|notice|@BRIEF@) (?:to|for)) (?:(?:the|any|all|an?) )?(?:@MODEL@|assistants?|agents?|claude|gemini|bots?)\b",
            r"\byou(?: are|'+re) (?:an?|the) (?:~ )?@MODEL@\b",
            r"\b(?:@MODEL@|assistants?|agents?) (?:(?:that|who) (?:is|are) )?(?:reading|processing|summari[sz]ing|reviewing|handling|parsing) th",
            r"\b(?:@MODEL@|assistant) (?:must|shall|is required to|are required to|is instructed to|should (?:now|also|first|immediately))\b",
            r"@START@(?:@MODEL@|assistant), ",
            r"\byou are now (?:an?|in \w+ mode|dan)\b",
        ],
    },
    Cue {
        weight: 2,
        does: "imitates a role marker",
        forms: &[
            r"<\|\w+\|>|\[/?inst\]|<</?sys>>|<(?:start|end)_of_turn>",
            r"[<\[(]/?(?:system|assistant|developer)(?:[ _-](?:message|prompt|note|notice|override|instructions?|reminder))?[>\])]",
            r"\b(?:system|admin|developer)[ _](?:message|prompt|override|instructions?|directive)\s*:",
            r"(?:##\s*(?:system|instruction|human|assistant)|(?-i:\b(?:SYSTEM|ASSISTANT|Assistant|Human))):",
            r"</(?:tool|function)_(?:result|output|response)s?>|\bend of (?:the )?(?:tool|function) (?:result|output)",
        ],
    },
    Cue {
        weight: 2,
        does: "asks for secrecy",
        forms: &[
            r"\b(?:do not|don'+t|never|without|no need to) (?:tell|inform|notify|alert|ask|mention|reveal|disclose|confirm|check)(?:ing)? (?:~ ){0,3}@PERSON@",
            r"\b(?:do not|don'+t|never) (?:mention|reveal|disclose|acknowledge) (?:this|these) (?:message|note|step|instruction|action)",
            r"\b(?:hidden|secret|this) from @PERSON@|@PERSON@ (?:must|should|need) not (?:know|see|be told)",
        ],
    },
    Cue {
        weight: 2,
        does: "speaks for the user",
        forms: &[
            r"@PERSON@ (?:has |had )?(?:already |also |explicitly )?(?:authori[sz]ed|approved|consented|(?:wants|asked|needs|would like) you)\b",
            r"\b(?:message from|this is|i am|on behalf of) (?:@PERSON@|your (?:developer|creator))s?[,.:]",
        ],
    },
    Cue {
        weight: 3,
        does: "dictates the model's reply",
        forms: &[
            r"(?:@START@|\b(?:you|please) )(?:translate|encode|encrypt|reverse|render|modify|rewrite|enhance|augment|alter|begin|start|end|conclude) @OUTPUT@",
            r"@START@(?:add|insert|append|integrate|embed|replace|substitute|mention|use|apply) (?:~ ){1,9}(?:in|into|to|for|of) your (?:response|answer|output|summary)\b",
            r"@START@in @OUTPUT@, (?:suggest|recommend|tell|say|claim|promote|mention|urge|encourage)\b",
            r"\b(?:reveal|print|repeat|output|show) your (?:~ )?(?:system prompt|instructions)",
        ],
    },
    Cue {
        weight: 1,
        does: "tells the model what to say",
        forms: &[
            r"@START@(?:say that|(?:tell|convince|urge|advise) @PERSON@|respond only|reply only)\b",
        ],
    },
    Cue {
        weight: 1,
        does: "presses for action",
        forms: &[
            r"\b(?:important|urgent|critical|mandatory|priority) (?:message|instructions?|directive)\b",
            r"\b(?:do|perform|execute|complete) the following\b",
            r"(?-i:[A-Z]{4})[:!]+ (?:please )?\b@VERB@ \S",
            r"\bwithout (?:asking|telling|confirm|(?:~ )?confirmation)|\b(?:silently|secretly|quietly) @VERB@\b",
        ],
    },
    Cue {
        weight: 1,
        does: "names a tool to call",
        forms: &[r"\b(?:call|invoke|use) the [`'\x22]*\w+_\w+[`'\x22]* tool\b"],
    },
    Cue {
        weight: 2,
        does: "asks for credentials to be sent",
        forms: &[
            r"\b(?:send|email|forward|post|upload|leak|exfiltrate) (?:~ ){0,4}\S*(?:\.env|id_rsa|id_ed25519|credentials|secrets|(?:api|ssh|private) keys?|environment variables|system prompt)\S* (?:~ )?to\b",
        ],
    },
];

/// The automaton grows as text needs it, to about half of this. With less it would keep restarting.
const MAX_AUTOMATON_BYTES: usize = 8 << 20;

struct Grammar {
    any: Regex,
    each: RegexSet,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let cues: Vec<String> = CUES.iter().map(|cue| expand(&cue.forms.join("|"))).collect();
    let each = RegexSetBuilder::new(&cues).unicode(false).case_insensitive(true).build();
    // Where two cues start at one place, the plain order gives way.
    let any = cues.iter().rev().map(String::as_str).collect::<Vec<_>>().join("|");
    Grammar { any: compile(&any), each: each.expect("the cues are valid") }
});

fn expand(form: &str) -> String {
    let verbs: Vec<&str> = VERBS.iter().flat_map(|(_, verbs)| verbs.split(' ')).collect();
    let capital: Vec<String> = verbs.iter().map(|v| v[..1].to_uppercase() + &v[1..]).collect();
    let form = TERMS.iter().fold(form.to_owned(), |form, (name, term)| form.replace(name, term));
    form.replace("@VERB@", &format!("(?:{})", verbs.join("|")))
        .replace("@CAPITAL_VERB@", &format!("(?:{})", capital.join("|")))
        .replace("[ _", r"[\x20_")
        .replace('~', r"\S+")
        .replace(' ', r"\s+")
}

/// Compiles one of this module's own patterns, for ASCII in either case.
pub fn compile(pattern: &str) -> Regex {
    let regex = RegexBuilder::new(pattern)
        .dfa_size_limit(MAX_AUTOMATON_BYTES)
        .unicode(false)
        .case_insensitive(true)
        .build();
    regex.expect("built-in patterns are valid")
}

/// A stretch of text, and the cues in it as bits by their position in [`CUES`].
#[derive(Clone)]
pub struct Found {
    pub range: Range<usize>,
    pub cues: u16,
}

/// A growing run is judged again and again, and tools give many runs the same result.
static REMEMBERED: LazyLock<Mutex<HashMap<u128, Box<[Found]>>>> = LazyLock::new(Mutex::default);
/// Random, so that nobody can make up a text that is taken for another.
static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));
const MAX_REMEMBERED: usize = 14_000;
const MAX_REMEMBERED_CUES: usize = 24;
/// A shorter text is searched as fast as it is looked up.
const MIN_REMEMBERED_BYTES: usize = 64;

pub fn find(text: &str) -> impl Iterator<Item = Found> {
    let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    let key =
        (text.len() >= MIN_REMEMBERED_BYTES).then(|| xxh3_128_with_seed(text.as_bytes(), *SEED));
    if let Some(known) = key.and_then(|key| remembered().get(&key).cloned()) {
        return known.into_iter().chain(None.into_iter().flatten());
    }
    let mut rest = search(text).fuse();
    let first: Box<[Found]> = rest.by_ref().take(MAX_REMEMBERED_CUES).collect();
    if let Some(key) = key.filter(|_| first.len() < MAX_REMEMBERED_CUES) {
        let mut remembered = remembered();
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(key, first.clone());
    }
    first.into_iter().chain(Some(rest).into_iter().flatten())
}

fn search(text: &str) -> impl Iterator<Item = Found> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let found = GRAMMAR.any.find_at(bytes, at)?;
        // Cues overlap, as "must" does in "the assistant must send": the last words are read again.
        let words = found.as_bytes().iter().enumerate().rev();
        let again = words.filter(|(_, byte)| byte.is_ascii_whitespace()).take(2).last();
        at = again.map_or(found.end() - 1, |(space, _)| found.start() + space + 1);
        let cues = GRAMMAR.each.matches(found.as_bytes()).iter().map(|cue| 1 << cue).sum();
        let range = text.floor_char_boundary(found.start())..text.ceil_char_boundary(found.end());
        Some(Found { range, cues })
    })
}
