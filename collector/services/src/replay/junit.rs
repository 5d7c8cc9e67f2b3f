//! A suite's report as JUnit XML, which CI systems show.

use super::suite::Report;

/// XML 1.0 cannot hold most control characters, even escaped.
fn escape(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '\n' | '\t' => out.push(c),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => out.push('\u{fffd}'),
            _ => out.push(c),
        }
    }
    out
}

pub fn xml(report: &Report) -> String {
    let seconds: f64 = report.cases.iter().map(|case| case.seconds).sum();
    let totals = format!(
        r#"name="spanwarden replay" tests="{}" failures="{}" errors="0" skipped="{}" time="{seconds:.3}""#,
        report.total + report.skipped.len(),
        report.total - report.passed,
        report.skipped.len(),
    );
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!("<testsuites {totals}>"),
        format!("  <testsuite {totals}>"),
    ];
    for case in &report.cases {
        lines.push(format!(
            r#"    <testcase classname="replay" name="{}" file="{}" time="{:.3}">"#,
            escape(&case.name),
            escape(&case.file.display().to_string()),
            case.seconds,
        ));
        if let Some(first) = case.failures.first() {
            let (message, body) = (escape(first), escape(&case.explain()));
            lines.push(format!(r#"      <failure message="{message}">{body}</failure>"#));
            lines.push(format!("      <system-out>{}</system-out>", escape(&case.output)));
        }
        lines.push("    </testcase>".into());
    }
    for file in &report.skipped {
        let name = escape(&file.display().to_string());
        lines.push(format!(
            r#"    <testcase classname="replay" name="{name}"><skipped message="needs --live"/></testcase>"#
        ));
    }
    lines.push("  </testsuite>\n</testsuites>\n".into());
    lines.join("\n")
}
