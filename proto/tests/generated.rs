//! `generated/` is made from the `.proto` files, and committed so that a build needs no compiler
//! for them. After changing one: `REGENERATE=1 cargo test -p dwellbench-proto --test generated`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use prost::Message;

fn generate(out: &Path) -> Result<(), Box<dyn Error>> {
    let files =
        ["agent", "alert_log", "engine", "equipment", "operations", "tables", "views", "windows"]
            .map(|name| format!("dwellbench/v1/{name}.proto"));
    let descriptors = protox::compile(files, ["."])?;
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    // Scenarios name tiles too.
    let by_name = "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)] \
                   #[serde(rename_all = \"lowercase\")]";
    let builder = tonic_prost_build::configure().enum_attribute(".dwellbench.v1.Tile", by_name);
    builder.out_dir(out).bytes(".").btree_map(".").compile_fds(descriptors)?;
    Ok(())
}

#[test]
fn the_generated_code_is_that_of_the_proto_files() -> Result<(), Box<dyn Error>> {
    let (committed, fresh) = (Path::new("generated"), tempfile::tempdir()?);
    if env::var_os("REGENERATE").is_some() {
        generate(committed)?;
    }
    generate(fresh.path())?;
    for name in ["descriptors.bin", "dwellbench.v1.rs"] {
        let is_current = fs::read(committed.join(name))? == fs::read(fresh.path().join(name))?;
        assert!(is_current, "generated/{name} is stale; run this test with REGENERATE=1");
    }
    Ok(())
}
