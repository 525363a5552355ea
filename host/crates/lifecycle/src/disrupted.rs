//! Counts the nodes that drain or are in repair, and gives each node one repair Job at a time.

use std::cell::Cell;

use hashbrown::{HashMap, HashSet};

use crate::api::DeviceRecordStatus;
use crate::store::Store;

#[derive(Default)]
pub(crate) struct DisruptedNodes {
    max: usize,
    /// The nodes that count against `--max-draining`. Hardware with no node counts under its record's name.
    taken: HashSet<String>,
    /// By node, the record whose repair excludes any other there.
    repairs: HashMap<String, String>,
    /// The nodes whose devices are all closed for a repair, or are about to be.
    closed: HashSet<String>,
    was_asked: Cell<bool>,
}

impl DisruptedNodes {
    /// A write that may have landed counts as if it had.
    pub fn new(store: &Store, max: usize) -> Self {
        let mut disrupted = Self { max, ..Self::default() };
        store.active().for_each(|record| disrupted.count(&record.metadata.name, &record.status));
        for (name, attempt) in &store.attempts {
            attempt.unconfirmed.iter().for_each(|status| disrupted.count(name, status));
        }
        disrupted
    }

    pub fn count(&mut self, record: &str, status: &DeviceRecordStatus) {
        if status.is_draining() {
            self.taken.insert(key(record, &status.node).to_owned());
        }
        if let Some(repair) = status.active_repair() {
            self.taken.insert(repair.node.clone());
            self.closed.extend(repair.whole_node.then(|| repair.node.clone()));
            if repair.whole_node || status.has_job() {
                self.repairs.entry(repair.node.clone()).or_insert_with(|| record.to_owned());
            }
        }
    }

    pub fn used(&self) -> usize {
        self.taken.len()
    }

    /// Whether one of the questions below was asked since the last call. The answer depends on other records.
    pub fn take_was_asked(&self) -> bool {
        self.was_asked.take()
    }

    pub fn closed_nodes(&self) -> impl Iterator<Item = &str> {
        self.was_asked.set(true);
        self.closed.iter().map(String::as_str)
    }

    pub fn has_room(&self, record: &str, node: &str) -> bool {
        self.was_asked.set(true);
        self.taken.len() < self.max || self.taken.contains(key(record, node))
    }

    /// Another record whose repair has the node to itself.
    pub fn other_repair(&self, record: &str, node: &str) -> Option<&str> {
        self.was_asked.set(true);
        self.repairs.get(node).map(String::as_str).filter(|other| *other != record)
    }
}

fn key<'a>(record: &'a str, node: &'a str) -> &'a str {
    if node.is_empty() { record } else { node }
}
