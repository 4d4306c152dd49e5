//! The user's config file. Files that people have written must go on loading, so keys are only ever added.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::{env, fs};

use color_eyre::Result;
use color_eyre::eyre::WrapErr;
use etcetera::BaseStrategy;
use serde::Deserialize;

/// An unknown key is refused: a misspelt `read-only` would otherwise allow writes in silence.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(crate) theme: Option<String>,
    pub(crate) ascii: bool,
    pub(crate) bell: bool,
    /// On unless it is set to false.
    pub(crate) mouse: Option<bool>,
    contexts: BTreeMap<String, ContextConfig>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct ContextConfig {
    read_only: bool,
}

impl Config {
    /// From `$ROLLSCOPE_CONFIG`, which must exist, or else from the usual place, where it need not.
    pub(crate) fn load() -> Result<Config> {
        if let Some(path) = env::var_os("ROLLSCOPE_CONFIG")
            && !path.is_empty()
        {
            return Config::read(Path::new(&path), true);
        }
        match etcetera::choose_base_strategy() {
            Ok(folders) => Config::read(&folders.config_dir().join("rollscope/config.toml"), false),
            Err(_) => Ok(Config::default()),
        }
    }

    fn read(path: &Path, is_required: bool) -> Result<Config> {
        let failure = || format!("cannot use the config file {}; fix or remove it", path.display());
        match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !is_required => Ok(Config::default()),
            source => toml::from_str(&source.wrap_err_with(failure)?).wrap_err_with(failure),
        }
    }

    pub(crate) fn is_read_only(&self, context: &str) -> bool {
        self.contexts.get(context).is_some_and(|context| context.read_only)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: &str) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, source).unwrap();
        Config::read(file.path(), true)
    }

    #[test]
    fn only_the_named_context_is_read_only() {
        let config = read("\u{feff}bell = true\r\n[contexts.\"arn:prod/eu\"]\r\nread-only = true\r\n").unwrap();
        assert!(config.bell && config.is_read_only("arn:prod/eu") && !config.is_read_only("staging"));
    }

    #[test]
    fn a_misspelt_key_is_refused_with_the_right_one() {
        let error = format!("{:#}", read("[contexts.prod]\nreadonly = true").unwrap_err());
        assert!(error.contains("`readonly`") && error.contains("`read-only`") && error.contains("line 2"), "{error}");
    }

    #[test]
    fn a_missing_file_matters_only_if_it_was_asked_for() {
        let path = Path::new("no/such/config.toml");
        assert!(Config::read(path, false).is_ok() && Config::read(path, true).is_err());
    }
}
