//! The made-up agents. A run's slot decides who plays and what goes wrong, so every demo has
//! the same troubles, evenly spread.

pub mod coding;
mod docs;
mod ops;
mod support;

use super::definitions::Tool;
use super::script::Scene;

#[derive(Clone, Copy)]
pub struct Agent {
    pub name: &'static str,
    pub version: &'static str,
    pub prompt_version: &'static str,
    pub provider: &'static str,
    pub model: &'static str,
    pub instructions: &'static str,
    /// Empty for an agent that does not export them.
    pub tools: &'static [Tool],
}

pub const AGENTS: [Agent; 4] = [docs::AGENT, support::AGENT, coding::AGENT, ops::AGENT];

/// Each agent is told the number of its own run.
pub fn play(scene: Scene<'_>, slot: u64) {
    let round = slot / 10;
    match slot % 10 {
        turn @ (0 | 2 | 5 | 7) => docs::play(scene, round * 4 + turn / 2),
        turn @ (1 | 4 | 8) => support::play(scene, round * 3 + turn / 3),
        turn @ (3 | 9) => coding::play(scene, round * 2 + turn / 9),
        _ => ops::play(scene, round),
    }
}
