//! Offers this cluster's spare capacity to other clusters.
//!
//! A [`Broadcaster`] keeps account of what is spare. A [`Reconciler`] decides which requests get an
//! offer, and withdraws the offers of the rest. An [`Updater`] keeps each offer's amounts current.
//! The kinds are in [`api::offer`](crate::api::offer). Run the last two in one process at a time.
//!
//! ```no_run
//! use lazaret::offer::{Broadcaster, Options, Reconciler, Updater};
//! use lazaret::watch::{Manager, Switch};
//!
//! # async fn example(manager: Manager, shutdown: impl Future) -> Result<(), lazaret::watch::Error> {
//! let options = Options::new("provider").sharing_percentage(80);
//! let switch = Switch::new();
//! let broadcaster = Broadcaster::start(&manager, &options)?;
//! let updater = Updater::start(&manager, &broadcaster, switch.clone())?;
//! let _reconciler = Reconciler::start(&manager, &updater)?;
//!
//! broadcaster.synced().await;
//! println!("{:?}", broadcaster.read("a-new-peer", &Default::default()));
//!
//! shutdown.await;
//! switch.stop().await;
//! # Ok(())
//! # }
//! ```

mod account;
mod admission;
mod args;
mod broadcaster;
mod metrics;
mod objects;
mod options;
mod prune;
mod readiness;
mod reading;
mod reconciler;
mod updater;
mod work_queue;
mod writer;

pub use self::account::PodTransition;
pub(crate) use self::args::Args;
pub use self::broadcaster::Broadcaster;
pub use self::options::Options;
pub(crate) use self::prune::prune;
pub use self::reading::Reading;
pub use self::reconciler::Reconciler;
pub use self::updater::Updater;
use self::writer::Writer;
use crate::agent::Readiness;
use crate::leader::Term;
use crate::watch::{Manager, Switch};

/// Keeps offers for the length of `term`. Without `--offers` it watches nothing.
pub(crate) async fn run(args: Args, manager: &Manager, readiness: &Readiness, term: Term) -> anyhow::Result<()> {
    let Some(options) = args.options()? else {
        term.ended().await;
        return Ok(());
    };
    let switch = Switch::new();
    let writer = Writer::new(manager.client(), switch.clone(), Some(term.clone()));
    let updater = Updater::with_writer(manager, &Broadcaster::start(manager, &options)?, writer)?;
    let _reconciler = Reconciler::start(manager, &updater)?;
    tokio::select! {
        () = readiness::report(readiness, &updater) => term.ended().await,
        () = term.ended() => {}
    }
    switch.stop().await;
    Ok(())
}
