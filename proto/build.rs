//! Compiles the `.proto` files without `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=dwellbench");
    let files = ["agent", "engine", "equipment", "tables", "views"]
        .map(|name| format!("dwellbench/v1/{name}.proto"));
    let descriptors = protox::compile(files, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    // Scenarios name tiles too.
    let by_name = "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)] \
                   #[serde(rename_all = \"lowercase\")]";
    let builder = tonic_prost_build::configure().enum_attribute(".dwellbench.v1.Tile", by_name);
    builder.bytes(".").btree_map(".").compile_fds(descriptors)?;
    Ok(())
}
