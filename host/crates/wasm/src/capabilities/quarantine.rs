//! The `quarantine` import: a device's taint and its latest acknowledgement. It needs no grant.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::Position;
use crate::runtime::Context;
use crate::runtime::additions::quarantine as wit;
use crate::runtime::bindings::lazaret::plugin::devices::Device;

/// What has become of one device. The default says that nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// Whether the calling policy has it tainted, if that is known.
    pub is_tainted: Option<bool>,
    /// Behind a pointer, because every call has a standing for each device, and few devices have this.
    pub acknowledgement: Option<Arc<Acknowledgement>>,
}

/// An acknowledgement, placed on this node's own clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Acknowledgement {
    /// By the clock of whoever made it.
    pub unix_millis: i64,
    /// `None` if it was made before this boot.
    pub uptime_millis: Option<u64>,
    /// The last record that it covers.
    pub kernel_log: Option<Position>,
}

impl Context {
    /// A call's own devices get the first handles, in order.
    fn standing(&self, device: &Resource<Device>) -> Result<Standing> {
        Ok(self.call.standings.get(self.handles.index(device)?).cloned().unwrap_or_default())
    }
}

impl wit::Host for Context {
    fn tainted(&mut self, device: Resource<Device>) -> Result<Option<bool>> {
        Ok(self.standing(&device)?.is_tainted)
    }

    fn acknowledged(&mut self, device: Resource<Device>) -> Result<Option<wit::Acknowledgement>> {
        Ok(self.standing(&device)?.acknowledgement.map(|acknowledgement| {
            let Acknowledgement { unix_millis, uptime_millis, kernel_log } = *acknowledgement;
            wit::Acknowledgement { unix_millis, uptime_millis, kernel_log: kernel_log.map(Into::into) }
        }))
    }
}
