//! Pages of holds, from this collector's memory and from ClickHouse.

use std::time::Duration;

use clickhouse::Row;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spanwarden_runtime::clock;
use utoipa::ToSchema;

use super::share::{OVERDUE_AFTER, promptly};
use super::{Control, Hold, HoldFilter, HoldState};
use crate::Refusal;
use crate::page::{self, Cursor};

/// The groups of the list, which `queries/hold_places.sql` also gives.
const DECIDED: u8 = 0;
const PAUSED: u8 = 1;
const NEEDS_A_PERSON: u8 = 2;
/// A day more than the longest `hold_timeout`.
const LONGEST_WAIT: Duration = Duration::from_hours(8 * 24);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HoldList {
    pub holds: Vec<Hold>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    /// How many of that agent's or run's calls need a decision, whatever the page and `state`.
    pub waiting: usize,
    /// How many more wait only for a resume.
    pub paused: usize,
}

#[derive(Row, Deserialize)]
struct Place {
    hold_id: String,
    place: u8,
    created: u64,
}

fn place_of(hold: &Hold) -> Cursor {
    let group = match (hold.is_waiting(), hold.is_only_paused()) {
        (false, _) => DECIDED,
        (true, true) => PAUSED,
        (true, false) => NEEDS_A_PERSON,
    };
    Cursor { group, ..Cursor::new(hold.created_at.0, &hold.hold_id) }
}

impl Control {
    /// Those that need a person, then those that wait for a resume, then the decided; in each group
    /// the newest first. While ClickHouse is away, this collector's own.
    pub async fn list_holds(&self, filter: &HoldFilter) -> Result<HoldList, Refusal> {
        let (after, size) = (Cursor::given(filter.cursor.as_deref())?, page::size(filter.limit)?);
        let stored = self.stored_places(filter, &after, size).await;
        let is_away = stored.is_err();
        let mut places = stored.unwrap_or_default();
        places.retain(|place| self.holds.get(&place.id).is_none());
        let own = self.holds.all();
        places.extend(own.iter().filter(|it| filter.covers(&it.hold)).map(|it| place_of(&it.hold)));

        let count = |group| places.iter().filter(|place| place.group == group).count();
        let (waiting, paused) = (count(NEEDS_A_PERSON), count(PAUSED));
        places.retain(|place| {
            filter.state.is_none_or(|it| (place.group == DECIDED) == (it == HoldState::Decided))
                && filter.paused.is_none_or(|paused| (place.group == PAUSED) == paused)
        });
        let next_cursor = page::cut(&mut places, Cursor::clone, &after, size);

        let own: HashMap<&str, &Hold> =
            own.iter().map(|it| (&*it.hold.hold_id, &it.hold)).collect();
        let ids = || places.iter().map(|place| place.id.as_str());
        let others: Vec<&str> = ids().filter(|id| !own.contains_key(id)).collect();
        let mut others = self.stored_holds(&others).await?;
        let mut holds: Vec<Hold> = ids()
            .filter_map(|id| {
                own.get(id).map(|hold| Hold::clone(hold)).or_else(|| others.remove(id))
            })
            .collect();
        if !is_away {
            self.mark_abandoned(&mut holds).await;
        }
        Ok(HoldList { holds, next_cursor, waiting, paused })
    }

    /// Of all holds that wait, and of a page of the decided and one more.
    async fn stored_places(
        &self,
        filter: &HoldFilter,
        after: &Cursor,
        size: usize,
    ) -> anyhow::Result<Vec<Cursor>> {
        let text = |given: &Option<String>| given.clone().unwrap_or_default();
        let (now, wants_decided) = (clock::now(), filter.state != Some(HoldState::Waiting));
        let since = if wants_decided { 0 } else { now.minus(LONGEST_WAIT).0 / 1_000_000_000 };
        let query = (self.parts.store.query(include_str!("queries/hold_places.sql")))
            .param("id", text(&filter.id))
            .param("agent", text(&filter.agent))
            .param("run_id", text(&filter.run_id))
            .param("since", since)
            .param("overdue", now.minus(OVERDUE_AFTER).0)
            .param("decided", wants_decided)
            .param("after_place", after.group)
            .param("after_created", after.key)
            .param("after_id", &after.id)
            .param("limit", size + 1);
        let rows: Vec<Place> = promptly(async { Ok(query.fetch_all().await?) }).await?;
        let place = |row: Place| Cursor { group: row.place, key: row.created, id: row.hold_id };
        Ok(rows.into_iter().map(place).collect())
    }
}
