//! Drift, on simulated agents.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::watch::{HISTORY, Plan, Tally, Trial, find};
use super::*;
use crate::model::{Evaluation, Step, StepKind, Time};

const HOUR: u64 = 3_600_000_000_000;
/// Leaves room for the history before it.
const FIRST_HOUR: u64 = 24 * 20_000;

fn run(random: &mut Rng, extra_searches: usize) -> Profile {
    let mut tools = vec!["search"; random.usize(1..3) + extra_searches];
    tools.extend(["read", "write"].into_iter().filter(|_| random.bool()));
    let call = |name: &str| StepFacts {
        name: name.into(),
        error: random.f64() < 0.05,
        ..StepFacts::default()
    };
    let steps: Vec<_> = tools.into_iter().map(call).collect();
    Profile::new(&RunFacts {
        failed: random.f64() < 0.1,
        duration_ms: 1e3 / (random.f64() + 0.01),
        step_count: steps.len() as u32,
        input_tokens: random.u64(500..9_000),
        steps,
        ..RunFacts::default()
    })
}

fn verdict(seed: u64, runs: usize, extra_searches: usize) -> DriftResult {
    let mut random = Rng::with_seed(seed);
    let sides =
        [0, extra_searches].map(|extra| Vec::from_iter((0..runs).map(|_| run(&mut random, extra))));
    compare(&Vec::from_iter(&sides[0]), &Vec::from_iter(&sides[1]), ASKED)
}

#[test]
fn a_shift_is_named_chance_is_not_and_few_runs_get_no_verdict() {
    let shifted = verdict(1, 50, 2);
    assert!(shifted.what_moved().starts_with("`search` went from 1."), "{shifted:?}");
    assert_eq!(shifted, verdict(1, 50, 2));
    assert!((0..100).filter(|seed| verdict(*seed, 25, 0).drifted()).count() <= 3);
    assert_eq!(verdict(1, MIN_RUNS - 1, 2), DriftResult::default());
}

#[test]
fn a_sure_but_small_difference_is_no_drift() {
    let using = |input_tokens| Profile::new(&RunFacts { input_tokens, ..RunFacts::default() });
    let against = |tokens| compare(&[&using(1_000); 50], &[&using(tokens); 50], ASKED);
    assert!(against(1_050).p_value.unwrap() < ASKED && !against(1_050).drifted());
    assert!(against(1_500).drifted());
    assert_eq!(against(1_500).steady[0].summary, "failures stayed at 0% of runs");
}

fn measures_moved(runs: usize, run: impl Fn(bool, usize) -> RunFacts) -> Vec<Measure> {
    let sides =
        [false, true].map(|new| Vec::from_iter((0..runs).map(|at| Profile::new(&run(new, at)))));
    let verdict = compare(&Vec::from_iter(&sides[0]), &Vec::from_iter(&sides[1]), ASKED);
    verdict.changes.iter().map(|change| change.measure).collect()
}

#[test]
fn a_lost_cache_and_displeased_users_are_drift() {
    let moved = measures_moved(40, |new, at| {
        let label = if at < [2, 23][usize::from(new)] { "down" } else { "up" };
        let thumb =
            Evaluation { name: "thumbs".into(), label: Some(label.into()), ..Default::default() };
        RunFacts {
            input_tokens: 10_000,
            cached_input_tokens: if new { 0 } else { 9_000 },
            cost_usd: Some(if new { 0.05 } else { 0.01 }),
            health: if thumb.has_failed() { 0.25 } else { 1.0 },
            evaluations: vec![thumb],
            ..RunFacts::default()
        }
    });
    assert_eq!(
        moved,
        [Measure::FailedEvaluations, Measure::CacheShare, Measure::Cost, Measure::Health]
    );
}

#[test]
fn a_strong_change_hides_no_weaker_one() {
    let moved = measures_moved(60, |new, at| {
        let call = |name: &str, shape: &str| StepFacts {
            name: name.into(),
            shape: shape.into(),
            ..Default::default()
        };
        let mut steps = vec![call("search", if new { "day:slash-date" } else { "day:iso-date" })];
        steps.extend((new && at % 4 == 1).then(|| call("escalate", "")));
        RunFacts { failed: new && at % 3 == 0, steps, ..RunFacts::default() }
    });
    assert_eq!(moved[..3], [Measure::RunErrors, Measure::ToolCalls, Measure::ArgumentShape]);
}

#[test]
fn a_shape_holds_forms_and_no_content() {
    let call = |arguments: Value| Step { arguments: Some(arguments.into()), ..Step::default() };
    let arguments =
        json!({"day": "2025-03-31", "id": "0042", "u-7@mail.example": 1, "until": "3/4/25"});
    assert_eq!(shape(&call(arguments)), "day:iso-date,id:digits,until:slash-date");
    let reply =
        |text: &str| Step { kind: StepKind::Llm, result: Some(text.into()), ..Step::default() };
    assert_eq!(
        shape(&reply("Due:\n- **rent** on 01.04.2025\nMore?")),
        "reply:text,has:list,has:bold,date:dotted-date,end:question"
    );
    let (mut random, letters) = (Rng::with_seed(1), Vec::from_iter("0012-/. T:\né".chars()));
    for _ in 0..5_000 {
        let text: String =
            (0..random.usize(..16)).filter_map(|_| random.choice(&letters)).collect();
        assert!(!(shape(&reply(&text)) + &shape(&call(json!({"a": text})))).contains(['0', 'é']));
    }
}

