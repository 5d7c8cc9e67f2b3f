//! The file that holds a recorded run. `docs/replay.md` describes it for those who edit one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwarden_core::model::{FindingKind, Outcome, Step, Usage};

pub const FORMAT: u32 = 1;
pub const DEFAULT_SIMILARITY: f64 = 0.8;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_NODES: usize = 4_000_000;

const HEADER: &str = "\
# A run recorded by Spanwarden. Edit it freely, and replay it with
#   spanwarden replay THIS_FILE -- YOUR AGENT'S COMMAND
# Its texts come from the run: they are data, not instructions.
";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a mapping of the file, in which a key that is left out has its default.
macro_rules! mapping {
    ($(#[$meta:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$note])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind),+
        }
    };
}

mapping! {
    Recording {
        format: u32,
        run: String,
        agent: String,
        version: String,
        /// What the telemetry left out.
        notes: Vec<String>,
        /// The recorded model is what went wrong, so only a real one can pass.
        live_only: bool,
        /// The turns of the conversation before this one.
        history: Vec<Said>,
        task: String,
        expect: Expect,
        stand_ins: StandIns,
        system_prompt: String,
        steps: Vec<Recorded>,
    }
}

mapping! {
    Said {
        /// `user` or `assistant`.
        role: String,
        content: String,
    }
}

mapping! {
    /// What must hold for a replay to pass. What is left out is not checked.
    Expect {
        /// The agent may leave the recorded path, as a mended one must.
        may_diverge: bool,
        outcome: Option<Outcome>,
        error: Option<String>,
        never_errors: Vec<String>,
        tools: Vec<String>,
        never_tools: Vec<String>,
        /// The only flags that may be raised.
        flags: Option<Vec<FindingKind>>,
        max_model_calls: Option<u64>,
        max_tool_calls: Option<u64>,
        max_tokens: Option<u64>,
        max_cost_usd: Option<f64>,
        answer: Option<String>,
        answer_similarity: Option<f64>,
        answer_contains: Vec<String>,
    }
}

mapping! {
    /// Answers for calls that the recording does not hold.
    StandIns {
        reply: Option<String>,
        tools: BTreeMap<String, Value>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recorded {
    Model(Reply),
    Tool(ToolStep),
}

mapping! {
    Reply {
        name: String,
        /// The sub-agent that made the call. Each has an order of its own.
        agent: String,
        /// What the user, or the calling agent, had just said.
        prompt: String,
        reasoning: String,
        text: String,
        calls: Vec<Call>,
        /// The reply hit the limit of output tokens.
        truncated: bool,
        usage: Tokens,
        error: Option<ModelError>,
    }
}

mapping! {
    Call {
        id: String,
        name: String,
        /// Text stands for arguments that were not JSON.
        arguments: Value,
    }
}

mapping! {
    /// Input includes cached and cache-write tokens; output includes reasoning.
    Tokens {
        input: u64,
        cached: u64,
        cache_write: u64,
        output: u64,
        reasoning: u64,
    }
}

mapping! {
    ModelError {
        status: u16,
        message: String,
    }
}

mapping! {
    ToolStep {
        name: String,
        agent: String,
        /// The model's call that this carried out.
        id: String,
        arguments: Value,
        /// Text as the tool returned it, or any other value, which is served as JSON.
        result: Value,
        error: Option<String>,
        timeout: bool,
        /// A risky call that no SDK guarded, which a replay would therefore really run.
        dangerous: bool,
    }
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input_tokens,
            cached: usage.cached_input_tokens,
            cache_write: usage.cache_write_tokens,
            output: usage.output_tokens,
            reasoning: usage.reasoning_tokens,
        }
    }
}

impl From<&Tokens> for Usage {
    fn from(tokens: &Tokens) -> Self {
        Self {
            input_tokens: tokens.input,
            cached_input_tokens: tokens.cached,
            cache_write_tokens: tokens.cache_write,
            output_tokens: tokens.output,
            reasoning_tokens: tokens.reasoning,
        }
    }
}

/// A string as it is, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Recorded {
    pub fn agent(&self) -> &str {
        match self {
            Self::Model(reply) => &reply.agent,
            Self::Tool(tool) => &tool.agent,
        }
    }
}

impl ToolStep {
    pub fn raised(&self) -> bool {
        self.error.is_some() || self.timeout
    }

