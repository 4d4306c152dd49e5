//! Label and field selectors.

pub(crate) struct Selector(Vec<Term>);

struct Term {
    key: String,
    /// Without any, the key only has to be there.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Selector, String> {
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        });
        let term = |term| Term::parse(term).ok_or_else(|| format!("bad selector {text:?}"));
        terms.map(str::trim).filter(|term| !term.is_empty()).map(term).collect::<Result<_, _>>().map(Selector)
    }

    pub(crate) fn matches<'a>(&self, look_up: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Term { key, values, negated }| {
            look_up(key).is_some_and(|found| values.as_ref().is_none_or(|all| all.iter().any(|v| v == found)))
                != *negated
        })
    }
}

impl Term {
    fn parse(text: &str) -> Option<Term> {
        let operators = [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)];
        let split = operators.into_iter().find_map(|(operator, negated)| Some((text.split_once(operator)?, negated)));
        let (key, values, negated) = match split {
            Some(((key, values), negated)) => (key.trim(), Some(values.trim_matches([' ', '(', ')'])), negated),
            None => (text.trim_start_matches('!'), None, text.starts_with('!')),
        };
        let values = values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
        (!key.is_empty() && !key.contains([' ', '('])).then(|| Term { key: key.to_owned(), values, negated })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_kubectl_documents() {
        let selects = |text| Selector::parse(text).ok().map(|s| s.matches(|key| (key == "app").then_some("web")));
        for text in ["", "app", "app=web", "app==web", "!tier", "tier!=a", "app in (a, web),tier notin (a,b)"] {
            assert_eq!(selects(text), Some(true), "{text}");
        }
        for text in ["tier", "!app", "app!=web", "app=web,tier=a", "app notin (a,web)", "tier in (a)"] {
            assert_eq!(selects(text), Some(false), "{text}");
        }
        assert_eq!(selects("app among (web)"), None);
    }
}
