//! Turns the devices that a node has discovered into slices, so that all other code treats them as published ones.
//!
//! These slices exist only in memory. Their pool and their node are both the name of the NodeInspection that they come
//! from, so a node cannot name another node's devices, or any of a DRA driver.

use std::collections::BTreeSet;
use std::sync::Arc;

use lazaret_core::devices::{Slice, check_version};
use lazaret_core::text::{is_dns_label, is_dns_subdomain, one_line, truncate};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::fleet::Fleet;
use crate::api::{DiscoveredDevice, Discovery};

const DRIVER_SUFFIX: &str = ".lazaret.dev";

/// With `MAX_BYTES`, this keeps a NodeInspection well below etcd's limit of 1.5 MiB.
pub const MAX_DISCOVERED_DRIVERS: usize = 4;
const MAX_DEVICES: usize = 512;
/// For the JSON of one driver's devices.
const MAX_BYTES: usize = 128 * 1024;
// The rest are the limits of a ResourceSlice, on which the cost of a CEL expression is estimated.
const MAX_ATTRIBUTES: usize = 32;
const MAX_DOMAIN_BYTES: usize = 63;
const MAX_ID_BYTES: usize = 32;
const MAX_VALUE_BYTES: usize = 64;

/// Whether a driver's devices come from a `discoverer` plugin, and so are in no ResourceSlice.
pub fn is_discovered(driver: &str) -> bool {
    driver.ends_with(DRIVER_SUFFIX)
}

/// One driver's devices on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct DiscoveredPool {
    /// While there is a problem, its pool is incomplete.
    pub slice: Arc<Slice>,
    /// Why the devices are not known, worded as the reason of a verdict.
    pub problem: Option<Box<str>>,
}

impl DiscoveredPool {
    /// The pools of a node, sorted by driver. A list that breaks the limits gives a pool with a problem and no devices.
    pub fn all(node: &str, discoveries: &[Discovery]) -> Box<[Self]> {
        let mut drivers = BTreeSet::new();
        let usable = discoveries.iter().filter(|it| check_driver(&it.driver).is_ok() && drivers.insert(&it.driver));
        let mut pools: Box<[_]> = usable.take(MAX_DISCOVERED_DRIVERS).filter_map(|it| Self::new(node, it)).collect();
        pools.sort_by(|a, b| a.slice.driver().cmp(b.slice.driver()));
        pools
    }

    fn new(node: &str, discovery: &Discovery) -> Option<Self> {
        let (devices, problem) = match typed_devices(&discovery.devices) {
            Ok(devices) => (devices, discovery.problem.clone()),
            Err(why) => (Vec::new(), Some(why)),
        };
        let driver = &discovery.driver;
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": if problem.is_some() { 2 } else { 1 }});
        // No ResourceSlice can have a colon in its name.
        let slice = json!({
            "metadata": {"name": format!("discovered:{driver}:{node}")},
            "spec": {"driver": driver, "nodeName": node, "pool": pool, "devices": devices},
        });
        Some(Self {
            slice: Arc::new(Slice::deserialize(slice).ok()?),
            problem: problem
                .map(|why| one_line(&format!("its node cannot list the devices of {driver}: {why}")).into()),
        })
    }
}

impl Fleet {
    /// Succeeds if it is known which devices of a discovered driver a node has now, even if that is none.
    pub fn discovery(&self, node: &str, driver: &str) -> Result<(), &str> {
        let pool = match self.local.discovered_pool(driver).filter(|pool| pool.slice.pool() == node) {
            Some(local) => Some(local),
            None => self.current_inspection(node)?.discovered_pool(driver),
        };
        pool.ok_or("its node has not discovered this driver's devices yet")?.problem.as_deref().map_or(Ok(()), Err)
    }
}

/// Checks the driver that a discoverer names.
pub fn check_driver(driver: &str) -> Result<(), String> {
    if is_discovered(driver) && is_dns_subdomain(driver) && driver.len() <= MAX_DOMAIN_BYTES {
        return Ok(());
    }
    Err(format!(
        "the driver {:?} must be a DNS name of at most {MAX_DOMAIN_BYTES} characters that ends in {DRIVER_SUFFIX}",
        truncate(driver, 100)
    ))
}

/// Checks the devices that a discoverer lists. The node does so before it publishes them, and the leader does again.
pub fn check_devices(devices: &[DiscoveredDevice]) -> Result<(), String> {
    typed_devices(devices).map(drop)
}

/// The devices as a ResourceSlice spells them.
fn typed_devices(devices: &[DiscoveredDevice]) -> Result<Vec<Value>, String> {
    if devices.len() > MAX_DEVICES {
        return Err(format!("there are {} devices, and the limit is {MAX_DEVICES}", devices.len()));
    }
    let bytes = serde_json::to_vec(devices).map_err(|error| error.to_string())?.len();
    if bytes > MAX_BYTES {
        return Err(format!("the devices take {bytes} bytes, and the limit is {MAX_BYTES}"));
    }
    let mut names = BTreeSet::new();
    let typed = devices.iter().map(|DiscoveredDevice { name, attributes }| {
        let refuse = |cause: &str| format!("device {:?}: {cause}", truncate(name, 100));
        if !is_dns_label(name) || !names.insert(name) {
            return Err(refuse("its name must be unique, and a DNS label such as gpu-0"));
        }
        if attributes.len() > MAX_ATTRIBUTES {
            return Err(refuse(&format!("it has more than {MAX_ATTRIBUTES} attributes")));
        }
        let typed = attributes.iter().map(|(name, value)| match typed_attribute(name, value) {
            Ok(value) => Ok((name.clone(), value)),
            Err(cause) => Err(refuse(&format!("attribute {:?}: {cause}", truncate(name, 100)))),
        });
        Ok(json!({"name": name, "attributes": typed.collect::<Result<Map<_, _>, _>>()?}))
    });
    typed.collect()
}

fn typed_attribute(name: &str, value: &Value) -> Result<Value, String> {
    let (domain, id) = name.split_once('/').map_or((None, name), |(domain, id)| (Some(domain), id));
    let is_identifier = id.starts_with(|first: char| !first.is_ascii_digit())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_domain = |domain: &str| is_dns_subdomain(domain) && domain.len() <= MAX_DOMAIN_BYTES;
    if !is_identifier || id.len() > MAX_ID_BYTES || !domain.is_none_or(is_domain) {
        return Err(format!(
            "its name must be ID or DOMAIN/ID, with a C identifier of up to {MAX_ID_BYTES} characters"
        ));
    }
    let short = |text: &str| match text.len() {
        ..=MAX_VALUE_BYTES => Ok(()),
        _ => Err(format!("its value is longer than {MAX_VALUE_BYTES} bytes")),
    };
    match (value, value["version"].as_str()) {
        (Value::Bool(_), _) => Ok(json!({"bool": value})),
        (Value::Number(number), _) if number.is_i64() => Ok(json!({"int": value})),
        (Value::String(text), _) => short(text).map(|()| json!({"string": text})),
        (_, Some(text)) => short(text).and_then(|()| check_version(text)).map(|()| json!({"version": text})),
        _ => Err("its value must be a string, an integer, a boolean or a version".into()),
    }
}
