//! The parser against bash's own. `bash -n` only parses: nothing here is ever run.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Form, parse};
use crate::detect::risk::shell::analyse;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a", "'it'\\''s'", "\"@\"", "$(echo @)", "\"$(echo @)\"", "${a:-@}", "\"${a//\\{/}\"", "${a//\\}/@}",
    "${a:-{}", "${#a}", "${a#'}'}", "$(( (4 * 2) << 1 ))", "$(( $(echo @) << 2 ))", "$[1 << 2]",
    "$'\\''", "\\\"", "\\(", "a#b", "`echo a`", "<(echo @)", "{a,b}", "'('", "\"'\"", "'\"'", "$#",
    "$(case a in a) echo @;; esac)", "$(echo a # it's\n)", "$( (echo @) )", "\"\\$(\"",
];
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "echo @", "x=@", "x=(@ @)", "a[1<<2]=@", "[[ @ > @ ]]", "[[ @ =~ ^(a|b)$ && ( -n @ ) ]]",
    "(( a <<= (1) ))", "for (( i = 1 << 2; i < 9; i++ )); do %; done", "for a in @; do %; done",
    "if %\nthen %\nfi", "case @ in (a|')') %\n;; b) %\n;& *) ;;& esac", "{ %\n}", "( %\n)",
    "f() { %\n}", "f ( ) { %\n}", "function f { %\n}", "% | %", "% && %", "echo @ # it's (",
    "cat <<'E'\n$(it's\nE\ntrue", "cat <<-E | cat\n\ta\n\tE\ntrue", "cat <<< @", "while %\ndo %\ndone",
];

fn fill(random: &mut fastrand::Rng, form: &str, depth: usize) -> String {
    let piece = |letter: char| match letter {
        '@' | '%' if depth == 0 => "true".to_owned(),
        '@' | '%' => {
            let forms = if letter == '@' { WORDS } else { COMMANDS };
            let form = forms[random.usize(..forms.len())];
            fill(random, form, depth - 1)
        }
        letter => letter.to_string(),
    };
    form.chars().map(piece).collect()
}

fn bash_accepts(script: &str) -> bool {
    let mut bash = Command::new("bash");
    bash.arg("-n").env_clear().stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut bash = bash.spawn().expect("bash is installed");
    bash.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    let output = bash.wait_with_output().unwrap();
    // A here-document without an end is only a warning.
    output.status.success() && output.stderr.is_empty()
}

#[test]
fn what_bash_closes_is_closed() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut accepted, mut wrong) = (0, Vec::new());
    for _ in 0..400 {
        let text = fill(&mut random, "%\nlast\n", 3);
        if !bash_accepts(&text) {
            continue;
        }
        accepted += 1;
        let script = parse(&text);
        let last = script.pipelines.last().map(|pipeline| &pipeline.commands[0].form);
        if !matches!(last, Some(Form::Simple(words)) if words[..] == ["last"]) {
            wrong.push(text);
        }
    }
    assert!(accepted > 250, "bash accepted only {accepted}");
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn what_never_closes_hides_no_later_line() {
    for opener in
        ["'", "\"", "`", "$(", "${a", "$'", "$((", "$[", "\"${a:-'", "; f() {", "; a.b()", "; [[ a"]
    {
        for times in [1, 5] {
            let command = format!("{}reboot", format!("echo {opener}\n").repeat(times));
            assert!(analyse(&command).hits.iter().any(|it| it.rule.risk >= Some(60)), "{command}");
        }
    }
}

#[test]
fn a_comparison_is_no_redirection_and_a_sum_still_substitutes() {
    assert!(analyse("[[ $a > /etc/passwd || $a < b ]] && (( a > 1 ))").read_only);
    for command in
        ["[[ -n $(reboot) ]]", "(( $(reboot) > 1 ))", "echo $(( (1) + `reboot` ))", "((reboot) )"]
    {
        assert_eq!(analyse(command).hits[0].rule.id, "shell.system.power", "{command}");
    }
}
