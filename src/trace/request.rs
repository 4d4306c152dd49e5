//! A request as the operator types it, and whether it meets one entry of a rule's `match`.

use serde_json::Value;

use crate::api::{Labels, Object, is_token};
use crate::routing::{StringMatch, describe};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TraceRequest {
    pub(crate) method: String,
    /// Without the query.
    pub(crate) path: String,
    /// The first value of each parameter, which is the one that Envoy tests. Not decoded.
    pub(crate) query: Labels,
    /// By lowercase name. `Host` is kept as `:authority`.
    pub(crate) headers: Labels,
    /// Where it enters: a Gateway or `mesh`. `None` leaves that to each VirtualService.
    pub(crate) gateway: Option<String>,
}

/// The conditions of one `match` entry that a request does not meet, in words.
#[derive(Default)]
pub(super) struct UnmetConditions {
    pub(super) failed: Vec<String>,
    /// The request does not say whether it meets these.
    pub(super) undecided: Vec<String>,
}

impl UnmetConditions {
    fn check(&mut self, field: &str, condition: &Value, sent: SentValue) {
        let condition = StringMatch::read(condition);
        let words = condition.describe(field);
        match sent {
            SentValue::Unknown => self.undecided.push(words),
            SentValue::Absent => self.failed.push(format!("needs {words}, which is not sent")),
            SentValue::Is(value) => match condition.accepts(value) {
                Ok(true) => {}
                Ok(false) => self.failed.push(format!("needs {words}, not {value:?}")),
                Err(_) => self.undecided.push(format!("{words}, an expression that cannot be tried here")),
            },
        }
    }

    /// One of `withoutHeaders`.
    fn check_excluded(&mut self, header: &str, condition: &Value, sent: SentValue) {
        let condition = StringMatch::read(condition);
        let is_excluded = match (condition, sent) {
            (_, SentValue::Unknown) => None,
            (StringMatch::Present | StringMatch::Regex("*"), _) => Some(sent != SentValue::Absent),
            (_, SentValue::Absent) => condition.accepts("").ok(),
            (_, SentValue::Is(value)) => condition.accepts(value).ok(),
        };
        match is_excluded {
            Some(true) => self.failed.push(format!("excludes {}", condition.describe(header))),
            Some(false) => {}
            None => self.undecided.push(format!("not {}", condition.describe(header))),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum SentValue<'a> {
    Is(&'a str),
    Absent,
    /// What every request has but this one does not spell out, or a claim of a token.
    Unknown,
}

impl TraceRequest {
    /// `headers` are `name: value` lines. The error says what to mend.
    pub(crate) fn parse(method: &str, path: &str, headers: &[String]) -> Result<TraceRequest, String> {
        if !is_token(method) {
            return Err(format!("{method:?} is not a method; write one such as GET or POST"));
        }
        if !path.starts_with('/') || path.contains(char::is_whitespace) {
            return Err(format!("{path:?} is not a path; begin it with / and write a space as %20"));
        }
        let sent = path.split('#').next().unwrap_or(path);
        let (path, query) = sent.split_once('?').unwrap_or((sent, ""));
        // In reverse, so that the first value of a parameter is the one that stays.
        let pairs = query.rsplit('&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let mut request = TraceRequest {
            method: method.to_ascii_uppercase(),
            path: path.to_owned(),
            query: pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            headers: Labels::new(),
            gateway: None,
        };
        for line in headers.iter().map(|line| line.trim()).filter(|line| !line.is_empty()) {
            let (pseudo, rest) = line.strip_prefix(':').map_or(("", line), |rest| (":", rest));
            let Some((name, value)) = rest.split_once(':').filter(|(name, _)| is_token(name)) else {
                return Err(format!("{line:?} is not a header; write it as name: value"));
            };
            let name = format!("{pseudo}{}", name.to_ascii_lowercase());
            let name = if name == "host" { ":authority".to_owned() } else { name };
            // Envoy tests a repeated header as one value.
            let earlier = request.headers.get(&name).map(|earlier| format!("{earlier},")).unwrap_or_default();
            request.headers.insert(name, earlier + value.trim());
        }
        if !query.is_empty() {
            request.headers.entry(":path".to_owned()).or_insert_with(|| sent.to_owned());
        }
        Ok(request)
    }

    pub(super) fn authority(&self) -> Option<&str> {
        self.headers.get(":authority").map(String::as_str)
    }

    /// `checks_caller` is false where Istio ignores the conditions on the caller.
    pub(super) fn unmet_conditions(&self, entry: &Value, checks_caller: bool) -> UnmetConditions {
        let mut unmet = UnmetConditions::default();
        for (field, condition) in entry.fields().filter(|(_, condition)| !condition.is_null()) {
            match field.as_str() {
                "uri" if entry["ignoreUriCase"] == true && self.path_matches_in_any_case(condition) => {}
                "uri" => unmet.check("path", condition, SentValue::Is(&self.path)),
                "method" => unmet.check("method", condition, SentValue::Is(&self.method)),
                "scheme" | "authority" => unmet.check(field, condition, self.header(&format!(":{field}"))),
                "headers" => {
                    for (name, condition) in condition.fields() {
                        unmet.check(name.trim_start_matches(':'), condition, self.header(name));
                    }
                }
                "withoutHeaders" => {
                    for (name, condition) in condition.fields() {
                        unmet.check_excluded(name, condition, self.header(name));
                    }
                }
                "queryParams" => {
                    for (name, condition) in condition.fields() {
                        let sent = self.query.get(name).map_or(SentValue::Absent, |value| SentValue::Is(value));
                        unmet.check(&format!("?{name}"), condition, sent);
                    }
                }
                "sourceLabels" | "sourceNamespace" if checks_caller && !describe::value(condition).is_empty() => {
                    unmet.undecided.push(format!("the caller has {field} {}", describe::value(condition)));
                }
                "port" if *condition != 0 => unmet.undecided.push(format!("the port is {condition}")),
                "sniHosts" | "destinationSubnets" => {
                    unmet.undecided.push(format!("the connection has {field} {}", describe::value(condition)));
                }
                _ => {}
            }
        }
        unmet
    }

    /// `ignoreUriCase` does not apply to a regular expression.
    fn path_matches_in_any_case(&self, condition: &Value) -> bool {
        match StringMatch::read(condition) {
            StringMatch::Exact(exact) => self.path.eq_ignore_ascii_case(exact),
            StringMatch::Prefix(prefix) => self.path.to_ascii_lowercase().starts_with(&prefix.to_ascii_lowercase()),
            StringMatch::Present | StringMatch::Regex(_) => false,
        }
    }

    fn header(&self, name: &str) -> SentValue<'_> {
        let name = name.to_ascii_lowercase();
        if let Some(value) = self.headers.get(&name) {
            return SentValue::Is(value);
        }
        match name.as_str() {
            ":method" => SentValue::Is(&self.method),
            ":path" if self.query.is_empty() => SentValue::Is(&self.path),
            _ if name.starts_with([':', '@']) => SentValue::Unknown,
            _ => SentValue::Absent,
        }
    }
}
