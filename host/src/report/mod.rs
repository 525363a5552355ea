//! Merges what many sources say about a node into its objects: its Node, and custom resources named after it.
//!
//! A source pushes full snapshots. Its content for each kind goes through that kind's [`Converter`],
//! if there is one, and the kind's [`Reporter`] folds all sources' fields into one object. The
//! [`Manager`] checks that against the reporter's [`WriteGrant`], writes the differences, repairs
//! drift, and leaves other writers' keys alone.
//!
//! ```no_run
//! use lazaret::report::testing::RecordingReporter;
//! use lazaret::report::{Content, Field, Kind, Manager, Options, Section, Sink};
//! use serde_json::json;
//!
//! # async fn example(client: kube::Client, shutdown: tokio_util::sync::CancellationToken) -> anyhow::Result<()> {
//! let manager = Manager::new(Options::new("n1"));
//! let grant = serde_json::from_value(json!([{"version": "v1", "kind": "Node", "labels": ["example.com/*"]}]))?;
//! manager.add_reporter("labels", 0, grant, RecordingReporter::new(Kind::node()));
//!
//! let labels = Field::new(Section::Metadata, "labels", json!({"example.com/rack": "r7"}));
//! manager.push("inventory", 0, vec![Content::new(Kind::node(), [labels])]);
//!
//! manager.run(&lazaret::watch::Manager::new(client), shutdown).await?;
//! # Ok(())
//! # }
//! ```

mod content;
mod grant;
mod hooks;
mod manager;
mod merge;
mod metrics;
mod object;
mod plugins;
mod preview;
mod prune;
mod render;
mod reserved;
mod runner;
mod state;
pub mod testing;
mod write;

pub use content::{Content, Field, Kind, Rejection, Rendering, Section, SourcedField};
pub use grant::{ReportGrant, WriteGrant};
pub use hooks::{Converter, HookError, Reporter};
pub use manager::{Error, Manager, Options, Sink};
pub(crate) use plugins::{Args, Context, run};
pub(crate) use preview::{Preview, preview};
pub(crate) use prune::prune;
