//! The parts that need no ClickHouse and no clock. `tests/e2e/alerts/` drives the binary.

use std::time::Duration;

use proptest::prelude::*;
use spanwarden_core::model::{Severity, Time};
use spanwarden_runtime::yaml;
use spanwarden_store::matcher::{Matcher, Matchers};

use super::measure::Comparison;
use super::model::{Alert, AlertState, Labels, Silence};
use super::notify::Failure;
use super::outbox::Outbox;
use super::rule::{self, Case, Condition, Reading, Rule, labels_of};
use super::settings::Settings;
use super::state::State;

const HOOK: &str = "receivers: [{name: hook, type: webhook, url: 'http://127.0.0.1:1/'}]\n";

fn at(seconds: u64) -> Time {
    Time(1_000_000_000 * (1_800_000_000 + seconds))
}

fn settings(text: &str) -> Settings {
    yaml::parse(text, &|_| None).unwrap()
}

fn rule(keys: &str) -> Rule {
    rule::from_text(&format!("rules: [{{alert: R, {keys}}}]")).unwrap().remove(0)
}

fn case(agent: &str) -> Case {
    Case { labels: labels_of([("agent", agent)]), summary: "ours".into(), ..Case::default() }
}

fn firing(agent: &str, severity: Severity) -> Alert {
    Alert { severity, ..rule("finding: {}").passing_alert(case(agent), at(0)) }
}

/// Evaluates once a minute, with the condition true at each `x` and undecided at each `?`. Gives
/// the state after each as `.`, `p` or `f`, and each message as `F` or `R` at its minute.
fn play(rule: &Rule, settings: &Settings, state: &mut State, minutes: &str) -> (String, String) {
    state.leading = true;
    let (mut states, mut sent) = (String::new(), String::new());
    for (minute, sign) in (0..).zip(minutes.chars()) {
        let now = at(60 * minute);
        let mut reading = Reading::of((sign == 'x').then(|| case("a")));
        reading.undecided.extend((sign == '?').then(|| case("a").labels));
        state.apply(rule, reading, settings, now);
        state.sweep(settings, now);
        states += state.active.values().next().map_or(".", |it| &it.alert.state.as_str()[..1]);
        let outbox = state.outboxes.entry("hook".into()).or_default();
        sent.push(outbox.begin(now).map_or('.', |batch| {
            outbox.finish(&batch, Ok(()), Duration::ZERO, now);
            if batch.alerts[0].state == AlertState::Firing { 'F' } else { 'R' }
        }));
        *state = serde_json::from_str(&serde_json::to_string(state).unwrap()).unwrap();
        state.leading = true;
    }
    (states, sent)
}

#[test]
fn alerts_go_pending_firing_resolved_across_restarts() {
    for (keys, config, minutes, states, sent) in [
        ("", "", ".xx.", ".ff.", ".F.R"),
        ("for: 2m", "", "xx.xxxx.", "pp.ppff.", ".....F.R"),
        ("keep_firing_for: 2m", "", "x.x...", "ffff..", "F...R."),
        ("", "", "?x??.", ".fff.", ".F..R"),
        ("", "repeat_interval: 3m", "xxxxxxx", "fffffff", "F..F..F"),
    ] {
        let (rule, settings) =
            (rule(&format!("sql: q, {keys}")), settings(&format!("{HOOK}{config}")));
        let played = play(&rule, &settings, &mut State::default(), minutes);
        assert_eq!(played, (states.into(), sent.into()), "{keys} {config}");
    }
}

#[test]
fn a_silence_holds_an_alert_back_until_it_ends() {
    let mut state = State::default();
    state.keep_silence(Silence {
        id: "s".into(),
        matchers: Matchers(vec!["agent=~a|b".parse().unwrap()]),
        comment: String::new(),
        created_by: String::new(),
        starts_at: at(0),
        ends_at: at(250),
        updated_at: at(0),
    });
    let (states, sent) = play(&rule("sql: q"), &settings(HOOK), &mut state, "xx.xxxx.");
    assert_eq!((&*states, &*sent), ("ff.ffff.", ".....F.R"));
}

