//! Findings with one remedy in one object become one, so that a mistake in 2,000 rules does not bury the others.

use std::collections::HashMap;

use crate::problem::{ObjectName, Problem, ProblemId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct DedupKey {
    id: ProblemId,
    object: ObjectName,
    remedy: String,
}

impl DedupKey {
    pub(super) fn of(finding: &Problem) -> DedupKey {
        DedupKey { id: finding.id, object: finding.object.clone(), remedy: finding.remedy.clone() }
    }
}

/// `unseen` counts the findings in rules that an excerpt left out.
pub(super) fn fold<'a>(found: Vec<Problem>, unseen: impl Iterator<Item = &'a (DedupKey, usize)>) -> Vec<Problem> {
    let mut kept: Vec<(Problem, usize)> = Vec::new();
    let mut indexes = HashMap::new();
    for finding in found {
        let index = *indexes.entry(DedupKey::of(&finding)).or_insert(kept.len());
        match kept.get_mut(index) {
            Some((first, more)) => *more += usize::from(*first != finding),
            None => kept.push((finding, 0)),
        }
    }
    for (key, count) in unseen {
        if let Some((_, more)) = indexes.get(key).and_then(|index| kept.get_mut(*index)) {
            *more += count;
        }
    }
    let mut folded = Vec::new();
    for (mut finding, more) in kept {
        if more > 0 {
            finding.cause = format!("{} (and {more} more like it)", finding.cause);
        }
        folded.push(finding);
    }
    folded
}
