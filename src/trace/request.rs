//! A request as the operator types it, and whether it meets one entry of a rule's `match`.

use serde_json::Value;

use crate::api::object::{Labels, Object};
use crate::routing::match_conditions::Test;
use crate::routing::read::{plain, test_words};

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

/// What stands between a request and a rule.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// A condition that the request fails.
    Fails(String),
    /// One that the request does not decide.
    Open(String),
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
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
            let (name, value) = (rest.split_once(':').filter(|(name, _)| is_token(name)))
                .ok_or_else(|| format!("{line:?} is not a header; write it as name: value"))?;
            let name = format!("{pseudo}{}", name.to_ascii_lowercase());
            let name = if name == "host" { ":authority".to_owned() } else { name };
            // Envoy tests a repeated header as one value.
            let earlier = request.headers.get(&name).map(|earlier| format!("{earlier},")).unwrap_or_default();
            request.headers.insert(name, earlier + value.trim());
        }
        Ok(request)
    }

    pub(super) fn authority(&self) -> Option<&str> {
        self.headers.get(":authority").map(String::as_str)
    }

    /// Nothing if the request meets `entry`. `judge_caller` is false where Istio ignores the tests of the caller.
    pub(super) fn obstacles(&self, entry: &Value, judge_caller: bool) -> Vec<Obstacle> {
        let mut found = Vec::new();
        for (field, test) in entry.as_object().into_iter().flatten().filter(|(_, test)| !test.is_null()) {
            let named = test.as_object().into_iter().flatten();
            match field.as_str() {
                "uri" => found.extend(self.path_obstacle(test, entry["ignoreUriCase"] == true)),
                "method" => found.extend(unmet("method", test, Some(&self.method))),
                "scheme" | "authority" => found.extend(self.header_obstacle(&format!(":{field}"), test)),
                "headers" => found.extend(named.filter_map(|(name, test)| self.header_obstacle(name, test))),
                "withoutHeaders" => found.extend(named.filter_map(|(name, test)| self.ban(name, test))),
                "queryParams" => found.extend(named.filter_map(|(name, test)| {
                    unmet(&format!("?{name}"), test, self.query.get(name).map(String::as_str))
                })),
                "sourceLabels" | "sourceNamespace" if judge_caller && !plain(test).is_empty() => {
                    found.push(Obstacle::Open(format!("the caller has {field} {}", plain(test))));
                }
                "port" if *test != 0 => found.push(Obstacle::Open(format!("the port is {test}"))),
                _ => {}
            }
        }
        found
    }

    fn path_obstacle(&self, test: &Value, any_case: bool) -> Option<Obstacle> {
        let path = self.path.to_ascii_lowercase();
        match Test::read(test) {
            Test::Exact(exact) if any_case && path == exact.to_ascii_lowercase() => None,
            Test::Prefix(prefix) if any_case && path.starts_with(&prefix.to_ascii_lowercase()) => None,
            _ => unmet("path", test, Some(&self.path)),
        }
    }

    /// `Err` for what every request has but this one does not spell out, and for the claims of a token.
    fn header(&self, name: &str) -> Result<Option<&str>, ()> {
        let name = name.to_ascii_lowercase();
        match self.headers.get(&name) {
            Some(value) => Ok(Some(value)),
            None if name == ":method" => Ok(Some(&self.method)),
            None if name == ":path" && self.query.is_empty() => Ok(Some(&self.path)),
            None if name.starts_with([':', '@']) => Err(()),
            None => Ok(None),
        }
    }

    fn header_obstacle(&self, name: &str, test: &Value) -> Option<Obstacle> {
        let subject = name.trim_start_matches(':');
        match self.header(name) {
            Ok(value) => unmet(subject, test, value),
            Err(()) => Some(Obstacle::Open(test_words(subject, test))),
        }
    }

    fn ban(&self, name: &str, test: &Value) -> Option<Obstacle> {
        let words = test_words(name, test);
        let is_banned = match (Test::read(test), self.header(name)) {
            (Test::Present | Test::Regex("*"), Ok(value)) => Some(value.is_some()),
            (test, Ok(value)) => test.accepts(value.unwrap_or_default()).ok(),
            (_, Err(())) => None,
        };
        match is_banned {
            Some(is_banned) => is_banned.then(|| Obstacle::Fails(format!("excludes {words}"))),
            None => Some(Obstacle::Open(format!("not {words}"))),
        }
    }
}

fn unmet(subject: &str, test: &Value, value: Option<&str>) -> Option<Obstacle> {
    let words = test_words(subject, test);
    let Some(value) = value else { return Some(Obstacle::Fails(format!("needs {words}, which is not sent"))) };
    match Test::read(test).accepts(value) {
        Ok(passes) => (!passes).then(|| Obstacle::Fails(format!("needs {words}, not {value:?}"))),
        Err(_) => Some(Obstacle::Open(format!("{words}, an expression that cannot be tried here"))),
    }
}

/// Whether a delegate's entry stays within its parent's, as istiod demands.
pub(super) fn narrows(parent: &Value, child: &Value) -> bool {
    let within = |parent: &Value, child: &Value| match (Test::read(parent), Test::read(child)) {
        (Test::Present, _) | (_, Test::Present) => true,
        (Test::Prefix(prefix), Test::Prefix(text) | Test::Exact(text)) => text.starts_with(prefix),
        (parent, child) => parent == child,
    };
    let named = |field: &str| {
        parent[field].as_object().into_iter().flatten().all(|(name, test)| within(test, &child[field][name]))
    };
    ["uri", "scheme", "method", "authority"].iter().all(|field| within(&parent[field], &child[field]))
        && ["headers", "withoutHeaders", "queryParams"].into_iter().all(named)
}

/// Whether a VirtualService lists the host that a request asks for.
pub(super) fn serves(vs: &Value, authority: &str) -> bool {
    let asked = authority.split(':').next().unwrap_or(authority).to_ascii_lowercase();
    let full = |host: &str| match host.contains(['.', '*']) {
        true => host.to_ascii_lowercase(),
        false => format!("{host}.{}.svc.cluster.local", vs.namespace()),
    };
    vs["spec"]["hosts"].items().iter().map(|host| full(host.text())).any(|host| match host.strip_prefix('*') {
        Some(suffix) => asked.ends_with(suffix),
        // A caller may leave out the end of a Service's name.
        None => host == asked || (host.contains(".svc.") && host.starts_with(&format!("{asked}."))),
    })
}