#[test]
fn the_first_of_a_group_goes_at_once_and_the_rest_together() {
    let (mut outbox, wait) = (Outbox::default(), Duration::from_secs(30));
    let send = |outbox: &mut Outbox, second| {
        let batch = outbox.begin(at(second))?;
        outbox.finish(&batch, Ok(()), Duration::ZERO, at(second));
        Some(batch.alerts.iter().map(|it| it.agent.as_str()).collect::<Vec<_>>().join(" "))
    };
    let push = |outbox: &mut Outbox, agent, group, second| {
        outbox.push(firing(agent, Severity::High), labels_of([("g", group)]), wait, at(second))
    };
    push(&mut outbox, "a", "1", 0);
    assert_eq!(send(&mut outbox, 0).unwrap(), "a");
    for (agent, group) in [("b", "1"), ("c", "2"), ("d", "1")] {
        push(&mut outbox, agent, group, 1);
    }
    assert_eq!(send(&mut outbox, 1).unwrap(), "c");
    assert_eq!(send(&mut outbox, 29), None);
    assert_eq!(send(&mut outbox, 30).unwrap(), "b d");
    push(&mut outbox, "e", "1", 60);
    assert_eq!(send(&mut outbox, 60).unwrap(), "e");
}

#[test]
fn failures_back_off_and_a_full_queue_keeps_the_most_severe() {
    let mut outbox = Outbox::default();
    let mut push = |agent: &str, severity| {
        outbox.push(firing(agent, severity), Labels::new(), Duration::ZERO, at(0))
    };
    push("first", Severity::Critical);
    let refused = (0..1500).filter(|n| !push(&n.to_string(), Severity::Warning)).count();
    assert_eq!((refused, outbox.len()), (501, 1000));

    let mut now = at(0);
    for (asked, expected) in [(None, 1), (None, 2), (Some(90), 90), (None, 8)] {
        let batch = outbox.begin(now).unwrap();
        assert_eq!((batch.alerts[0].agent.as_str(), batch.alerts.len()), ("first", 100));
        let retry_after = asked.map(Duration::from_secs);
        let failure = Failure { message: String::new(), is_final: false, retry_after };
        outbox.finish(&batch, Err(failure), Duration::ZERO, now);
        assert!(outbox.begin(now).is_none());
        now = now.plus(Duration::from_secs(expected));
        assert_eq!(outbox.next_due(), Some(now));
    }
    let batch = outbox.begin(now).unwrap();
    let refusal = Failure { message: String::new(), is_final: true, retry_after: None };
    outbox.finish(&batch, Err(refusal), Duration::ZERO, now);
    assert_eq!((outbox.len(), outbox.give_up_old(at(90_000))), (900, 900));
}

