//! Builds every file of `scenarios/` into the binary.

use std::fmt::Write;
use std::path::Path;
use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    // A package holds a copy where the repository has a link, and Windows checks out neither.
    let folder = ["scenarios", "../scenarios"].into_iter().find(|path| Path::new(path).is_dir());
    let folder = folder.ok_or("the scenarios folder is missing")?;
    println!("cargo::rerun-if-changed={folder}");
    let paths = fs::read_dir(folder)?.map(|entry| entry?.path().canonicalize());
    let mut paths = paths.collect::<Result<Vec<_>, _>>()?;
    paths.sort();
    let mut entries = String::new();
    for path in paths.iter().filter_map(|path| path.to_str()) {
        let file = Path::new(path).file_name().and_then(|name| name.to_str());
        if let Some(name) = file.and_then(|file| file.strip_suffix(".toml")) {
            writeln!(entries, "({name:?}, include_str!({path:?})),")?;
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), format!("&[{entries}]"))?;
    Ok(())
}
