//! The digest by which a simulated node names the slice that it judged.
//!
//! It covers just what the fleet's slices hold. The leader believes no other digest, so a mistake here
//! leaves devices unknown, and the benchmark fails.

use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn of(slice: &Value) -> String {
    let spec = &slice["spec"];
    let driver = spec["driver"].as_str().unwrap();
    let mut encoder = Encoder(Sha256::new());
    encoder.text(driver);
    encoder.string(&spec["pool"]["name"]);
    let devices = spec["devices"].as_array().unwrap();
    encoder.number(devices.len());
    for device in devices {
        encoder.string(&device["name"]);
        encoder.string(&spec["nodeName"]);
        // It allows one allocation.
        encoder.number(0);
        encoder.table(&device["attributes"], driver);
        encoder.table(&device["capacity"], driver);
        // It has no taints.
        encoder.number(0);
    }
    format!("{:x}", encoder.0.finalize())[..16].to_owned()
}

struct Encoder(Sha256);

impl Encoder {
    fn number(&mut self, number: usize) {
        self.0.update((number as u64).to_be_bytes());
    }

    fn text(&mut self, text: &str) {
        self.number(text.len());
        self.0.update(text);
    }

    fn string(&mut self, value: &Value) {
        self.text(value.as_str().unwrap());
    }

    fn table(&mut self, table: &Value, driver: &str) {
        let entries = table.as_object().unwrap().iter();
        let mut entries: Vec<_> =
            entries.map(|(name, value)| (name.split_once('/').unwrap_or((driver, name)), value)).collect();
        entries.sort_by_key(|(name, _)| *name);
        self.number(entries.len());
        for ((domain, id), value) in entries {
            self.text(domain);
            self.text(id);
            let (kind, value) = value.as_object().unwrap().iter().next().unwrap();
            // An attribute has a tag: the first letter of bool, string or version.
            if kind != "value" {
                self.0.update(&kind[..1]);
            }
            match value.as_bool() {
                Some(flag) => self.number(flag.into()),
                None => self.string(value),
            }
        }
    }
}
