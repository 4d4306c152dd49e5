//! Regular expressions that both Istio and the `regex` crate take, and read alike.
//!
//! The crate's syntax is close to RE2's. What it has beyond RE2 would make istiod refuse the VirtualService in
//! mid-release.

use regex::Regex;

const LONGEST: usize = 1024;
const MOST_REPEATS: u32 = 1000;

/// The remedy, if the pattern will not do.
pub(super) fn check(pattern: &str) -> Result<(), String> {
    if !(1..=LONGEST).contains(&pattern.len()) {
        return Err(format!("Istio takes a regular expression of 1 to {LONGEST} bytes"));
    }
    if let Err(error) = Regex::new(pattern) {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        return Err(format!("write a regular expression in RE2 syntax ({cause})"));
    }
    beyond_re2(pattern).map_or(Ok(()), |what| Err(format!("Istio's regular expressions (RE2) have no {what}")))
}

/// The first construct of a valid pattern that RE2 lacks.
fn beyond_re2(pattern: &str) -> Option<&'static str> {
    let (mut rest, mut in_class, mut repeated) = (pattern, false, false);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let follows_repeat = std::mem::take(&mut repeated);
        match c {
            '\\' => {
                let escaped = rest.chars().next()?;
                rest = &rest[escaped.len_utf8()..];
                let braces = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
                match (escaped, braces) {
                    ('u' | 'U', _) => return Some(r"\u; write \x{...}"),
                    ('<' | '>', _) | ('b', Some(_)) => return Some(r"start or end of a word; write \b"),
                    ('p' | 'P', Some((name, _))) if name.contains(['=', ':']) => return Some("Unicode properties"),
                    ('p' | 'P' | 'x', Some((_, after))) => rest = after,
                    _ => {}
                }
            }
            '[' if in_class => match rest.strip_prefix(':').and_then(|rest| rest.split_once(":]")) {
                Some((_, after)) => rest = after,
                None => return Some(r"class inside a class; write \[ for a bracket"),
            },
            '[' => {
                in_class = true;
                // A bracket that comes first is itself.
                rest = rest.strip_prefix("^]").or(rest.strip_prefix(']')).unwrap_or(rest);
            }
            ']' => in_class = false,
            '&' | '~' | '-' if in_class && rest.starts_with(c) => return Some("operations on classes"),
            _ if in_class => {}
            '(' if rest.starts_with('?') => {
                rest = &rest[1..];
                let flags = rest.split([':', ')', 'P', '<']).next().unwrap_or_default();
                if flags.contains(|flag| !"imsU-".contains(flag)) {
                    return Some("flags but i, m, s and U");
                }
            }
            '*' | '+' | '?' | '{' if follows_repeat => return Some("repetition of a repetition; add a group"),
            '*' | '+' | '?' | '{' => {
                if c == '{' {
                    let (bounds, after) = rest.split_once('}')?;
                    let fits = |bound: &str| bound.is_empty() || bound.parse().is_ok_and(|n: u32| n <= MOST_REPEATS);
                    if !bounds.split(',').all(fits) {
                        return Some("repetition counts above 1000 or with spaces");
                    }
                    rest = after;
                }
                (rest, repeated) = (rest.strip_prefix('?').unwrap_or(rest), true);
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn re2_is_taken() {
        for pattern in [r"(?i)^qa-\d{1,3}$", r"[]*+[:alpha:]]+?", r"(?P<x>a|é)*\++", r"\p{Greek}{2}\x{41}+", "(?:a+)*"]
        {
            assert_eq!(check(pattern), Ok(()), "{pattern}");
        }
    }

    #[test]
    fn what_istio_refuses_or_reads_otherwise_is_refused() {
        let long = "a".repeat(1025);
        let invalid = ["", "*", "(a", "(?=a)", r"(a)\1", &long];
        let beyond = ["a++", "a{2}{3}", "a{1001}", "a{1, 2}", "(?x)a", r"\u0041", r"\<a", "[a[b]]", "[a-z&&b]"];
        for pattern in invalid.into_iter().chain(beyond) {
            assert!(check(pattern).is_err(), "{pattern}");
        }
    }
}
