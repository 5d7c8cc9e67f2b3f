//! The `when` of users' rules, in CEL.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cel::common::ast::{EntryExpr, Expr, LiteralValue};
use cel::{Env, IdedExpr, Value};
use regex::Regex;

use crate::detect::risk::{self, arguments};
use crate::detect::settings::Settings;
use crate::model::{RunSummary, Step, ToolKind};

const MAX_SOURCE_BYTES: usize = 4096;
const MAX_NESTING: u16 = 24;
const PARSER_STACK_BYTES: usize = 64 << 20;
const MAX_TREE_DEPTH: usize = 64;
/// CEL's `matches` compiles its pattern on every call; ours finds it compiled.
const COMPILED_MATCHES: &str = "compiledMatches";

#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "tool", "kind", "read_only", "arguments", "text", "command", "result", "error", "risk",
    "reasoning", "duration_ms", "agent", "sub_agent", "version", "environment", "service", "user",
    "tenant",
];
const TYPES: &[&str] =
    &["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "strings"];

pub struct Call<'a> {
    pub step: &'a Step,
    pub run: &'a RunSummary,
    pub settings: &'a Settings,
}

pub struct Conditions {
    env: Arc<Env>,
    context: cel::Context<'static, 'static>,
    expressions: Vec<IdedExpr>,
    /// Only these are worked out for a call.
    used: BTreeSet<&'static str>,
    regexes: HashMap<String, Regex>,
}

impl Conditions {
    pub fn new() -> Self {
        let mut env = Env::stdlib();
        env.add_extension(cel::extensions::strings).expect("the extension is added once");
        let env = Arc::new(env);
        let context = cel::Context::with_env(env.clone());
        Self {
            env,
            context,
            expressions: Vec::new(),
            used: BTreeSet::new(),
            regexes: HashMap::new(),
        }
    }

    /// Compiles the next condition, and returns what is wrong with it.
    pub fn add(&mut self, source: &str) -> Vec<String> {
        if source.trim().is_empty() || source.len() > MAX_SOURCE_BYTES {
            return vec![format!(
                "give `when`: a CEL expression of at most {MAX_SOURCE_BYTES} bytes"
            )];
        }
        let mut expression = match parse(&self.env, source) {
            Ok(expression) => expression,
            Err(problem) => return vec![format!("`when`, {problem}")],
        };
        let mut problems = Vec::new();
        self.prepare(&mut expression, &mut Vec::new(), 0, &mut problems);
        let regexes = self.regexes.clone();
        let matches = move |text: Arc<String>, pattern: Arc<String>| {
            regexes.get(pattern.as_str()).is_some_and(|regex| regex.is_match(&text))
        };
        self.context = cel::Context::with_env(self.env.clone());
        self.context.add_function(COMPILED_MATCHES, matches).expect("CEL has no such function");
        let (step, run, settings) = Default::default();
        if problems.is_empty()
            && let Ok(value) = self
                .scope(&Call { step: &step, run: &run, settings: &settings })
                .resolve(&expression)
            && !matches!(value, Value::Bool(_))
        {
            problems.push(format!("gives a {}, not true or false", value.type_of()));
        }
        self.expressions.push(expression);
        problems.dedup();
        problems.into_iter().map(|problem| format!("`when` {problem}")).collect()
    }

    /// The positions of the conditions that hold. One that fails, as on a missing key, does not.
    pub fn holding(&self, call: &Call<'_>) -> Vec<usize> {
        if self.expressions.is_empty() {
            return Vec::new();
        }
        let scope = self.scope(call);
        let holds = |at: &usize| scope.resolve(&self.expressions[*at]) == Ok(Value::Bool(true));
        (0..self.expressions.len()).filter(holds).collect()
    }

    fn scope(&self, call: &Call<'_>) -> cel::Context<'_, 'static> {
        let mut scope = self.context.new_inner_scope();
        for name in &self.used {
            scope.add_variable_from_value(*name, call.value(name));
        }
        scope
    }

