//! Devices, as their drivers publish them in ResourceSlices.

use std::fmt;

use crate::{Context, Quantity, Result, Version, anyhow, host};

/// A device. It is valid until the hook that obtained it returns: keep its [`id`](Self::id) instead.
///
/// Attributes and capacities are named `domain/id`, or by a bare `id` in the driver's own domain.
pub struct Device(pub(crate) host::Device);

impl Device {
    /// The driver's name, such as `gpu.nvidia.com`.
    pub fn driver(&self) -> String {
        self.0.driver()
    }

    /// The pool's name, which is often the node's.
    pub fn pool(&self) -> String {
        self.0.pool()
    }

    /// The device's name within its pool. A driver may give it to other hardware later.
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// `driver/pool/device`
    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.driver(), self.pool(), self.name())
    }

    /// An attribute of any type.
    pub fn attribute(&self, name: &str) -> Option<Value> {
        host::attribute(&self.0, name)
    }

    /// Every attribute's name, as `domain/id`.
    pub fn attribute_names(&self) -> Vec<String> {
        self.0.attribute_names()
    }

    /// A string attribute. Like the other typed readers, it fails if that is missing or of another type.
    pub fn text(&self, name: &str) -> Result<String> {
        match self.required(name)? {
            Value::Text(text) => Ok(text),
            _ => Err(anyhow!("the attribute {name} is no string")),
        }
    }

    /// An integer attribute.
    pub fn integer(&self, name: &str) -> Result<i64> {
        match self.required(name)? {
            Value::Integer(integer) => Ok(integer),
            _ => Err(anyhow!("the attribute {name} is no integer")),
        }
    }

    /// A boolean attribute.
    pub fn boolean(&self, name: &str) -> Result<bool> {
        match self.required(name)? {
            Value::Boolean(boolean) => Ok(boolean),
            _ => Err(anyhow!("the attribute {name} is no boolean")),
        }
    }

    /// A version attribute. Compared as text, 580.105.8 would come before 580.95.5.
    pub fn version(&self, name: &str) -> Result<Version> {
        match self.required(name)? {
            Value::Version(text) => text.parse().with_context(|| format!("the attribute {name} is malformed")),
            _ => Err(anyhow!("the attribute {name} is no version")),
        }
    }

    fn required(&self, name: &str) -> Result<Value> {
        self.attribute(name).with_context(|| format!("the device has no attribute {name}"))
    }

    /// A capacity, such as `memory`. Fails if it is missing.
    pub fn capacity(&self, name: &str) -> Result<Quantity> {
        self.0.capacity(name).with_context(|| format!("the device has no capacity {name}"))?.parse()
    }

    /// Every capacity's name, as `domain/id`.
    pub fn capacity_names(&self) -> Vec<String> {
        self.0.capacity_names()
    }

    /// A selector sees the driver's taints only. The other hooks also see those that rules add.
    pub fn taints(&self) -> Vec<Taint> {
        host::taints(&self.0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.id())
    }
}

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// `int`
    Integer(i64),
    /// `bool`
    Boolean(bool),
    /// `string`
    Text(String),
    /// `version`, as semver text.
    Version(String),
    /// A list of values that all have one of the other types.
    List(Vec<Value>),
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<bool> for Value {
    fn from(boolean: bool) -> Self {
        Self::Boolean(boolean)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Version> for Value {
    fn from(version: Version) -> Self {
        Self::Version(version.to_string())
    }
}

/// A taint on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Taint {
    /// The key.
    pub key: String,
    /// The value, which may be empty.
    pub value: String,
    /// `None`, `NoSchedule`, `NoExecute`, or whatever Kubernetes adds later.
    pub effect: String,
    /// Seconds since the Unix epoch.
    pub time_added: Option<i64>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock;

    #[test]
    fn typed_readers_take_either_form_of_a_name_and_refuse_other_types() {
        let device = Device::from(
            mock::device("gpu.example.com", "gpu-0")
                .attribute("driverVersion", Version::new(580, 105, 8))
                .attribute("other.example.com/index", 3)
                .capacity("memory", "80Gi"),
        );
        assert!(device.version("gpu.example.com/driverVersion").unwrap() > Version::new(580, 95, 5));
        assert_eq!(device.integer("other.example.com/index").unwrap(), 3);
        assert_eq!(device.integer("index").unwrap_err().to_string(), "the device has no attribute index");
        assert_eq!(device.text("driverVersion").unwrap_err().to_string(), "the attribute driverVersion is no string");
        assert_eq!(device.capacity("memory").unwrap().value(), 80 << 30);
        assert_eq!(device.capacity_names(), ["gpu.example.com/memory"]);
    }
}
