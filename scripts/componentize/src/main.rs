//! Does the last step of `lazaret plugin build`, without the minutes that building the host takes.

use std::path::PathBuf;
use std::{env, fs, process};

use anyhow::{Context, Result, bail};
use wit_component::ComponentEncoder;

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [module, output] = paths.as_slice() else { bail!("usage: componentize MODULE.wasm COMPONENT.wasm") };
    let core = fs::read(module).with_context(|| format!("cannot read {}", module.display()))?;
    let component = ComponentEncoder::default().validate(true).module(&core)?.encode()?;

    // An agent may be watching the folder, and it skips names that start with a dot.
    let unfinished = output.with_file_name(format!(".componentize-{}", process::id()));
    fs::write(&unfinished, component)
        .and_then(|()| fs::rename(&unfinished, output))
        .with_context(|| format!("cannot write {}", output.display()))
}
