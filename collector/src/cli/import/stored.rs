//! Which turns of a session the collector has already, from an import or from the live agent.

use spanwarden_server::api::{MAX_TURNS, SessionTurn};
use spanwarden_wire::import::Turn;

use crate::cli::client::Client;

pub async fn without_stored(turns: Vec<Turn>, client: &Client) -> anyhow::Result<Vec<Turn>> {
    let describe = |turn: &Turn| SessionTurn {
        conversation: turn.conversation().to_owned(),
        trace_id: turn.trace_id(),
        start: turn.start(),
        end: turn.end(),
    };
    let mut stored: Vec<bool> = Vec::new();
    for some in turns.chunks(MAX_TURNS) {
        let asked: Vec<_> = some.iter().map(describe).collect();
        stored.extend(client.post::<Vec<bool>>("stored-turns", &asked).await?);
    }
    let new = turns.into_iter().zip(stored).filter(|(_, is_stored)| !is_stored);
    Ok(new.map(|(turn, _)| turn).collect())
}
