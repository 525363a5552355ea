//! Turns a plugin's file into code, in a child process with a time and memory limit.

mod cache;
pub(crate) mod child;

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;

use tokio::process::Command;
use tokio::sync::Semaphore;
use wasmtime::component::Component;

use self::cache::{Entry, Output};
use super::folder::Wasm;
use super::sidecar::Limits;
use super::{LoadError, blocking, metrics, stored};

pub(super) const MAX_WASM_BYTES: u64 = 128 << 20;
/// Larger components, such as those with an interpreter inside, take seconds and hundreds of megabytes.
const SMALL_BYTES: u64 = 1 << 20;

pub(super) struct Compiler {
    cache: Option<PathBuf>,
    // Two queues, so that a small plugin never waits for a large one.
    small: Semaphore,
    large: Semaphore,
}

impl Compiler {
    pub fn new(cache: Option<PathBuf>) -> Self {
        Self { cache, small: Semaphore::new(3), large: Semaphore::new(1) }
    }

    /// Dropping the future kills the child.
    pub async fn compile(&self, wasm: &Wasm, limits: &Limits) -> Result<Component, LoadError> {
        let entry = Entry { folder: self.cache.clone(), wasm: wasm.digest.clone() };
        if let Some(component) = cached(&entry).await {
            return Ok(component);
        }
        let queue = if wasm.bytes <= SMALL_BYTES { &self.small } else { &self.large };
        let _turn = queue.acquire().await;
        // The same file may have been compiled under another name meanwhile.
        if let Some(component) = cached(&entry).await {
            return Ok(component);
        }
        let result = compile_anew(entry, wasm, limits).await;
        metrics::count_compile(if result.is_ok() { "compiled" } else { "failed" });
        result
    }
}

async fn cached(entry: &Entry) -> Option<Component> {
    let entry = entry.clone();
    blocking(move || entry.load()).await.inspect(|_| metrics::count_compile("cached"))
}

async fn compile_anew(entry: Entry, wasm: &Wasm, limits: &Limits) -> Result<Component, LoadError> {
    let path = wasm.path.clone();
    let (input, output, entry) =
        blocking(move || Ok((stored::open_regular(&path, MAX_WASM_BYTES)?, entry.output()?, entry)))
            .await
            .map_err(|error: std::io::Error| failed(error))?;
    if cfg!(test) {
        // A unit test's binary has no `plugin compile`.
        return blocking(move || {
            compile_here(input, &output).map_err(|error| LoadError::Invalid(error.to_string()))?;
            entry.finish(output).map_err(failed)
        })
        .await;
    }
    run_child(input, &output, wasm, limits).await?;
    blocking(move || entry.finish(output)).await.map_err(failed)
}

fn compile_here(mut input: File, output: &Output) -> anyhow::Result<()> {
    let mut wasm = Vec::new();
    input.read_to_end(&mut wasm)?;
    Ok(output.file().write_all(&child::compile(&wasm)?)?)
}

async fn run_child(input: File, output: &Output, wasm: &Wasm, limits: &Limits) -> Result<(), LoadError> {
    // This is the running binary even after an upgrade has replaced or deleted its file.
    let child = Command::new("/proc/self/exe")
        .arg0("lazaret")
        .args(["plugin", "compile", "--sha256", &wasm.digest.to_string()])
        .args(["--memory", &limits.compile_memory.0.to_string()])
        .env_clear()
        .stdin(input)
        .stdout(output.file().try_clone().map_err(failed)?)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(failed)?;
    let Ok(ended) = tokio::time::timeout(limits.compile_timeout.0, child.wait_with_output()).await else {
        return Err(failed(format!("it took longer than limits.compileTimeout ({})", limits.compile_timeout)));
    };
    let ended = ended.map_err(failed)?;
    let said = String::from_utf8_lossy(&ended.stderr);
    let said = said.trim().trim_start_matches("error: ");
    match ended.status.code() {
        Some(0) => Ok(()),
        Some(2) => Err(LoadError::Invalid(said.into())),
        Some(_) if !said.contains("memory") => Err(failed(said)),
        _ => Err(failed(format!(
            "the compiler ended with {}, most likely for lack of memory. Raise limits.compileMemory ({}) or the container's limit",
            ended.status, limits.compile_memory
        ))),
    }
}

fn failed(cause: impl std::fmt::Display) -> LoadError {
    LoadError::Failed(format!("cannot compile: {cause:#}"))
}
