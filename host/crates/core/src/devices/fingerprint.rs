//! The digest by which a node tells the leader which content of a slice it evaluated.
//!
//! Nodes and leader run different releases during an upgrade, so the encoding must never change.

use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::{Device, Slice, Value};

const USUAL_DEVICE_BYTES: usize = 1024;

/// A slice's digest, computed on first use. It is ignored when slices are compared.
#[derive(Clone, Debug, Default)]
pub(super) struct Fingerprint(OnceLock<u64>);

impl PartialEq for Fingerprint {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Fingerprint {}

impl Fingerprint {
    pub fn of(&self, slice: &Slice) -> u64 {
        *self.0.get_or_init(|| {
            let mut encoder = Encoder(Vec::with_capacity(USUAL_DEVICE_BYTES * slice.devices().len()));
            encoder.text(slice.driver());
            encoder.text(slice.pool());
            encoder.list(slice.devices().iter(), Encoder::device);
            Sha256::digest(encoder.0)[..8].iter().fold(0, |digest, byte| digest << 8 | u64::from(*byte))
        })
    }
}

/// Collects the bytes first, because hashing them in small pieces is slow.
struct Encoder(Vec<u8>);

impl Encoder {
    fn device(&mut self, device: &Device) {
        self.text(device.name());
        self.text(device.node_name().unwrap_or_default());
        self.number(device.allows_multiple_allocations().into());
        self.list(device.attributes(), |encoder, (domain, id, value)| {
            encoder.texts([domain, id]);
            encoder.value(value);
        });
        self.list(device.capacity_texts(), |encoder, (domain, id, text)| encoder.texts([domain, id, text]));
        self.list(device.taints().iter(), |encoder, taint| {
            encoder.texts([&taint.key, &taint.value, taint.effect.as_str()]);
            encoder.number(taint.time_added.map_or(0, |time| time.as_second()));
        });
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Int(value) => self.tag(b'i').number(*value),
            Value::Bool(value) => self.tag(b'b').number((*value).into()),
            Value::String(value) => self.tag(b's').text(value),
            Value::Version(value) => self.tag(b'v').text(value.as_str()),
            Value::Ints(items) => self.tag(b'I').list(items.iter().copied(), Self::number),
            Value::Bools(items) => self.tag(b'B').list(items.iter().map(|item| (*item).into()), Self::number),
            Value::Strings(items) => self.tag(b'S').list(items.iter().map(|item| item.as_str()), Self::text),
            Value::Versions(items) => self.tag(b'V').list(items.iter().map(|item| item.as_str()), Self::text),
            // The reason's wording may differ between releases.
            Value::Invalid(_) => _ = self.tag(b'?'),
        }
    }

    fn tag(&mut self, tag: u8) -> &mut Self {
        self.0.push(tag);
        self
    }

    fn number(&mut self, number: i64) {
        self.0.extend_from_slice(&number.to_be_bytes());
    }

    fn text(&mut self, text: &str) {
        self.number(text.len() as i64);
        self.0.extend_from_slice(text.as_bytes());
    }

    fn texts<const N: usize>(&mut self, texts: [&str; N]) {
        texts.into_iter().for_each(|text| self.text(text));
    }

    fn list<T>(&mut self, items: impl ExactSizeIterator<Item = T>, encode: impl Fn(&mut Self, T)) {
        self.number(items.len() as i64);
        items.for_each(|item| encode(self, item));
    }
}
