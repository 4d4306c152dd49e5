//! Findings with one remedy in one object become one, so that a mistake in 2,000 rules does not bury the others.

use std::collections::HashMap;

use crate::problem::{ObjectName, Problem, ProblemId};

/// The id, the object and the remedy.
pub(super) type DedupKey = (ProblemId, ObjectName, String);

pub(super) fn key(finding: &Problem) -> DedupKey {
    (finding.id, finding.object.clone(), finding.remedy.clone())
}

/// `unseen` counts the findings in rules that an excerpt left out.
pub(super) fn fold<'a>(found: Vec<Problem>, unseen: impl Iterator<Item = &'a (DedupKey, usize)>) -> Vec<Problem> {
    let mut kept: Vec<(Problem, usize)> = Vec::new();
    let mut indexes = HashMap::new();
    for finding in found {
        let index = *indexes.entry(key(&finding)).or_insert(kept.len());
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
    for (finding, more) in kept.iter_mut().filter(|(_, more)| *more > 0) {
        finding.cause = format!("{} (and {more} more like it)", finding.cause);
    }
    kept.into_iter().map(|(finding, _)| finding).collect()
}
