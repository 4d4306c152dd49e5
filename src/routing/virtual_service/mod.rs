//! Writing a step into a VirtualService, and taking it out again.
//!
//! | File | Job |
//! |---|---|
//! | `rules` | Questions about its rules |
//! | `write` | Writes a step over the restored object, so what was written before does not matter |
//! | `drift` | What was written, and what others have done to it since |
//! | `route` | Divides one rule's `route` between the sides, and joins it again |
//! | `edit_record`, `route_edit` | The stored record of our edits: of the whole object, and of one `route` |

pub(crate) mod drift;
mod edit_record;
mod route;
mod route_edit;
mod rules;
pub(crate) mod write;

pub(crate) use self::drift::{Drift, WrittenRoutes, drift, written};
pub(crate) use self::rules::{COPY_SUFFIX, PROTOCOLS, all_rules, hosts_of, is_copy, is_released};
pub(crate) use self::write::{HOSTS_LISTED, draft, fits, no_destination, restore, too_many_rules, write};
