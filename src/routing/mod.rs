//! Istio's objects as JSON: read shares, write a step, restore. Pure.
//!
//! Whole objects go in and come out, and every field that the release does not own stays as it is. Each object
//! carries the record of our edits in an annotation, so restoring needs nothing but the object.
//!
//! | Files | Job |
//! |---|---|
//! | `target` | Whose traffic is moved and how a step divides it; why that cannot be done |
//! | `virtual_service`, `subsets`, `service` | Edit and restore a VirtualService, a DestinationRule and a Service |
//! | `extra_subsets`, `canary_rules` | Which other subsets are split too; the DestinationRules of a generated Service |
//! | `record` | Keeps the record of those edits |
//! | `replaced_splits` | Keeps the splits that a proxy may still follow |
//! | `weights`, `retries`, `string_match` | The parts of one rule |
//! | `match_step`, `match_conditions`, `step_headers` | The copies of a rule that a match step adds |
//! | `delegate`, `gateways`, `gateway_merge` | How Istio joins several VirtualServices |
//! | `read`, `describe`, `unreachable_rules`, `excerpt` | Read a VirtualService, whoever wrote it |
//! | `preview`, `diff` | Show what a step would change |

pub(crate) mod canary_rules;
pub(crate) mod delegate;
pub(crate) mod describe;
pub(crate) mod diff;
mod excerpt;
mod extra_subsets;
pub(crate) mod gateway_merge;
pub(crate) mod gateways;
mod match_conditions;
mod match_step;
pub(crate) mod preview;
pub(crate) mod read;
mod record;
pub(crate) mod replaced_splits;
mod retries;
pub(crate) mod service;
mod step_headers;
mod string_match;
pub(crate) mod subsets;
mod target;
#[cfg(test)]
mod tests;
pub(crate) mod unreachable_rules;
pub(crate) mod virtual_service;
mod weights;

pub(crate) use self::diff::{DiffLineKind, yaml};
pub(crate) use self::excerpt::{HostIndex, ListPosition, ListPositions};
pub(crate) use self::match_conditions::match_entries;
pub(crate) use self::preview::ObjectChange;
pub(crate) use self::read::{Destination, Routed, Rule};
pub(crate) use self::replaced_splits::{ReplacedSplit, SplitKind};
pub(crate) use self::service::EXPORT_TO;
pub(crate) use self::step_headers::modify_headers;
pub(crate) use self::string_match::StringMatch;
pub(crate) use self::subsets::ManagedSubset;
pub(crate) use self::target::{Revisions, RouteTarget, Split, SubsetNames, service_named, side_name, unroutable};
pub(crate) use self::virtual_service::{Drift, PROTOCOLS, WrittenRoutes};
