//! Shared, cached watches of any kind.
//!
//! The public part, with examples, is `lazaret::watch`.

mod cache;
mod driver;
mod error;
mod group;
mod health;
mod key;
mod kind;
mod manager;
mod metrics;
mod object;
mod queue;
mod registrar;
mod server;
mod subscription;
mod switch;
#[cfg(test)]
mod tests;
mod view;

pub use error::Error;
pub use group::{Group, NotSynced};
pub use health::{Health, State};
pub use key::Key;
pub use kind::{Kind, KindSet};
pub use manager::{Manager, Options, list};
pub use registrar::{Registrar, Replaced};
pub use subscription::{Event, Subscription, change};
pub use switch::{Entered, Switch};
pub use view::View;
