//! Writes one file of the simulated centre.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Compresses a file whose name asks for it.
pub fn save(path: &Path, text: &str) -> Result<()> {
    let attempt = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        if path.extension().is_none_or(|end| end != "gz") {
            return std::fs::write(path, text);
        }
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text.as_bytes())?;
        std::fs::write(path, encoder.finish()?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
