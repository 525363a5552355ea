//! ResourceSlices and their devices, cut down to what selectors and accounting read.

use internment::ArcIntern;

use super::fingerprint::Fingerprint;
use super::table::{QualifiedName, Table, qualify};
use super::{DeviceId, Name, Taint, Value};
use crate::quantity::Quantity;

/// A ResourceSlice. It deserializes from `resource.k8s.io` v1beta1, v1beta2 and v1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    #[doc(hidden)]
    pub name: Name,
    pub(super) uid: Box<str>,
    #[doc(hidden)]
    pub driver: Name,
    #[doc(hidden)]
    pub pool: Name,
    pub(super) pool_generation: i64,
    pub(super) pool_slice_count: i64,
    pub(super) node_name: Option<Name>,
    pub(super) devices: Box<[Device]>,
    pub(super) fingerprint: Fingerprint,
}

impl Slice {
    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's UID, or nothing if it came from a file without one.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// The driver that published the slice.
    #[inline]
    pub fn driver(&self) -> &str {
        &self.driver
    }

    /// The pool that the slice is part of.
    pub fn pool(&self) -> &str {
        &self.pool
    }

    /// Only the slices with a pool's highest generation count.
    pub fn pool_generation(&self) -> i64 {
        self.pool_generation
    }

    /// How many slices make up this generation of the pool.
    pub fn pool_slice_count(&self) -> i64 {
        self.pool_slice_count
    }

    /// The node that holds all the devices, if one does.
    pub fn node_name(&self) -> Option<&str> {
        self.node_name.as_deref()
    }

    /// The devices, in the driver's order.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The id of one of this slice's devices.
    pub fn device_id(&self, device: &Device) -> DeviceId {
        DeviceId { driver: self.driver.clone(), pool: self.pool.clone(), device: device.name.clone() }
    }

    /// Looks up `domain/id`, or a bare `id` in the driver's domain.
    pub fn attribute<'a>(&self, device: &'a Device, name: &str) -> Option<&'a Value> {
        let (domain, id) = qualify(name, &self.driver);
        device.attribute(domain, id)
    }

    /// Looks up `domain/id`, or a bare `id` in the driver's domain.
    #[doc(hidden)]
    pub fn capacity<'a>(&self, device: &'a Device, name: &str) -> Option<&'a Quantity> {
        let (domain, id) = qualify(name, &self.driver);
        device.capacity(domain, id)
    }

    /// A digest of the driver, the pool's name and all that is known of the devices. It is the same
    /// in every process and release.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint.of(self)
    }
}

/// One device of a [`Slice`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    #[doc(hidden)]
    pub name: Name,
    pub(super) node_name: Option<Name>,
    pub(super) attributes: Table<Value>,
    pub(super) capacities: ArcIntern<Table<Capacity>>,
    pub(super) taints: Box<[Taint]>,
    #[doc(hidden)]
    pub allows_multiple_allocations: bool,
    pub(super) has_invalid_attribute: bool,
}

/// A capacity with its original text, so that `1` and `1000m` are interned apart: CEL's `isInteger` tells them apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Capacity {
    pub text: Name,
    pub quantity: Quantity,
}

impl Device {
    /// The name, unique in the pool.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node that holds the device, whether the device or its slice names it.
    pub fn node_name(&self) -> Option<&str> {
        self.node_name.as_deref()
    }

    /// One attribute. Those published without a domain have the driver's name as theirs.
    #[inline]
    pub fn attribute(&self, domain: &str, id: &str) -> Option<&Value> {
        self.attributes.get(domain, id)
    }

    /// As [`Self::attribute`], but faster, for a name that is known ahead of time.
    #[inline]
    #[doc(hidden)]
    pub fn attribute_named(&self, name: &QualifiedName) -> Option<&Value> {
        self.attributes.get_interned(name)
    }

    /// Every attribute as (domain, id, value), sorted.
    pub fn attributes(&self) -> impl ExactSizeIterator<Item = (&str, &str, &Value)> + Clone {
        self.attributes.iter()
    }

    /// The first [`Value::Invalid`] as (domain, id, why). Kubernetes fails every expression on such a device.
    #[inline]
    #[doc(hidden)]
    pub fn invalid_attribute(&self) -> Option<(&str, &str, &str)> {
        if !self.has_invalid_attribute {
            return None;
        }
        self.attributes().find_map(|(domain, id, value)| match value {
            Value::Invalid(why) => Some((domain, id, why.as_str())),
            _ => None,
        })
    }

    #[inline]
    #[doc(hidden)]
    pub fn capacity(&self, domain: &str, id: &str) -> Option<&Quantity> {
        self.capacities.get(domain, id).map(|capacity| &capacity.quantity)
    }

    /// As [`Self::capacity`], but faster, for a name that is known ahead of time.
    #[inline]
    #[doc(hidden)]
    pub fn capacity_named(&self, name: &QualifiedName) -> Option<&Quantity> {
        self.capacities.get_interned(name).map(|capacity| &capacity.quantity)
    }

    /// Every capacity as (domain, id, quantity), sorted.
    #[doc(hidden)]
    pub fn capacities(&self) -> impl ExactSizeIterator<Item = (&str, &str, &Quantity)> + Clone {
        self.capacities.iter().map(|(domain, id, capacity)| (domain, id, &capacity.quantity))
    }

    /// Every capacity as (domain, id, text such as `80Gi`), sorted.
    pub fn capacity_texts(&self) -> impl ExactSizeIterator<Item = (&str, &str, &str)> + Clone {
        self.capacities.iter().map(|(domain, id, capacity)| (domain, id, capacity.text.as_str()))
    }

    /// The taints that the driver published. The tracker's `PatchedSlice` adds those of rules.
    pub fn taints(&self) -> &[Taint] {
        &self.taints
    }

    /// Whether several claims may share the device.
    pub fn allows_multiple_allocations(&self) -> bool {
        self.allows_multiple_allocations
    }
}