/// Watches six runs an hour every five minutes. `behaviour` gives an hour's version and extra
/// searches. Returns what each alert was by, and the hour in which it began.
fn alerts(days: u64, behaviour: fn(u64) -> (&'static str, usize)) -> Vec<(By, u64)> {
    let (mut random, mut runs) = (Rng::with_seed(7), BTreeMap::new());
    let (mut tallies, mut verdicts) = (Vec::<Tally>::new(), HashMap::new());
    let (mut alerts, mut firing) = (Vec::new(), Vec::new());
    for tick in 0..days * 24 * 12 {
        let start = Time(FIRST_HOUR * HOUR + tick * (HOUR / 12));
        let ((version, extra), hour) = (behaviour(tick / 12), start.0 / HOUR);
        if tick % 2 == 0 {
            runs.insert(start, (version, run(&mut random, extra)));
            let labels = [version, "", ""].map(Into::into);
            match tallies.last_mut().filter(|last| last.hour == hour) {
                Some(last) => last.runs += 1,
                None => tallies.push(Tally { labels, hour, runs: 1, first_start: start }),
            }
        }
        let now = start.plus(Duration::from_mins(5));
        tallies.drain(..tallies.partition_point(|tally| tally.first_start < now.minus(HISTORY)));
        let sample = |side: &Selection| {
            let chosen = runs.range(side.period.clone()).filter(|(start, (version, _))| {
                let of_day = start.since(side.period.start).as_secs() % 86_400;
                side.labels[0].as_ref().is_none_or(|wanted| wanted == version)
                    && side.daily.is_none_or(|daily| of_day < daily.as_secs())
            });
            let chosen = chosen.map(|(_, (_, profile))| profile);
            match side.pick {
                Pick::Latest => Vec::from_iter(chosen.rev().take(side.limit)),
                _ => Vec::from_iter(chosen.take(side.limit)),
            }
        };
        let mut judge = |trial: &Trial| {
            let test =
                || compare(&sample(&trial.baseline), &sample(&trial.candidate), trial.level());
            Ok::<_, ()>(verdicts.entry(trial.clone()).or_insert_with(test).clone())
        };
        let found = find(&tallies, now, Plan { window_hours: 6, min_runs: 30 }, &mut judge);
        let found: Vec<By> = found.unwrap().iter().map(|found| found.by).collect();
        alerts.extend(found.iter().filter(|by| !firing.contains(*by)).map(|by| (*by, tick / 12)));
        firing = found;
    }
    assert!(verdicts.len() as u64 > days * 20, "it was hardly tested");
    alerts
}

#[test]
fn a_month_of_an_unchanged_agent_raises_at_most_one_alert() {
    let raised = alerts(30, |_| ("1", 0));
    assert!(raised.len() <= 1, "{raised:?}");
}

#[test]
fn a_lasting_shift_raises_one_alert_within_a_window() {
    let raised = alerts(10, |hour| ("1", if hour < 72 { 0 } else { 2 }));
    assert!(matches!(raised[..], [(By::Time, 72..78)]), "{raised:?}");
}

#[test]
fn a_release_that_shifts_is_reported_once_as_a_release() {
    let raised = alerts(5, |hour| if hour < 72 { ("1", 0) } else { ("2", 2) });
    assert!(matches!(raised[..], [(By::Version, 72..78)]), "{raised:?}");
}

#[test]
fn a_change_tells_which_runs_show_it_whatever_the_tool_is_called() {
    let calling = |times: usize| {
        let call = StepFacts { name: "mcp:a%3A>b".into(), ..StepFacts::default() };
        Profile::new(&RunFacts { steps: vec![call; times], ..RunFacts::default() })
    };
    let runs = [0, 1, 4].map(calling);
    for (before, after, expected) in [(1, 2, [false, false, true]), (1, 0, [true, false, false])] {
        let found = compare(&[&runs[before]; 30], &[&runs[after]; 30], ASKED);
        assert_eq!(found.changes[0].measure, Measure::ToolCalls);
        for sign in found.changes.iter().map(|change| change.sign.as_ref().unwrap()) {
            assert_eq!(sign.to_string().parse::<Sign>().as_ref(), Ok(sign));
            assert!(sign.is_shown_by(&runs[after]) && !sign.is_shown_by(&runs[before]), "{sign}");
        }
        let calls = found.changes[0].sign.as_ref().unwrap();
        assert_eq!(runs.each_ref().map(|run| calls.is_shown_by(run)), expected);
    }
}
