//! A ResourceSlice as the API sends it. One shape reads every version, and unknown fields are skipped.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, de};

use super::slice::Capacity;
use super::table::Table;
use super::{Name, Taint, Value, Version};
use crate::quantity::Quantity;

/// Room for the attributes of most devices, which saves growing a vector for each.
const USUAL_ENTRIES: usize = 16;

/// Go reads `null` as a field's zero value, and YAML gives it for a key with nothing after it.
pub(super) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

#[derive(Deserialize)]
#[serde(expecting = "a ResourceSlice")]
struct Slice<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    spec: Spec<'a>,
}

#[derive(Deserialize)]
#[serde(expecting = "metadata with a name")]
struct Metadata {
    name: Name,
    uid: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a spec with a driver, a pool and devices")]
struct Spec<'a> {
    driver: Name,
    pool: Pool,
    node_name: Option<Name>,
    #[serde(borrow)]
    devices: Option<Vec<Device<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a pool with a name, a generation and a resourceSliceCount")]
struct Pool {
    name: Name,
    generation: Option<i64>,
    resource_slice_count: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a device with a name")]
struct Device<'a> {
    name: Name,
    /// In v1beta1, the other fields are in here.
    basic: Option<Box<Basic<'a>>>,
    node_name: Option<Name>,
    #[serde(borrow)]
    attributes: Option<Entries<'a, Attribute>>,
    capacity: Option<Entries<'a, DeviceCapacity>>,
    taints: Option<Vec<Taint>>,
    allow_multiple_allocations: Option<bool>,
}

// serde's `flatten` could share these fields with `Device`, but buffers them and loses the path in errors.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a device's attributes and capacity")]
struct Basic<'a> {
    node_name: Option<Name>,
    #[serde(borrow)]
    attributes: Option<Entries<'a, Attribute>>,
    capacity: Option<Entries<'a, DeviceCapacity>>,
    taints: Option<Vec<Taint>>,
    allow_multiple_allocations: Option<bool>,
}

impl<'de> Deserialize<'de> for super::Slice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Slice::deserialize(deserializer).map(Slice::into_model)
    }
}

impl Slice<'_> {
    fn into_model(self) -> super::Slice {
        let Self { metadata, spec } = self;
        let node_name = spec.node_name.filter(|name| !name.is_empty());
        let sent = spec.devices.unwrap_or_default();
        let mut devices = Vec::with_capacity(sent.len());
        for device in sent {
            devices.push(device.into_model(&spec.driver, node_name.as_ref(), devices.last()));
        }
        super::Slice {
            name: metadata.name,
            uid: metadata.uid.unwrap_or_default(),
            devices: devices.into(),
            driver: spec.driver,
            pool: spec.pool.name,
            pool_generation: spec.pool.generation.unwrap_or_default(),
            pool_slice_count: spec.pool.resource_slice_count,
            node_name,
            fingerprint: Default::default(),
        }
    }
}

impl Device<'_> {
    fn into_model(self, driver: &str, slice_node: Option<&Name>, previous: Option<&super::Device>) -> super::Device {
        let Self { name, basic, node_name, attributes, capacity, taints, allow_multiple_allocations } = self;
        let basic =
            basic.map_or(Basic { node_name, attributes, capacity, taints, allow_multiple_allocations }, |basic| *basic);
        let attributes = Entries::into_table(basic.attributes, driver, previous.map(|it| &it.attributes), |it| it.0);
        let capacities = Entries::into_table(basic.capacity, driver, previous.map(|it| &*it.capacities), |it| it.value);
        let has_invalid_attribute = attributes.iter().any(|(_, _, value)| matches!(value, Value::Invalid(_)));
        super::Device {
            name,
            node_name: basic.node_name.filter(|name| !name.is_empty()).or_else(|| slice_node.cloned()),
            attributes,
            capacities: ArcIntern::new(capacities),
            taints: basic.taints.unwrap_or_default().into(),
            allows_multiple_allocations: basic.allow_multiple_allocations.unwrap_or_default(),
            has_invalid_attribute,
        }
    }
}

/// A map's entries, in the order in which they came.
struct Entries<'a, V> {
    keys: Vec<Key<'a>>,
    values: Vec<V>,
}

/// serde borrows a `Cow` only where it is a field.
#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<V> Entries<'_, V> {
    fn into_table<T>(
        entries: Option<Self>,
        driver: &str,
        neighbour: Option<&Table<T>>,
        convert: fn(V) -> T,
    ) -> Table<T> {
        let (keys, values) = entries.map(|entries| (entries.keys, entries.values)).unwrap_or_default();
        Table::new(driver, keys.iter().map(|key| &*key.0).zip(values.into_iter().map(convert)), neighbour)
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Entries<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Visitor<V> {
            type Value = Entries<'de, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let (mut keys, mut values) = (Vec::with_capacity(USUAL_ENTRIES), Vec::with_capacity(USUAL_ENTRIES));
                while let Some((key, value)) = map.next_entry()? {
                    keys.push(key);
                    values.push(value);
                }
                Ok(Entries { keys, values })
            }
        }

        deserializer.deserialize_map(Visitor(PhantomData))
    }
}

#[derive(Deserialize)]
#[serde(from = "AttributeFields")]
struct Attribute(Value);

#[derive(Deserialize)]
#[serde(expecting = "a typed value, such as {string: gpu} or {int: 1}")]
struct AttributeFields {
    int: Option<i64>,
    bool: Option<bool>,
    string: Option<Name>,
    version: Option<Name>,
    ints: Option<Vec<i64>>,
    bools: Option<Vec<bool>>,
    strings: Option<Vec<Name>>,
    versions: Option<Vec<Name>>,
}

impl From<AttributeFields> for Attribute {
    fn from(fields: AttributeFields) -> Self {
        let value = match fields {
            AttributeFields { int: Some(value), .. } => Ok(Value::Int(value)),
            AttributeFields { bool: Some(value), .. } => Ok(Value::Bool(value)),
            AttributeFields { string: Some(value), .. } => Ok(Value::String(value)),
            AttributeFields { version: Some(text), .. } => Version::parse(text).map(Value::Version),
            AttributeFields { ints: Some(items), .. } => Ok(Value::Ints(items.into())),
            AttributeFields { bools: Some(items), .. } => Ok(Value::Bools(items.into())),
            AttributeFields { strings: Some(items), .. } => Ok(Value::Strings(items.into())),
            AttributeFields { versions: Some(texts), .. } => {
                texts.into_iter().map(Version::parse).collect::<Result<_, _>>().map(Value::Versions)
            }
            _ => Err("unsupported attribute value".to_owned()),
        };
        Self(value.unwrap_or_else(|why| Value::Invalid(why.as_str().into())))
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a capacity, such as {value: 80Gi}")]
struct DeviceCapacity {
    #[serde(deserialize_with = "capacity")]
    value: Capacity,
}

fn capacity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Capacity, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let text = match &value {
        serde_json::Value::String(text) => Cow::Borrowed(text.trim()),
        serde_json::Value::Number(number) => Cow::Owned(number.to_string()),
        _ => return Err(de::Error::custom("expected a quantity, such as 80Gi")),
    };
    let quantity = Quantity::parse(&text).map_err(de::Error::custom)?;
    Ok(Capacity { text: text.as_ref().into(), quantity })
}
