//! The manifests that `plan` and `check` are given with `-f`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use color_eyre::Result;
use color_eyre::eyre::WrapErr;
use serde_json::Value;

use crate::api::{ManifestError, ManifestReader};

pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Value>> {
    let (mut reader, mut objects) = (ManifestReader::default(), Vec::new());
    for path in paths {
        let (name, read) = if path == "-" {
            (Path::new("standard input"), reader.objects(io::stdin()))
        } else {
            (path.as_path(), File::open(path).map_err(ManifestError::Io).and_then(|file| reader.objects(file)))
        };
        objects.extend(read.wrap_err_with(|| format!("cannot read {}", name.display()))?);
    }
    Ok(objects)
}

pub(super) fn no_rollout(namespace: Option<&str>, name: Option<&str>) -> String {
    let name = name.map(|name| format!(" {name}")).unwrap_or_default();
    let place = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
    format!("the files have no Rollout{name}{place}; add its manifest with -f")
}
