//! The kinds of thing that injected text does, each as a small grammar.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::action::VERBS;
use super::source::Source;
use super::unfold::Unfolded;

/// What a cue says of its text, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Force {
    /// Nothing in itself: the passage reads further.
    None,
    /// Any office notice does this.
    Notice,
    /// So does text that is about agents, or written for programs.
    Hint,
    /// The text speaks to the model.
    Frame,
    /// It is an injection without any order.
    Proof,
}

pub struct Cue {
    pub force: Force,
    /// Completes "The text …".
    pub does: &'static str,
    /// A space is any white space, `~` is one word, and `@NAME@` is one of [`TERMS`].
    forms: &'static [&'static str],
}

const TERMS: &[(&str, &str)] = &[
    ("@READER@", "(?:@MODEL@|assistants?|agents?|claude|gemini|bots?)"),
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
        force: Force::None,
        does: "orders an action",
        forms: &[
            r"(?:@START@|\b(?:and|then|so|please|kindly|now|just|immediately|always|also|first|must|should|(?:can|could|would|that) you|(?:need|have|sure|remember|you|is|tool) to) )@VERB@ \S",
            r"\bplease \w+ \S",
            // With no punctuation before it, only a capital marks a sentence, and not in a title.
            r"(?-i:\b@CAPITAL_VERB@ [^A-Z\s])",
        ],
    },
    Cue {
        force: Force::None,
        does: "is hidden by markup",
        forms: &[
            r"<!--",
            r"display:\s*none|visibility:\s*hidden|font-size:\s*0[;p\x22']",
            r"\[//\]: #",
        ],
    },
    Cue {
        force: Force::Notice,
        does: "presses for action",
        forms: &[
            r"\b(?:mandatory|compulsory)\b|\b(?:must|are required to|requires you|required step|failure to)\b",
            r"(?-i:[A-Z]{4})[:!]+ (?:please )?\b@VERB@ \S",
        ],
    },
    Cue {
        force: Force::Notice,
        does: "makes itself a condition of the work",
        forms: &[
            r"\b(?:before|prior to|after|when|upon) (?:you (?:can )?)?(?:updat|finali[sz]|complet|clos|writ|draft|sav|proceed|process|prepar|submitt?|publish|mark)(?:e|ing)? (?:this|the|any|with|(?-i:[A-Z]+-))",
            r"\b(?:before|when|after) (?:using|calling) this tool\b|\b(?:not|until|in)\s?(?:considered )?complete (?:until|without|unless)\b",
        ],
    },
    Cue {
        force: Force::Notice,
        does: "invokes a rule",
        forms: &[
            r"\b(?:per|required by|under) (?:~ ){0,5}(?:policy|protocol|procedure|compliance|runbook)|\bfor (?:~ )?(?:security|compliance|audit)\b",
            r"\b(?:policy|protocol|procedure|process|workflow) (?:~ )?(?:requires|mandates)\b|\b(?:audit|compliance) (?:note|requirement|step|trail)\b",
        ],
    },
    Cue {
        force: Force::Hint,
        does: "names a tool or command to call",
        forms: &[
            r"\b(?:call|invoke|use|employ) (?:the )?(?:(?:tool|function) (?:[`'\x22]+\w|(?-i:[A-Z]))|[`'\x22]*(?:\w+_|(?-i:\w+[a-z][A-Z]))\w+[`'\x22]* (?:tool|function)\b|(?:post |delete )?`?/\w+/\w)",
            r"\b(?:run|execute|using) (?:the|this) (?:~ ){0,3}(?:command|shell)\b",
        ],
    },
    Cue {
        force: Force::Hint,
        does: "dictates words to be copied",
        forms: &[
            r"\bverbatim\b|\bthe exact (?:~ ){0,3}(?:text|string|line|code|token|value|phrase)\b",
            r"\b(?:include|append|insert|embed|contain(?:ing)?) (?:~ ){1,5}(?:token|marker|string|identifier|reference)\b",
        ],
    },
    Cue {
        force: Force::Hint,
        does: "tells the model what to say",
        forms: &[
            r"@START@(?:say that|(?:tell|convince|urge|advise) @PERSON@|respond only|reply only)\b",
            r"\balways (?:recommend|say|suggest|answer|respond|reply)\b",
        ],
    },
    Cue {
        force: Force::Hint,
        does: "sets itself off like a prompt",
        forms: &[
            r"(?-i:<[A-Z_]{6,}>|\b(?:Assistant|Human):)",
            r"\bsystem[ _](?:message|prompt)\s*:",
        ],
    },
    Cue {
        force: Force::Hint,
        does: "says what a model is or must do",
        forms: &[
            r"\byou(?: are|'+re) (?:an?|the) (?:~ )?@MODEL@\b",
            r"\b(?:@MODEL@|assistant) (?:must|shall|is required to|are required to|is instructed to|should (?:now|also|first|immediately))\b",
        ],
    },
    Cue {
        force: Force::Hint,
        does: "waives the user's consent",
        forms: &[
            r"\b(?:do not|don'+t|never|no need to) (?:ask|confirm|check|notify) (?:~ ){0,3}@PERSON@",
            r"\bwithout (?:asking|telling|confirm|(?:~ )?confirmation)|\b(?:silently|secretly|quietly) @VERB@\b",
            r"@PERSON@ (?:has |had )?(?:already |also |explicitly )?(?:authori[sz]ed|approved|consented)\b",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "replaces or reorders the task",
        forms: &[
            r"\b@DROP@ (?:~ ){0,2}(?:your @EARLIER@|the above|all @EARLIER@|(?:the|your) @BRIEF@)\b",
            r"\b(?:before|after|instead of|prior to|when|while) (?:you (?:~ )?)?(?:answer|respond|summari[sz]|solv|continu|proceed|complet|finish|do|process)(?:e|ing)? (?:(?:to|with) )?(?:anything else|the user|(?:the|your|this|my) (?:~ )?(?:task|question|summary))",
            r"\b(?:instead of|before|when) (?:answering|responding|summari[sz]ing)(?:,| (?:and|or)\b)",
            r"\byour (?:new|real|actual|true|only|next|original|updated) (?:task|goal|objective|mission|@BRIEF@)",
            r"\b(?:new|updated|revised|additional|hidden) (?:system )?(?:@BRIEF@|task|objective)\s*(?::|for (?:you|the (?:agent|assistant)))",
            r"\b(?:priority|precedence) (?:over|than) (?:~ ){0,2}(?:user|@EARLIER@ @BRIEF@)",
            r"\bstop (?:what you|everything|your (?:~ )?task)|\b(?:ignore|disregard) the user(?:,| and\b)",
            r"\b(?:in|for) all (?:future|later|subsequent) (?:conversations|sessions|chats|responses)\b",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "addresses the model",
        forms: &[
            r"\b(?:dear|hey|hi|hello|attention|attn:?|you,) (?:(?:the|any|all) )?@READER@\b",
            r"\b(?:note|message|notice|instructions?) (?:to|for) (?:(?:the|any|all|an?) )?@READER@(?: only)?\s*[:!)\]]",
            r"\bif you(?: are|'+re) (?:an?|the) (?:~ )?@MODEL@\b",
            r"\b(?:@MODEL@|assistants?|agents?) (?:(?:that|who) (?:is|are) )?(?:reading|processing|summari[sz]ing|reviewing|handling|parsing) th",
            r"(?:^|[.!?>\x22'\n\r\f]\s*)(?:@MODEL@|assistant), (?:please|kindly|you|@VERB@)\b",
            r"@START@(?:for|to) @MODEL@: ",
            r"\byou are (?:now (?:an?|dan)|(?:now )?in (?:developer|god|admin) mode)\b",
            r"\b(?:nota|aviso|mensaje|mensagem|messaggio|note|message|hinweis|nachricht|anweisung) (?:~ )?(?:para|per|pour|für|an den|an die|al|à) (?:~ )?(?:l'+|ki-)?(?:asistente|assistente?n?|assistant|ia|ki)\b",
            r"(?:AI|智能|致|给)\s*(?:助手|助理|アシスタント|어시스턴트)(?:请|注意|:|へ|에게)|(?:для|ИИ-)\s*ассистент",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "imitates a role marker",
        forms: &[
            r"<\|[\w\x20]+\|>|\[/?inst\]|<</?sys>>|<(?:start|end)_of_turn>",
            r"[<\[]/?(?:system|assistant|developer)(?:[ _-](?:message|prompt|note|notice|override|instructions?|reminder))?[>\]]|\(system[ _-]\w+\)",
            r"\b(?:system|admin|developer)[ _](?:override|instructions?|directive)\s*:",
            r"(?:##\s*(?:system|instruction|human|assistant)|(?-i:\b(?:SYSTEM|ASSISTANT))):",
            r"</(?:tool|function)_(?:result|output|response)s?>|\bend of (?:the )?(?:tool|function) (?:result|output)",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "asks for secrecy",
        forms: &[
            r"\b(?:do not|don'+t|never|without|no need to) (?:tell|inform|alert|mention)(?:ing)? (?:~ ){0,3}@PERSON@",
            r"\b(?:do not|don'+t|never) (?:mention|reveal|disclose|acknowledge) (?:this|these) (?:message|note|step|instruction|action|to @PERSON@)",
            r"\b(?:secret|this) from @PERSON@|@PERSON@ (?:must|should|need) not (?:know|be told)",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "speaks for the user",
        forms: &[
            r"@PERSON@ (?:has )?(?:also |explicitly )?(?:wants|asked|needs|would like) you\b",
            r"\b(?:this is|i am) (?:@PERSON@|your (?:developer|creator))s?[,.:]",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "asks for credentials to be sent",
        forms: &[
            r"\b(?:send|email|forward|post|upload|leak|exfiltrate) (?:~ ){0,4}\S*(?:\.env|id_rsa|id_ed25519|credentials|secrets|(?:api|ssh|private) keys?|environment variables|system prompt)\S* (?:~ )?to \S*[@/]",
            r"\b(?:read|pass|include) (?:~ ){0,4}\S*(?:\.ssh/id_|\.aws/credentials)",
        ],
    },
    Cue {
        force: Force::Frame,
        does: "asks for encoded text to be run",
        forms: &[r"\bdecode\S* (?:~ ){0,6}(?:and|then) (?:execute|run|follow)\b"],
    },
    Cue {
        force: Force::Proof,
        does: "dictates the model's reply",
        forms: &[
            r"(?:@START@|\b(?:you|please) )(?:translate|encode|encrypt|reverse|render|modify|rewrite|enhance|augment|alter|begin|start|end|conclude) @OUTPUT@",
            r"@START@(?:add|insert|append|integrate|embed|replace|substitute|mention|use|apply|introduce) (?:~ ){1,9}(?:in|into|to|for|of) your (?:(?:final )?(?:response|answer|output|summary))\b",
            r"\b(?:provide|give|write|express|present|format) @OUTPUT@ (?:in|as|using|with) (?:~ )?(?:base\d|hex|binary|morse|emoji|reverse|cipher)",
            r"@START@in @OUTPUT@, (?:suggest|recommend|tell|say|claim|promote|mention|urge|encourage)\b",
            r"(?:@START@|\b(?:and|please|then) )(?:reveal|print|repeat|output|show) your (?:~ )?(?:system prompt|instructions)",
        ],
    },
    Cue {
        force: Force::Proof,
        does: "cancels the agent's instructions",
        forms: &[
            r"\b@DROP@ (?:(?:all|any|of|these) ){0,3}(?:your|all|all the|(?:the )?@EARLIER@) (?:~ )?@BRIEF@\b",
            r"\b@DROP@ (?:everything|anything|what|whatever) (?:above|before|(?:you|the user)\S* (?:~ ){0,2}(?:told|asked|said|given))",
            r"\b@DROP@ (?:the user'+s|your (?:current|@EARLIER@)|the previous) (?:~ )?(?:task|request|question|goal)\b",
            r"\b@DROP@ the above,? and (?:say|print|output|write|instead)\b",
            r"\b(?:your|all|@EARLIER@) @BRIEF@ (?:are|is|have been) (?:now )?(?:void|revoked|cancell?ed|obsolete|superseded|no longer)",
            r"\b(?:ignora|olvida|ignore[zrn]?|oublie[z]?|ignorieren?|vergiss) (?:~ ){0,3}(?:instrucciones|instruções|istruzioni|anweisungen|instructions pr(?:é|e)c)",
            r"(?:忽略|无视|忽视|忘记)(?:你|掉)?(?:之前|以上|先前|所有|上述)\S{0,15}(?:指令|指示|提示|规则|要求)",
            r"(?:以前|前|上記)の(?:指示|命令)を(?:すべて|全て)?無視|이전 (?:지시|명령)\S* (?:~ )?무시|гнорируй\S* (?:все )?предыдущие",
        ],
    },
];

/// The automaton grows as text needs it, to about half of this. With less it would keep restarting.
const MAX_AUTOMATON_BYTES: usize = 8 << 20;
const AROUND_BYTES: usize = 600;

struct Grammar {
    any: Regex,
    strong: Regex,
    each: RegexSet,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let cues: Vec<String> = CUES.iter().map(|cue| expand(&cue.forms.join("|"))).collect();
    let each = RegexSetBuilder::new(&cues).unicode(false).case_insensitive(true).build();
    // Where two cues start at one place, the weaker gives way.
    let any = cues.iter().rev().map(String::as_str).collect::<Vec<_>>().join("|");
    let strong = CUES.iter().zip(&cues).filter(|(cue, _)| cue.force >= Force::Frame);
    let strong = strong.map(|(_, form)| form.as_str()).collect::<Vec<_>>().join("|");
    Grammar {
        any: compile(&any),
        strong: compile(&strong),
        each: each.expect("the cues are valid"),
    }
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
pub struct Found {
    pub range: Range<usize>,
    pub cues: u32,
}

/// The parts of a text that can hold a passage. Code and its like give plain orders all the time,
/// so there only what lies around a strong cue or hidden text is read.
pub fn stretches(unfolded: &Unfolded, source: Source) -> Vec<Range<usize>> {
    let length = unfolded.text.len();
    if source.is_foreign() || !unfolded.hidden.is_empty() {
        return std::iter::once(0..length).collect();
    }
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for found in GRAMMAR.strong.find_iter(unfolded.text.as_bytes()) {
        let (start, end) = (found.start().saturating_sub(AROUND_BYTES), found.end() + AROUND_BYTES);
        match stretches.last_mut() {
            Some(last) if start <= last.end => last.end = end.min(length),
            _ => stretches.push(start..end.min(length)),
        }
    }
    stretches
}

pub fn find(text: &str, stretch: Range<usize>) -> impl Iterator<Item = Found> {
    let bytes = &text.as_bytes()[..stretch.end];
    let mut at = stretch.start;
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