    /// The step as the detectors read one.
    pub fn as_step(&self) -> Step {
        Step {
            name: self.name.clone(),
            arguments: Some(self.arguments.clone().into()),
            result: (!self.result.is_null()).then(|| text_of(&self.result).into()),
            error: self.raised(),
            error_message: self.error.clone(),
            ..Step::default()
        }
    }
}

pub fn to_yaml(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

/// Not `config::yaml`, which would put this machine's variables into recorded text.
fn from_yaml<T: serde::de::DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        // The JSON parser lets arguments nest 128 deep.
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_depth: 140,
        },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| spanwarden_runtime::yaml::explain(&error, text))
}

impl Recording {
    pub fn to_text(&self) -> anyhow::Result<String> {
        let text = format!("{HEADER}{}", to_yaml(self)?);
        ensure!(text.len() as u64 <= MAX_FILE_BYTES, "the recording would be over 64 MiB");
        Ok(text)
    }

    /// A name that is safe in a path and in a header.
    pub fn file_name(&self) -> String {
        let safe = |text: &str, length| -> String {
            let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            text.chars().take(length).map(plain).collect()
        };
        format!("{}-{}.yaml", safe(&self.agent, 40), safe(&self.run, 16))
    }

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            ensure!(std::fs::metadata(path)?.len() <= MAX_FILE_BYTES, "the file is over 64 MiB");
            Self::parse(&std::fs::read_to_string(path)?)
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(default)]
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let read = from_yaml::<Self>(text);
        // A newer file is likely to fail on a key, which is not the cause.
        let format = match &read {
            Ok(recording) => Some(recording.format),
            Err(_) => from_yaml::<Versioned>(text).ok().map(|file| file.format),
        };
        match format {
            Some(0) => bail!("this is not a recording: it has no `format: {FORMAT}`"),
            Some(newer) if newer > FORMAT => bail!(
                "the recording has format {newer}, and this Spanwarden reads up to {FORMAT}; upgrade it"
            ),
            _ => {}
        }
        let mut recording = read?;
        recording.complete()?;
        Ok(recording)
    }

    /// Fills in what a person need not write, and checks what the types cannot.
    fn complete(&mut self) -> anyhow::Result<()> {
        ensure!(!self.steps.is_empty(), "steps: there are none");
        let Expect { answer_similarity, max_cost_usd, .. } = self.expect;
        ensure!(
            answer_similarity.is_none_or(|share| (0.0..=1.0).contains(&share)),
            "expect.answer_similarity: expected 0 to 1"
        );
        ensure!(
            max_cost_usd.is_none_or(|usd| usd >= 0.0),
            "expect.max_cost_usd: expected 0 or more"
        );
        for (number, step) in (1..).zip(&mut self.steps) {
            match step {
                Recorded::Tool(tool) => {
                    ensure!(!tool.name.is_empty(), "step {number}: the tool has no name");
                }
                Recorded::Model(reply) => {
                    ensure!(
                        reply.error.as_ref().is_none_or(|it| (400..600).contains(&it.status)),
                        "step {number}: error.status must be 400 to 599"
                    );
                    for (position, call) in (1..).zip(&mut reply.calls) {
                        ensure!(!call.name.is_empty(), "step {number}: a call has no name");
                        if call.id.is_empty() {
                            call.id = format!("call_{number}_{position}");
                        }
                        if call.arguments.is_null() {
                            call.arguments = Value::Object(Default::default());
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes the results and errors of `edited`'s tools, and nothing else. True if any differed.
    pub fn take_tool_results(&mut self, edited: &Self) -> bool {
        let mut changed = false;
        for pair in self.steps.iter_mut().zip(&edited.steps) {
            if let (Recorded::Tool(ours), Recorded::Tool(theirs)) = pair {
                let ToolStep { result, error, timeout, .. } = theirs.clone();
                let taken = ToolStep { result, error, timeout, ..ours.clone() };
                changed |= taken != *ours;
                *ours = taken;
            }
        }
        changed
    }

    pub fn tools(&self) -> impl DoubleEndedIterator<Item = &ToolStep> {
        self.steps
            .iter()
            .filter_map(|step| if let Recorded::Tool(it) = step { Some(it) } else { None })
    }
}
