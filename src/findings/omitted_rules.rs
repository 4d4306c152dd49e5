//! What the checks must know of the rules that an excerpt of a VirtualService leaves out.

use std::collections::HashMap;

use super::dedup::DedupKey;
use crate::routing::{ListPosition, ListPositions};

pub(super) struct OmittedRules {
    /// Where the excerpt's rules are in the whole.
    pub(super) positions: ListPositions,
    /// For a rule of the excerpt that is never reached, the one that takes its requests. Both as the whole counts them.
    pub(super) shadowed_by: HashMap<ListPosition, usize>,
    /// How many of the omitted rules have each finding.
    pub(super) findings: Vec<(DedupKey, usize)>,
}

/// By the namespace and name of each VirtualService that is an excerpt.
pub(super) type OmittedRulesByObject<'a> = HashMap<(&'a str, &'a str), OmittedRules>;
