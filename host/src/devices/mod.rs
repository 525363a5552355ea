//! Devices, and the taints that their drivers and DeviceTaintRules put on them.

pub mod keys;

mod class;
mod fingerprint;
mod id;
mod name;
mod patched;
mod pool;
mod rule;
mod slice;
mod table;
mod taint;
mod value;
mod wire;

pub use class::Class;
pub use id::{DeviceId, ParseDeviceIdError};
pub use name::Name;
pub use patched::PatchedSlice;
pub use pool::{Pool, pools};
pub use rule::{Rule, RuleSelector};
pub use slice::{Device, Slice};
pub(crate) use table::QualifiedName;
pub use taint::{Effect, Taint};
pub use value::{Value, Version};
