//! Merges what many sources say about a node into its objects.

mod content;
mod grant;
mod reserved;

pub use content::{Content, Field, Kind, Rejection, Rendering, Section, SourcedField};
pub use grant::{ReportGrant, WriteGrant};
