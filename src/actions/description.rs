//! What the operator is shown before a write.

use serde_json::Value;

use crate::api::{Object, gitops};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Description {
    /// `Approve step 2 of 4`.
    pub(crate) title: String,
    /// What will change, a line each.
    pub(crate) changes: Vec<String>,
    /// For a new release, where it first waits for a person. It follows the changes.
    pub(crate) next_stop: Option<String>,
    /// What was measured for this question, and is no cause for a warning.
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// The change to the pod template, as lines of a diff.
    pub(crate) template_diff: Vec<String>,
    /// The change to the Istio objects as lines of a diff: of YAML for parameters, and otherwise rule by rule.
    pub(crate) diff: Vec<String>,
    /// What `diff` compares: `now, at step 2`, or `at step 1 of the next release`.
    pub(crate) diff_basis: String,
}

impl Description {
    /// For a release whose steps will be skipped. `how` takes the place of what is said of them.
    pub(crate) fn skip_approvals(&mut self, how: &str) {
        self.next_stop = None;
        self.warnings.insert(0, how.to_owned());
    }

    pub(super) fn warn_of_gitops(&mut self, changed: &Value) {
        let Some(tool) = gitops::owner(changed) else { return };
        let (kind, name) = (changed["kind"].text(), changed.name());
        self.warnings
            .push(format!("{tool} manages {kind} {name}, and may undo this. Make the change in its source too."));
    }
}
