//! Files that tests generate.

/// Fails if a generated file is out of date. With `UPDATE=1` it writes the file instead.
pub(crate) fn assert_generated(path: &str, wanted: &str) {
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&file, wanted).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == wanted, "{path} is out of date; run this test with UPDATE=1");
}
