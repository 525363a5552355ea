//! The data that an instance's host calls work on. The calls themselves are in `capabilities`.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Instant;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::Sandbox;
use super::bindings::lazaret::plugin::types;
use super::limiter::Limiter;
use crate::capabilities::cluster::ClusterView;
use crate::capabilities::devices::Handles;
use crate::capabilities::files::{PathGlob, PendingReads, RecentSteps};
use crate::capabilities::kernel_log::Progress;
use crate::capabilities::log::Output;
use crate::capabilities::state::Transaction;
use crate::hooks::Request;
use crate::settings::Settings;
use crate::{FileAccess, KernelLog, Standing};

const MAX_WASI_RESOURCES: usize = 1024;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What the host keeps for one instance.
pub(crate) struct Context {
    pub settings: Arc<Settings>,
    pub call: Call,
    pub handles: Handles,
    pub(super) limiter: Limiter,
    pub output: Output,
    pub host_root: Option<Arc<Path>>,
    pub reads: Arc<PendingReads>,
    pub wanted_files: Option<Arc<[PathGlob]>>,
    pub kernel_log: Option<KernelLog>,
    /// Weak, so that a thread that is stuck in a read keeps no watch alive.
    pub cluster: Weak<ClusterView>,
    wasi: WasiCtx,
    wasi_resources: ResourceTable,
}

/// What differs from call to call.
pub(crate) struct Call {
    pub deadline: Instant,
    pub state: Transaction,
    pub files: FileAccess,
    pub recent_steps: RecentSteps,
    pub sees_rule_taints: bool,
    /// Read once, although the SDK asks for it with each counter.
    pub boot_id: Option<String>,
    /// The first read that the grant refused.
    pub denial: Option<String>,
    /// The first folder whose listing left out something that the plugin wants and is not granted.
    pub hidden_in: Option<String>,
    pub kernel_log: Progress,
    /// Of the devices that a selector was given, in order.
    pub standings: Arc<[Standing]>,
}

impl Call {
    pub fn new(request: &Request, deadline: Instant, state: Transaction) -> Self {
        let (standings, log_end) = match request {
            Request::Judge { standings, log_end, .. } => (standings.clone(), *log_end),
            _ => (Arc::default(), None),
        };
        Self {
            deadline,
            state,
            files: request.file_access(),
            recent_steps: RecentSteps::default(),
            sees_rule_taints: request.sees_rule_taints(),
            boot_id: None,
            denial: None,
            hidden_in: None,
            kernel_log: Progress::up_to(log_end),
            standings,
        }
    }
}

impl Context {
    pub fn new(sandbox: &Sandbox, call: Call) -> Self {
        let output = Output::new(sandbox.log.clone(), sandbox.settings.limits.log_rate);
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM_BYTES);
        wasi.stdout(output.clone()).stderr(output.clone());
        if let Some(simulation) = sandbox.cluster.host.options.facts.simulation() {
            simulation.set_wasi_clocks(&mut wasi);
        }
        let mut wasi_resources = ResourceTable::new();
        wasi_resources.set_max_capacity(MAX_WASI_RESOURCES);
        Self {
            settings: sandbox.settings.clone(),
            call,
            handles: Handles::default(),
            limiter: Limiter::new(sandbox.settings.limits.memory),
            output,
            host_root: sandbox.host_root.clone(),
            reads: sandbox.reads.clone(),
            wanted_files: sandbox.wanted_files.clone(),
            kernel_log: sandbox.kernel_log.clone(),
            cluster: Arc::downgrade(&sandbox.cluster),
            wasi: wasi.build(),
            wasi_resources,
        }
    }
}

impl WasiView for Context {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.wasi_resources }
    }
}

impl types::Host for Context {}
