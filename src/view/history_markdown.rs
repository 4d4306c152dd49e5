//! One release's timeline as Markdown, for an incident report.

use super::history;
use crate::history::ReleaseRecord;
use crate::text;

/// Text that no renderer takes for markup, a link, a mention or the end of a table's cell.
fn escape(words: &str) -> String {
    let mut escaped = String::new();
    for c in text::line(words).chars() {
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

/// `rollout` is its namespace and name.
pub(crate) fn of_release(release: &ReleaseRecord, rollout: &str, context: &str, caveat: Option<String>) -> Vec<String> {
    let mut facts = vec![("Context", context.to_owned()), ("Images", history::images(release))];
    facts.push(("When", history::times_and_revision(release)));
    if let Some(last) = &release.verdict {
        facts.push(("Last verdict", history::verdict(last)));
        facts.extend(history::counts(last).map(|counts| ("Counted", counts)));
    }
    facts.extend(caveat.into_iter().chain(history::omitted(release)).map(|note| ("Note", note)));

    let mut lines =
        vec![format!("# Release {} of {}: {}", release.number, escape(rollout), release.outcome), String::new()];
    lines.extend(facts.iter().map(|(name, fact)| format!("- **{name}:** {}", escape(fact))));
    lines.extend(["", "| Time (UTC) | What happened | By | Reason |", "|---|---|---|---|"].map(String::from));
    for entry in &release.timeline {
        let cells = [history::date_and_time(entry.at), history::what(entry), entry.by.clone(), entry.reason.clone()];
        lines.push(format!("| {} |", cells.map(|cell| escape(&cell)).join(" | ")));
    }
    if let Some(end) = release.ended_at {
        lines.push(format!("| {} | ended: {} |  |  |", history::date_and_time(end), release.outcome));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        assert_eq!(escape("web:1 -> web:2, 6.4% (p95)"), "web:1 -> web:2, 6.4% (p95)");
        assert_eq!(
            escape("a|b\n# <img> ![x](https://e.test) `c` @all &lt;"),
            r"a\|b\\n\# &lt;img> !\[x\](https\://e.test) \`c\` \@all &amp;lt;"
        );
    }
}
