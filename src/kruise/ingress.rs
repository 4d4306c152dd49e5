//! The share that an Ingress or an HTTPRoute gives the canary, as stock Kruise writes them.

use serde_json::Value;

use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::routing::read::Routed;

/// Kruise's scripts for these write `canary-weight` and its kin, each under its own prefix.
const INGRESS_CLASSES: [&str; 5] = ["", "nginx", "higress", "mse", "aliyun-alb"];

/// What routes a release in place of Istio.
pub(crate) struct IngressRoutes {
    pub(crate) kind: Kind,
    /// The user's object and then, for an Ingress, the copy that Kruise makes for the canary.
    pub(crate) names: Vec<String>,
    service: String,
    canary_service: String,
    class: String,
}

impl IngressRoutes {
    /// `None` where a VirtualService routes it.
    pub(crate) fn of(rollout: &Rollout) -> Option<IngressRoutes> {
        let routing = rollout.traffic_routing()?;
        if routing.names(Kind::VirtualService).next().is_some() {
            return None;
        }
        let (kind, names, class) = match (&routing.gateway, &routing.ingress) {
            (Some(gateway), _) => (Kind::HttpRoute, vec![gateway["httpRouteName"].as_str()?.to_owned()], ""),
            (None, Some(ingress)) => {
                let name = ingress["name"].as_str()?;
                (Kind::Ingress, vec![name.to_owned(), format!("{name}-canary")], ingress["classType"].text())
            }
            (None, None) => return None,
        };
        let (service, canary_service) = (routing.service.clone(), routing.canary_service());
        Some(IngressRoutes { kind, names, service, canary_service, class: class.to_owned() })
    }

    /// Takes those of its objects that exist. An error says why the share is not known.
    pub(crate) fn routed(&self, found: &[Value]) -> Result<Routed, String> {
        let object = |at: usize| found.iter().find(|object| self.names.get(at).is_some_and(|it| it == object.name()));
        let name = self.names.first().map_or("", String::as_str);
        let own = object(0).ok_or_else(|| format!("{} {name} does not exist", self.kind))?;
        if self.kind == Kind::HttpRoute {
            return self
                .of_http_route(own)
                .ok_or_else(|| format!("no rule of HTTPRoute {name} leads to {}", self.service));
        }
        if !INGRESS_CLASSES.contains(&self.class.as_str()) {
            return Err(format!("rollscope cannot read the annotations of ingress class {}", self.class));
        }
        object(1).map_or(Ok(Routed { percent: 0.0, lowest: 0.0, matches: Vec::new() }), of_canary_ingress)
    }

    fn of_http_route(&self, route: &Value) -> Option<Routed> {
        let (mut percents, mut matches) = (Vec::new(), Vec::new());
        for rule in route["spec"]["rules"].items() {
            let weight = |service: &str| {
                let backends = rule["backendRefs"].items().iter().filter(|to| {
                    to["name"] == service
                        && matches!(to["kind"].text(), "" | "Service")
                        && to["namespace"].as_str().is_none_or(|namespace| namespace == route.namespace())
                });
                backends.map(|to| to["weight"].as_f64().unwrap_or(1.0).max(0.0)).reduce(|sum, one| sum + one)
            };
            let when = match_words(rule);
            match (weight(&self.service), weight(&self.canary_service).unwrap_or(0.0)) {
                (None, canary) if canary > 0.0 && !when.is_empty() => matches.push(when),
                (stable, canary) => {
                    let total = stable.unwrap_or(0.0) + canary;
                    percents.extend((total > 0.0).then(|| 100.0 * canary / total));
                }
            }
        }
        matches.dedup();
        let percent = percents.iter().copied().reduce(f64::max).or((!matches.is_empty()).then_some(100.0))?;
        Some(Routed { percent, lowest: percents.into_iter().fold(percent, f64::min), matches })
    }
}

fn of_canary_ingress(ingress: &Value) -> Result<Routed, String> {
    let annotations = ingress["metadata"]["annotations"].to_labels();
    let get = |name: &str| {
        let is_named = |key: &str| key.split_once(".ingress.kubernetes.io/").is_some_and(|(_, own)| own == name);
        annotations.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value.as_str())
    };
    if get("canary") != Some("true") {
        return Err(format!("Ingress {} is not marked as a canary", ingress.name()));
    }
    let number = |name, default| {
        let odd = |_| format!("{name} of Ingress {} is not a whole number", ingress.name());
        get(name).map_or(Ok(default), str::parse::<u32>).map_err(odd)
    };
    let (weight, total) = (number("canary-weight", 0)?, number("canary-weight-total", 100)?.max(100));
    let percent = 100.0 * f64::from(weight.min(total)) / f64::from(total);
    let condition = |(by, lead): (&str, &str)| {
        let subject = get(&format!("canary-by-{by}"))?;
        Some(match (get(&format!("canary-by-{by}-value")), get(&format!("canary-by-{by}-pattern"))) {
            (None, Some(pattern)) => format!("{lead}{subject}~{pattern}"),
            (value, _) => format!("{lead}{subject}={}", value.unwrap_or("always")),
        })
    };
    let matches = [("header", ""), ("cookie", "cookie "), ("query", "?")].into_iter().filter_map(condition).collect();
    Ok(Routed { percent, lowest: percent, matches })
}

/// The requests that a rule of an HTTPRoute takes; empty if it takes all.
fn match_words(rule: &Value) -> String {
    let entry = |entry: &Value| {
        // The API server gives every match a path, by default this one.
        let path = entry.get("path").filter(|path| path["value"] != "/" || path["type"] == "Exact");
        let named =
            |field, lead| entry[field].items().iter().map(move |it| (format!("{lead}{}", it["name"].text()), it));
        let tests = path.map(|path| ("path".to_owned(), path)).into_iter();
        let tests = tests.chain(named("headers", "")).chain(named("queryParams", "?"));
        let words = tests.map(|(subject, test)| {
            crate::release::step::test_text(&subject, test["type"].text(), test["value"].text())
        });
        let method = entry["method"].as_str().map(|method| format!("method={method}"));
        words.chain(method).collect::<Vec<_>>().join(" and ")
    };
    let entries: Vec<_> = rule["matches"].items().iter().map(entry).collect();
    if entries.iter().any(String::is_empty) { String::new() } else { entries.join(" or ") }
}
