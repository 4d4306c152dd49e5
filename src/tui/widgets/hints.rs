//! A row of keys, each with a word for what it does.

use ratatui::text::Line;

use super::text::gap;
use crate::tui::keys::KeyBinding;
use crate::tui::theme::{Role, Theme};

const GAP: usize = 2;

/// `a approve`. It is grey unless the user has the permission for it.
pub(crate) fn hint(theme: &Theme, binding: &KeyBinding, word: &str, is_permitted: bool) -> Line<'static> {
    let [key_role, word_role] = if is_permitted { [Role::Accent, Role::Text] } else { [Role::Muted; 2] };
    vec![theme.span(key_role, binding.keys[0]), gap(1), theme.span(word_role, word)].into()
}

/// When room is short, the last two hints stay longest, since they are help and the way out.
pub(crate) fn join(mut hints: Vec<Line<'static>>, width: u16) -> Line<'static> {
    while hints.len() > 2 && hints.iter().map(|hint| hint.width() + GAP).sum::<usize>() > usize::from(width) + GAP {
        hints.remove(hints.len() - 3);
    }
    let spans: Vec<_> = hints.into_iter().map(|hint| hint.spans).collect();
    spans.join(&gap(GAP)).into()
}
