//! The life of a quarantine, as synchronous functions of plain data and the time. This crate does no I/O.
//!
//! [`Lifecycle::step`] runs before each decision of the policy engine. `ownership` finds the hardware behind each rule,
//! and `step` takes each record further. The result is a [`Plan`]: records and Jobs to write, directives for the
//! engine, and orders for [`drain`]. `kept` holds each record's part of it, so that only those that an event can reach
//! take a step.

pub mod api;
pub mod drain;
pub mod hardware;

mod confirmations;
mod disrupted;
mod engine;
mod job;
mod kept;
mod ownership;
mod plan;
mod step;
mod store;
#[cfg(test)]
mod tests;

pub use self::confirmations::{Confirmation, Confirmations};
pub use self::engine::{Jobs, Lifecycle, Options};
pub use self::job::{Job, JobState, JobWrite, NewJob};
pub use self::plan::Plan;
pub use self::store::{Record, RecordMeta, RecordOutcome, RecordWrite, Store};