#[test]
fn the_first_matching_route_wins_unless_it_continues() {
    let settings = settings(
        "receivers:
           - {name: pager, type: webhook, url: 'http://127.0.0.1:1/'}
           - {name: chat, type: slack, url: 'http://127.0.0.1:1/'}
routes:
           - {match: {agent: [toy, '1.10']}, receiver: []}
           - {matchers: ['severity=\"critical\"'], receiver: pager, continue: true}
           - {receiver: chat}",
    );
    assert_eq!(settings.problems(), [""; 0]);
    let names = |agent, severity| {
        let found = settings.destinations(&labels_of([("agent", agent), ("severity", severity)]));
        found.iter().map(|it| it.receiver.name.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names("a", "critical"), "pager chat");
    assert_eq!(names("1x10", "high"), "chat");
    assert_eq!(names("1.10", "critical"), "");

    let dead = self::settings("routes: [{match: {severity: Critical}, receiver: []}]").problems();
    assert!(dead[0].contains("severity is one of info, warning"), "{dead:?}");
}

#[test]
fn expressions_take_units() {
    for (text, shown, holds, fails) in [
        ("success_rate<0.9", "success_rate < 90%", 0.89, 0.9),
        ("loop_share >= 5 %", "loop_share >= 5%", 0.05, 0.049),
        ("Latency_P95 > 1m 30s", "latency_p95 > 90s", 91.0, 90.0),
        ("cost > $20", "cost > $20.00", 21.0, 20.0),
        ("tokens > 2e6", "tokens > 2000000", 3e6, 1e6),
    ] {
        let comparison: Comparison = text.parse().unwrap();
        assert_eq!(comparison.to_string(), shown);
        assert!(comparison.holds(holds) && !comparison.holds(fails), "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (keys, expected) in [
        ("expr: success_rate < 90", "such as 0.9 or 90%"),
        ("expr: succes_rate < 0.9", "there is no measure \"succes_rate\""),
        ("expr: 'rate(runs[5m]) > 1'", "the time under `window`"),
        ("expr: runs > 1, window: 5M", "a month is `M`"),
        ("expr: runs > 1, by: [tool]", "by: \"tool\" is not one of agent"),
        ("expr: runs > 1, match: {'x) OR (1': z}", "is not a label's name"),
        ("expr: runs > 1, match: ['agent=~\"a)|(b\"']", "is not a regular expression"),
        ("expr: runs > 1, labels: {severity: page}", "not one of info, warning, high, critical"),
        ("expr: runs > 1, sql: x", "exactly one of"),
        ("finding: {kind: loops}", "\"loops\" is not one of risk, loop"),
        ("finding: {}, for: 5m", "for: has no meaning"),
        ("finding: {}, annotations: {summary: '{{ .Labels.x }}'}", "$labels.NAME"),
        ("finding: {}, annotations: {runbook_url: 'javascript:x'}", "runbook_url: expected"),
        ("drift: {min_runs: 1}", "drift.min_runs"),
        ("drift: {}, window: 12h", "window: goes under `drift`"),
        ("drift: {}, match: {environment: a}", "environment goes under `drift`"),
        ("finding: {}, match: {agent: 'support-*'}", "letter for letter"),
        ("finding: {}, match: {agent: '!=toy'}", "letter for letter"),
        ("finding: {}, match: 'agent=a,model=b'", "several matchers"),
        ("finding: {}, match: {source: imported}", "source is one of"),
        ("expr: runs > 1, annotations: {summary: '{{ $labels.model }}'}", "not in `by`"),
        ("enabled: false", "no default rule of this name"),
        ("exp: runs > 1", "exp"),
    ] {
        let error = rule::from_text(&format!("rules:\n- {{alert: R, {keys}}}")).err().unwrap();
        let error = error.to_string();
        assert!(error.contains(expected) && error.contains("line 2"), "{keys}: {error}");
    }
}

#[test]
fn a_prometheus_users_guess_is_read() {
    let text = "groups:
  - name: agents
    interval: 30s
    rules:
      - alert: Slow
        expr: latency_p95 > 20s
        match: {agent=~\"a|b\", version!=\"1.10\"}
        for: 0s
        labels: {severity: Critical, team: ml, tier: 1}
        annotations:
          summary: '{{ $labels.agent }} takes {{ $value | humanizeDuration }}: {{$summary}}'
          description: '{{ $value | printf \"%.2f\" }}'
      - alert: Bare
        expr: runs < 1
        labels:
        annotations:
          # summary: later";
    let rule = rule::from_text(text).unwrap().remove(0);
    assert_eq!(rule.matchers.to_string(), r#"agent=~"a|b", version!="1.10""#);
    let alert = rule.alert(Case { value: Some(31.26), ..case("{{ $value }}") }, at(0));
    assert_eq!(alert.summary, "{{ $value }} takes 31.3s: ours");
    assert_eq!(alert.description, "31.3s");
    assert_eq!((alert.severity, &*alert.labels["tier"]), (Severity::Critical, "1"));
    assert_eq!(rule.interval, Some(Duration::from_secs(30)));
}

#[test]
fn default_rules_page_for_little_and_leave_imports_out() {
    let rules = rule::load(&Settings::default()).unwrap();
    let pages = rules.iter().filter(|rule| rule.severity == Severity::Critical);
    let pages: Vec<&str> = pages.map(|rule| rule.name.as_str()).collect();
    assert_eq!(pages, ["CriticalFinding", "ClickHouseDown", "JournalFilling", "ExportsRefused"]);
    let imported = labels_of([("source", "import")]);
    assert!(rules.iter().all(|rule| !rule.admits(&imported)));
    assert!(rule("finding: {}, match: {source: import}").admits(&imported));
    for (keys, expected) in [("drift: {}", false), ("drift: {}, match: {source: import}", true)] {
        assert!(matches!(rule(keys).condition, Condition::Drift(it) if it.imported == expected));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: proptest::test_runner::RngSeed::Fixed(4),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_matcher_is_read_back_as_it_was_written(value in "(?s).{0,20}") {
        let written = Matcher { label: "agent".into(), negated: false, value: value.clone(), pattern: None };
        let again: Matcher = written.to_string().parse().unwrap();
        prop_assert!(again.accepts(&value));
        prop_assert!(!again.accepts(&(value + "x")));
    }

    #[test]
    fn firing_and_resolved_messages_take_turns(minutes in "[x.?]{0,30}", wait in 0..4, linger in 0..4) {
        let rule = rule(&format!("sql: q, for: {wait}m, keep_firing_for: {linger}m"));
        let (states, sent) = play(&rule, &settings(HOOK), &mut State::default(), &(minutes + "....."));
        let spells = states.split(['.', 'p']).filter(|spell| !spell.is_empty()).count();
        prop_assert_eq!(sent.replace('.', ""), "FR".repeat(spells));
    }
}
