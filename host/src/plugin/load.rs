//! Takes a plugin's files to a version that is ready to go live.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::folder::{Found, SidecarFile, Wasm};
use super::guest::Code;
use super::sidecar::Sidecar;
use super::slot::Slot;
use super::version::{self, Version};
use super::{Description, Digest, Facts, Hook, Host, LoadError, Options, blocking};

/// A component's code, once it is compiled. It outlasts changes to the sidecar, and failed trials.
pub(super) type Compiled = Arc<OnceCell<Arc<Code>>>;

/// Reads the sidecar, and at once takes from the running version whatever it no longer grants.
pub(super) fn apply_sidecar(slot: &Slot, found: &Found) -> Result<Sidecar, LoadError> {
    let running = slot.version().map(|version| version.profile.sidecar.clone());
    let sidecar = match found.sidecar.as_ref().map_err(|error| LoadError::Invalid(error.clone()))? {
        None => Sidecar::default(),
        // This is how a file looks while it is being rewritten.
        Some(SidecarFile { path, content })
            if content.is_empty() && running.as_ref().is_some_and(|running| **running != Sidecar::default()) =>
        {
            return Err(LoadError::Invalid(format!("{} is empty. Write `{{}}` if that is meant", path.display())));
        }
        Some(SidecarFile { path, content }) => Sidecar::parse(path.display(), content).map_err(|error| {
            if let Some(grants) = running.and_then(|running| Sidecar::salvage_grants(content, &running.grants)) {
                slot.restrict(&grants);
            }
            LoadError::Invalid(error.to_string())
        })?,
    };
    slot.restrict(&sidecar.grants);
    Ok(sidecar)
}

/// The component, if it is the one that the sidecar pins.
pub(super) fn pinned_wasm(found: &Found, sidecar: &Sidecar) -> Result<Wasm, LoadError> {
    let wasm = found.wasm.clone().map_err(LoadError::Invalid)?;
    match &sidecar.sha256 {
        Some(pin) if *pin != wasm.digest => Err(LoadError::Invalid(format!(
            "the file's sha256 is {}, but the sidecar pins {pin}. Restore the file, or update the pin if you trust it",
            wasm.digest
        ))),
        _ => Ok(wasm),
    }
}

/// Changes nothing that is live, so it may be dropped at any point.
pub(super) async fn prepare(
    slot: Arc<Slot>,
    wasm: Wasm,
    sidecar: Arc<Sidecar>,
    compiled: Compiled,
) -> Result<Version, LoadError> {
    let code = compiled.get_or_try_init(|| compile(&slot.host, &wasm, &sidecar)).await?;
    let sandbox = slot.sandbox(code.clone(), sidecar);
    run_to_end(async move {
        let description = version::describe(&sandbox).await?;
        let old = slot.version();
        version::trial(&sandbox, old.as_deref().map(Version::sandbox), slot.state().await, &slot.samples()).await?;
        Ok(Version::new(sandbox, wasm.digest, Arc::new(description)))
    })
    .await
}

async fn compile(host: &Host, wasm: &Wasm, sidecar: &Sidecar) -> Result<Arc<Code>, LoadError> {
    let component = host.compiler.compile(wasm, &sidecar.limits).await?;
    blocking(move || Code::link(&component).map(Arc::new)).await
}

async fn run_to_end<T: Send + 'static>(
    calls: impl Future<Output = Result<T, LoadError>> + Send + 'static,
) -> Result<T, LoadError> {
    tokio::spawn(calls).await.unwrap_or_else(|error| Err(LoadError::Failed(error.to_string())))
}

/// What a component is, whatever its sidecar says.
pub(crate) struct Inspection {
    pub digest: Digest,
    pub hooks: Vec<Hook>,
    pub description: Description,
}

/// Runs only `describe`, with nothing granted.
pub(crate) async fn inspect(path: &Path) -> Result<Inspection, LoadError> {
    let wasm = Wasm::read(path).map_err(LoadError::Invalid)?;
    let facts = Facts::Fixed { labels: Default::default(), slices: Vec::new(), objects: Vec::new() };
    let host = Arc::new(Host::new(Options { dirs: Vec::new(), state_dir: None, host_root: None, node: None, facts }));
    let sidecar = Arc::new(Sidecar::default());
    let sandbox = Slot::new("inspected", host.clone()).sandbox(compile(&host, &wasm, &sidecar).await?, sidecar);
    let hooks = sandbox.code.hooks();
    let description = run_to_end(async move { version::describe(&sandbox).await }).await?;
    Ok(Inspection { digest: wasm.digest, hooks, description })
}
