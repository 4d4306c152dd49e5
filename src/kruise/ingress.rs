//! A release that stock Kruise routes at the cluster's edge, with an Ingress or an HTTPRoute.

use serde_json::Value;

use super::http_route;
use crate::api::{Kind, Object, Rollout};
use crate::routing::Routed;

/// Kruise's scripts for these write `canary-weight` and the like, each under its own prefix.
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

    /// Takes those of its objects that exist. An error says, to be shown, why the share is not known.
    pub(crate) fn routed(&self, found: &[Value]) -> Result<Routed, String> {
        let object = |at: usize| found.iter().find(|object| self.names.get(at).is_some_and(|it| it == object.name()));
        let name = self.names.first().map_or("", String::as_str);
        let own = object(0).ok_or_else(|| format!("{} {name} does not exist", self.kind))?;
        if self.kind == Kind::HttpRoute {
            let routed = http_route::routed(own, &self.service, &self.canary_service);
            return routed.ok_or_else(|| format!("no rule of HTTPRoute {name} leads to {}", self.service));
        }
        if !INGRESS_CLASSES.contains(&self.class.as_str()) {
            return Err(format!("rollscope cannot read the annotations of ingress class {}", self.class));
        }
        match object(1) {
            Some(canary) => routed_by_annotations(canary),
            None => Ok(Routed { percent: 0.0, lowest: 0.0, matches: Vec::new() }),
        }
    }
}

fn routed_by_annotations(ingress: &Value) -> Result<Routed, String> {
    let annotations = ingress["metadata"]["annotations"].to_labels();
    let get = |name: &str| {
        let is_named = |key: &str| key.split_once(".ingress.kubernetes.io/").is_some_and(|(_, own)| own == name);
        annotations.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value.as_str())
    };
    if get("canary") != Some("true") {
        return Err(format!("Ingress {} is not marked as a canary", ingress.name()));
    }
    let number = |name: &str, default: &str| {
        let parsed = get(name).unwrap_or(default).parse::<u32>();
        parsed.map_err(|_| format!("{name} of Ingress {} is not a whole number", ingress.name()))
    };
    let total = number("canary-weight-total", "100")?.max(100);
    let percent = 100.0 * f64::from(number("canary-weight", "0")?.min(total)) / f64::from(total);
    let mut matches = Vec::new();
    for (by, prefix) in [("header", ""), ("cookie", "cookie "), ("query", "?")] {
        let Some(subject) = get(&format!("canary-by-{by}")) else { continue };
        matches.push(match (get(&format!("canary-by-{by}-value")), get(&format!("canary-by-{by}-pattern"))) {
            (None, Some(pattern)) => format!("{prefix}{subject}~{pattern}"),
            (value, _) => format!("{prefix}{subject}={}", value.unwrap_or("always")),
        });
    }
    Ok(Routed { percent, lowest: percent, matches })
}
