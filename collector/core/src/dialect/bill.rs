//! Whose tokens count, and what they cost.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::aliases::Field;
use super::node::Node;
use super::role::Role;
use super::tree::Tree;
use crate::model::{Text, Usage};
use crate::price::{Prices, Tariff};

/// The tokens and cost of a run.
#[derive(Default)]
pub struct Bill {
    pub usage: Usage,
    /// Of the calls that have a price; `None` if none has.
    pub cost_usd: Option<f64>,
    pub unpriced_models: BTreeSet<Text>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Model<'t> {
    pub provider: Option<&'t Text>,
    pub answered: Option<&'t Text>,
    pub requested: Option<&'t Text>,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub usd: f64,
    pub is_reported: bool,
}

pub struct Pricer<'t, 'p> {
    prices: &'p Prices,
    /// Most runs call one model again and again.
    latest: Option<(Model<'t>, Option<Arc<Tariff>>)>,
    pub bill: Bill,
}

impl<'t, 'p> Pricer<'t, 'p> {
    pub fn new(prices: &'p Prices) -> Self {
        Self { prices, latest: None, bill: Bill::default() }
    }

    /// The user's own price comes first, then the stack's figure, then the table.
    pub fn charge(&mut self, model: Model<'t>, node: &Node) -> Option<Cost> {
        if self.latest.as_ref().is_none_or(|(latest, _)| *latest != model) {
            let names: Vec<&str> =
                [model.answered, model.requested].into_iter().flatten().map(|it| &**it).collect();
            let tariff = self.prices.tariff(model.provider.map_or("", |it| it), &names);
            self.latest = Some((model, tariff));
        }
        let (detail, tariff) = (node.detail.as_ref()?, self.latest.as_ref()?.1.as_deref());
        self.bill.usage.add(&detail.usage);
        let reported = detail.cost_usd.filter(|_| !tariff.is_some_and(Tariff::is_users_own));
        let tier = node.label(Field::ServiceTier).map_or("", |tier| tier);
        let listed = || Some(tariff?.cost(&detail.usage, &detail.dear, tier, node.start));
        let Some(usd) = reported.or_else(listed) else {
            let name = model.answered.or(model.requested).cloned().unwrap_or_default();
            self.bill.unpriced_models.insert(name);
            return None;
        };
        *self.bill.cost_usd.get_or_insert(0.0) += usd;
        Some(Cost { usd, is_reported: reported.is_some() })
    }
}

/// Spring AI 1, on Spring Boot 3, puts the total so far on each model call of a tool loop.
pub fn undo_running_totals(tree: &mut Tree<'_>) {
    let mut loops: HashMap<_, (Usage, bool)> = HashMap::default();
    for at in 0..tree.nodes.len() {
        let node = &tree.nodes[at];
        let is_boot_3 = node.origin.scope.as_ref().is_some_and(|scope| {
            scope.name == "org.springframework.boot" && scope.version.starts_with("3.")
        });
        let (parent, total) = (node.parent, node.usage());
        if is_boot_3 && tree.roles[at] == Role::Tool {
            loops.entry(parent).and_modify(|(_, goes_on)| *goes_on = true);
        }
        if !is_boot_3 || tree.roles[at] != Role::Llm || total.total() == 0 {
            continue;
        }
        let reason = node.label(Field::FinishReason);
        let goes_on = reason.is_some_and(|reason| reason.to_ascii_lowercase().contains("tool"));
        if let Some((before, true)) = loops.insert(parent, (total, goes_on))
            && total.input_tokens > before.input_tokens
            && total.output_tokens >= before.output_tokens
        {
            let usage = &mut tree.nodes[at].to_mut().detail.get_or_insert_default().usage;
            usage.input_tokens -= before.input_tokens;
            usage.output_tokens -= before.output_tokens;
        }
    }
}

/// Marks the nodes whose usage counts: those with none below them, short of a tool.
pub fn counted(tree: &Tree<'_>) -> Vec<bool> {
    let has_usage =
        |at: usize| tree.roles[at] != Role::Duplicate && tree.nodes[at].usage().total() > 0;
    let mut below = vec![false; tree.nodes.len()];
    let mut orphans = Vec::new();
    for &at in tree.order.iter().rev() {
        if tree.roles[at] != Role::Tool && (below[at] || has_usage(at)) {
            match tree.parents[at] {
                Some(up) => below[up] = true,
                None if tree.nodes[at].parent.is_some() => orphans.push((tree.nodes[at].start, at)),
                None => {}
            }
        }
    }
    // Where a span in between is missing, time shows what lies below an agent.
    orphans.sort_unstable();
    let covers_orphan = |at: usize| {
        let node = &tree.nodes[at];
        let next = orphans.get(orphans.partition_point(|orphan| *orphan <= (node.start, at)));
        matches!(node.role, Role::Agent | Role::Chain)
            && next.is_some_and(|(_, orphan)| tree.nodes[*orphan].end <= node.end)
    };
    (0..tree.nodes.len()).map(|at| has_usage(at) && !below[at] && !covers_orphan(at)).collect()
}