    /// Checks names, which CEL would only do on evaluation, and compiles the patterns.
    fn prepare(
        &mut self,
        node: &mut IdedExpr,
        bound: &mut Vec<String>,
        depth: usize,
        problems: &mut Vec<String>,
    ) {
        if depth == MAX_TREE_DEPTH {
            return problems.push(format!("is nested more than {MAX_TREE_DEPTH} deep"));
        }
        let outer = bound.len();
        let children: Vec<&mut IdedExpr> = match &mut node.expr {
            Expr::Ident(name) => {
                if let Some(variable) = VARIABLES.iter().find(|variable| *variable == name) {
                    self.used.insert(variable);
                } else if !bound.contains(name) && !TYPES.contains(&name.as_str()) {
                    problems.push(format!(
                        "has the unknown name `{name}`; there are {}",
                        VARIABLES.join(", ")
                    ));
                }
                Vec::new()
            }
            Expr::Call(call) => {
                if !self.has_function(&call.func_name) {
                    problems.push(format!("calls the unknown function `{}`", call.func_name));
                }
                if call.func_name == "matches"
                    && let Some(Expr::Literal(LiteralValue::String(pattern))) =
                        call.args.last().map(|last| &last.expr)
                {
                    match Regex::new(pattern.inner()) {
                        Ok(regex) => drop(self.regexes.insert(pattern.inner().to_owned(), regex)),
                        Err(error) => problems.push(format!("has a bad pattern: {error}")),
                    }
                    COMPILED_MATCHES.clone_into(&mut call.func_name);
                    call.args.splice(..0, call.target.take().map(|target| *target));
                }
                call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
            }
            Expr::Comprehension(it) => {
                bound.extend([it.iter_var.clone(), it.accu_var.clone()]);
                bound.extend(it.iter_var2.clone());
                vec![&mut it.iter_range, &mut it.loop_cond, &mut it.loop_step, &mut it.result]
            }
            Expr::Select(select) => vec![&mut select.operand],
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => (map.entries.iter_mut())
                .flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                })
                .collect(),
            Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
        };
        for child in children {
            self.prepare(child, bound, depth + 1, problems);
        }
        bound.truncate(outer);
    }

    /// The crate lists no functions, but refuses to define one that it has.
    fn has_function(&self, name: &str) -> bool {
        let is_operator = !name.starts_with(|first: char| first.is_ascii_alphabetic());
        is_operator || cel::Context::with_env(self.env.clone()).add_function(name, || true).is_err()
    }
}

/// Unoptimised, the parser overflows a thread's usual stack before it reaches its limit of nesting.
fn parse(env: &Env, source: &str) -> Result<IdedExpr, String> {
    let parse = || {
        env.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(|found| {
            let first = found.errors.iter().take(1);
            first.map(|it| format!("line {}, column {}: {}", it.pos.0, it.pos.1, it.msg)).collect()
        })
    };
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parser = parser.spawn_scoped(scope, parse).map_err(|error| error.to_string())?;
        parser.join().unwrap_or_else(|_| Err("the parser failed on it".to_owned()))
    })
}

impl Call<'_> {
    fn value(&self, name: &str) -> Value {
        let Self { step, run, settings } = self;
        let given =
            || arguments::unwrap(step.arguments.as_deref().unwrap_or(&serde_json::Value::Null));
        let kind = || risk::kind_of_tool(step, settings);
        match name {
            "tool" => step.name.as_str().into(),
            "kind" => kind().as_str().into(),
            "read_only" => (!risk::has_side_effects(step)).into(),
            "arguments" => from_json(&given()),
            "text" => arguments::strings(&given()).collect::<Vec<_>>().join("\n").into(),
            "command" if kind() == ToolKind::Shell => {
                arguments::command(&given()).as_deref().unwrap_or_default().into()
            }
            "result" => step.result.as_deref().unwrap_or_default().into(),
            "error" => step.error.into(),
            "risk" => i64::from(step.risk.unwrap_or_default()).into(),
            "reasoning" => step.reasoning.as_deref().unwrap_or_default().into(),
            "duration_ms" => i64::try_from(step.duration().as_millis()).unwrap_or(i64::MAX).into(),
            "agent" => run.agent.as_str().into(),
            "sub_agent" => step.agent.as_deref().unwrap_or_default().into(),
            "version" => run.version.as_str().into(),
            "environment" => run.environment.as_str().into(),
            "service" => run.service.as_str().into(),
            "user" => run.user.as_str().into(),
            "tenant" => run.tenant.as_str().into(),
            _ => "".into(),
        }
    }
}

/// The crate's own conversion makes whole numbers unsigned, which `amount * 2` cannot multiply.
fn from_json(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (key.clone(), from_json(value)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}
