//! Styles by role. Screens name a role and never a colour, and all their text goes through [`Theme::span`].

use std::collections::HashMap;
use std::fs;

use color_eyre::Result;
use color_eyre::eyre::WrapErr;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use serde::Deserialize;

use crate::text;

/// The first is the default, which every other theme is laid over.
const BUILT_IN: [(&str, &str); 4] = [
    ("default", include_str!("../../themes/default.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("colour-blind", include_str!("../../themes/colour-blind.toml")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    Text,
    Strong,
    Muted,
    Border,
    Accent,
    Brand,
    Badge,
    Selected,
    Cursor,
    Good,
    Busy,
    Warning,
    Bad,
    Stable,
    Canary,
    Added,
    Removed,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ThemeEntry {
    fg: Option<Color>,
    bg: Option<Color>,
    bold: bool,
    dim: bool,
    italic: bool,
    underline: bool,
    reverse: bool,
}

impl ThemeEntry {
    fn style(&self) -> Style {
        let flags = [
            (self.bold, Modifier::BOLD),
            (self.dim, Modifier::DIM),
            (self.italic, Modifier::ITALIC),
            (self.underline, Modifier::UNDERLINED),
            (self.reverse, Modifier::REVERSED),
        ];
        let add_modifier = flags.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag).collect();
        Style { fg: self.fg, bg: self.bg, add_modifier, ..Style::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Theme(HashMap<Role, Style>);

impl Theme {
    /// A built-in theme by name, or else a file by path; without either, the default.
    pub(crate) fn load(choice: Option<&str>) -> Result<Theme> {
        let default = Theme::default().with(BUILT_IN[0].1)?;
        let Some(choice) = choice else { return Ok(default) };
        let source = match BUILT_IN.iter().find(|(name, _)| *name == choice) {
            Some((_, source)) => (*source).to_owned(),
            None => fs::read_to_string(choice).wrap_err_with(|| {
                let names = BUILT_IN.map(|(name, _)| name).join(", ");
                format!("theme {choice:?} is neither built in ({names}) nor a file that can be read")
            })?,
        };
        default.with(&source).wrap_err_with(|| format!("theme {choice}"))
    }

    fn with(mut self, source: &str) -> Result<Theme> {
        let entries: HashMap<Role, ThemeEntry> = toml::from_str(source)?;
        self.0.extend(entries.iter().map(|(role, entry)| (*role, entry.style())));
        Ok(self)
    }

    pub(crate) fn style(&self, role: Role) -> Style {
        self.0.get(&role).copied().unwrap_or_default()
    }

    /// The one way onto the screen for text, so that no control character from a cluster gets there.
    pub(crate) fn span(&self, role: Role, content: impl AsRef<str>) -> Span<'static> {
        Span::styled(text::line(content.as_ref()).into_owned(), self.style(role))
    }

    pub(crate) fn line(&self, role: Role, content: impl AsRef<str>) -> Line<'static> {
        self.span(role, content).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(source: &str) -> Result<Theme> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, source).unwrap();
        Theme::load(file.path().to_str())
    }

    #[test]
    fn every_file_in_themes_is_built_in_and_loads() {
        for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/themes")).unwrap() {
            Theme::load(file.unwrap().path().file_stem().unwrap().to_str()).unwrap();
        }
    }

    #[test]
    fn a_file_overrides_only_the_roles_it_names() {
        let theme = own("\u{feff}canary = { fg = \"#ff8800\" }\r\n").unwrap();
        assert_eq!(theme.style(Role::Canary).fg, Some(Color::Rgb(255, 136, 0)));
        assert_eq!(theme.style(Role::Stable).fg, Some(Color::LightBlue));
    }

    #[test]
    fn a_mistake_is_named() {
        for (source, named) in
            [("canery = {}", "canery"), ("good = { blod = true }", "blod"), ("bad.fg = 'rde'", "rde")]
        {
            assert!(format!("{:#}", own(source).unwrap_err()).contains(named), "{source}");
        }
    }
}
