//! Devices, and the taints that their drivers and DeviceTaintRules put on them.
//!
//! [`Slice`], [`Class`] and [`Rule`] are compact forms of the API's objects, and deserialize from
//! every version that Kubernetes 1.33 to 1.37 serve. A [`Tracker`] follows them in a cluster and
//! gives [`PatchedSlice`]s, which know every taint of each device.
//!
//! ```no_run
//! use lazaret::devices::{Event, Options, Tracker};
//! use lazaret::watch::Manager;
//!
//! # async fn example(client: kube::Client) -> Result<(), lazaret::watch::Error> {
//! let tracker = Tracker::start(&Manager::new(client), Options::default().record_events("my-pod"))?;
//! let mut events = tracker.subscribe();
//! while let Some(event) = events.next().await {
//!     match event {
//!         Event::Added(patched) | Event::Updated { new: patched, .. } => {
//!             for (index, device) in patched.slice().devices().iter().enumerate() {
//!                 for taint in patched.taints(index) {
//!                     println!("{} has {taint}", patched.slice().device_id(device));
//!                 }
//!             }
//!         }
//!         Event::Synced => println!("up to date, with {} slices", tracker.list().len()),
//!         _ => {}
//!     }
//! }
//! # Ok(())
//! # }
//! ```

pub mod keys;

mod class;
mod fingerprint;
#[cfg(test)]
mod fuzz;
mod id;
mod index;
pub(crate) mod manifest;
mod name;
mod patched;
mod pool;
mod rule;
mod slice;
mod table;
mod taint;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod tracker;
mod value;
mod wire;

pub use class::Class;
pub use id::{DeviceId, ParseDeviceIdError};
pub use index::Event;
pub(crate) use index::{Changes, Index};
#[doc(hidden)]
pub use index::{Problem, Warning};
pub use name::Name;
pub use patched::PatchedSlice;
pub use pool::{Pool, pools};
pub use rule::{Rule, RuleSelector};
pub use slice::{Device, Slice};
pub(crate) use table::QualifiedName;
pub use taint::{Effect, Taint};
#[doc(hidden)]
pub use tracker::{Engine, Input};
pub use tracker::{Events, Options, Tracker};
pub use value::{Value, Version};
