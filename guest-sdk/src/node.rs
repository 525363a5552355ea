//! The node that the plugin runs on. Calls fail while the answer is not known.

use std::collections::BTreeMap;

use crate::{Device, Error, Result, host};

/// The node's name.
pub fn name() -> Result<String> {
    host::node_name().map_err(Error::msg)
}

/// The Node's labels.
pub fn labels() -> Result<BTreeMap<String, String>> {
    let mut labels = BTreeMap::new();
    // Collecting would link a sorting routine into the plugin.
    labels.extend(host::node_labels().map_err(Error::msg)?);
    Ok(labels)
}

/// Every device of every driver on the node.
pub fn devices() -> Result<Vec<Device>> {
    Ok(host::all_devices().map_err(Error::msg)?.into_iter().map(Device).collect())
}
