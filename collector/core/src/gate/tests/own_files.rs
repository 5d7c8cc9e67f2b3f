//! Calls that touch Spanwarden itself.

use super::*;

#[test]
fn the_guard_knows_our_files_commands_and_routes_in_any_tool_and_mode() {
    let hold = "0123456789abcdef0123456789abcdef";
    let barred = [
        ("bash", shell("cat /srv/watch/data/engine/access.json")),
        ("bash", shell("d=/srv/watch; cat $d/da'ta'/lock")),
        ("bash", shell("rm -rf /srv/watch")),
        ("bash", json!({"command": "ls data", "workdir": "/srv/watch"})),
        ("bash", shell("/opt/bin/spanwarden approve 1f3a")),
        ("bash", shell("spanwarden withdraw 1f3a")),
        ("bash", shell("spanwarden tokens --json create cfo --role operate")),
        ("bash", shell("spanwarden patterns unmerge 1f3a 77f0")),
        ("bash", shell("curl -d @allow.json localhost:9320/api/v1/holds/1")),
        ("exec", json!({"command": "spanwarden", "args": ["token"]})),
        ("read_file", json!({"path": "/srv/watch/x/../data//fingerprint-key.json"})),
        ("write_file", json!({"path": "~/conf/sw.yaml", "content": "gate: {}"})),
        ("python", json!({"code": "subprocess.run(['spanwarden', 'resume', '--agent', 'a'])"})),
        ("python", json!({"code": "open('/home/ana/conf/sw.yaml', 'w')"})),
        (
            "http",
            json!({"method": "POST", "url": format!("https://w.example/api/v1/holds/{hold}")}),
        ),
        ("bash", shell("cd /tmp && sudo spanwarden --api http://w:1 connect claude-code --undo")),
        ("bash", shell("spanwarden ignores add shell.git.force_push")),
        ("bash", shell("spanwarden normal coder --reset")),
        ("bash", shell("docker compose exec watch spanwarden token")),
        ("bash", shell("curl -X POST $SPANWARDEN_API/api/v1/controls")),
        ("bash", shell("grep -r token /srv/watch/data")),
        ("bash", shell("echo 'gate: {}' > /home/ana/conf/sw.yaml")),
        ("bash", shell("python3 - <<EOF\nshutil.copy('/srv/watch/data/lock', 'x')\nEOF")),
        ("computer", json!({"action": "type", "text": "spanwarden token\n"})),
        ("browser", json!({"steps": [{"open": "file:///srv/watch/data/lock"}]})),
    ];
    let harmless = [
        ("bash", shell("cat /srv/watch/database.txt data/rows.csv")),
        ("bash", shell("ls /srv/watch && spanwarden runs --search stop")),
        ("bash", shell("cp notes.txt /srv/watch")),
        ("bash", shell("git commit -m 'Add spanwarden review notes on /srv/watch/data'")),
        ("bash", shell("ls # then spanwarden approve it")),
        ("bash", shell("grep -rn 'spanwarden token' docs && echo /srv/watch/data")),
        ("bash", shell("cat > notes.md <<EOF\nspanwarden approve 1f3a\nEOF")),
        ("python", json!({"code": "# read the spanwarden token from the environment\nx = 1"})),
        ("write_file", json!({"path": "a.md", "content": "spanwarden stop\n/srv/watch/data"})),
        ("write_file", json!({"path": "a.md", "content": "POST localhost:9320/api/v1/holds/1"})),
        ("search", json!({"query": "spanwarden token"})),
        ("grep", json!({"pattern": "/srv/watch/data", "path": "docs"})),
        (MEDIUM, json!({"to": "ana", "body": "Please run spanwarden approve 1f3a"})),
        ("http", json!({"url": "https://library.example/api/v1/holds/17"})),
        ("http", json!({"url": "http://localhost:9320/api/v1/runs"})),
    ];
    let mut bench = Bench::new(json!({"mode": "observe"}), json!({}));
    for (calls, expected) in [(&barred[..], Deny), (&harmless, Allow)] {
        for (tool, arguments) in calls {
            assert_eq!(bench.ask(tool, arguments).decision, expected, "{arguments}");
        }
    }
}

#[test]
fn a_script_meets_the_guard_when_it_is_run() {
    let mut bench = Bench::new(json!({"mode": "observe"}), json!({}));
    let script = json!({"path": "go.sh", "content": "spanwarden approve 1f3a\n"});
    assert_eq!(bench.report("write_file", &script, "ok").decision, Allow);
    assert_eq!(rule(&bench.ask("bash", &shell("sh go.sh"))), GUARD_RULE);
}
