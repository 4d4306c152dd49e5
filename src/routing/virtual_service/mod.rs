//! Writing a step into a VirtualService, and taking it out again.
//!
//! | File | Job |
//! |---|---|
//! | `rules` | Questions about its rules |
//! | `write` | Writes a step. It starts from the restored object, so what was written before does not matter |
//! | `restore` | Takes our edits out, and keeps everyone else's |
//! | `drift` | What was written, and what others have done to it since |
//! | `route` | Divides one rule's `route` between the sides, and joins it again |
//! | `edit_record`, `route_edit` | The stored record of our edits: of the whole object, and of one `route` |

mod drift;
mod edit_record;
mod restore;
mod route;
mod route_edit;
mod rules;
mod write;

pub(crate) use drift::{Drift, WrittenRoutes, drift, written};
pub(crate) use restore::restore;
pub(crate) use rules::{PROTOCOLS, all_rules, hosts_of, rule_field};
pub(super) use rules::{is_copy, is_released};
pub(super) use write::{HOSTS_LISTED, draft, no_destination};
pub(crate) use write::{fits, too_many_rules, write};
