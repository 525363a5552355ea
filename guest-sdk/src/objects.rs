//! Cached Kubernetes objects, within `grants.watch`. Calls fail while the cache is not in sync.
//!
//! Read them as [`crate::Json`], or as a struct with only the members that you need.

use serde::de::DeserializeOwned;

use crate::{Context, Error, Kind, Result, host};

/// One object, if it exists. Cluster-scoped kinds have no namespace.
pub fn get<T: DeserializeOwned>(kind: &Kind, namespace: Option<&str>, name: &str) -> Result<Option<T>> {
    host::get_object(kind, namespace, name).map_err(Error::msg)?.map(|text| parse(kind, &text)).transpose()
}

/// Every object of a kind that the grant covers.
pub fn all<T: DeserializeOwned>(kind: &Kind) -> Result<Vec<T>> {
    host::all_objects(kind).map_err(Error::msg)?.iter().map(|text| parse(kind, text)).collect()
}

fn parse<T: DeserializeOwned>(kind: &Kind, text: &str) -> Result<T> {
    serde_json::from_str(text).with_context(|| format!("cannot read a {kind}"))
}
