//! A small sorted map from qualified names to values, whose keys all devices of one model share.

use internment::ArcIntern;

use super::Name;

/// The name of an attribute or capacity, interned so that a look-up compares no text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QualifiedName {
    domain: Name,
    id: Name,
}

impl QualifiedName {
    pub fn new(domain: &str, id: &str) -> Self {
        Self { domain: domain.into(), id: id.into() }
    }
}

/// Splits `domain/id`. A bare `id` belongs to the driver's domain.
pub(super) fn qualify<'a>(name: &'a str, driver: &'a str) -> (&'a str, &'a str) {
    // A plain scan needs none of the setup of `split_once`'s search, and this runs for every attribute.
    name.bytes().position(|byte| byte == b'/').map_or((driver, name), |at| (&name[..at], &name[at + 1..]))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Table<V> {
    keys: ArcIntern<Vec<QualifiedName>>,
    values: Box<[V]>,
}

impl<V> Table<V> {
    /// Where a name is given both bare and in full, Kubernetes picks either. We pick the full one.
    ///
    /// The keys of `neighbour` are taken if they are the same, which saves interning them again.
    pub fn new<'a>(driver: &'a str, entries: impl Iterator<Item = (&'a str, V)>, neighbour: Option<&Self>) -> Self {
        let entries = entries.map(|(name, value)| {
            let (domain, id) = qualify(name, driver);
            ((domain, id), id.len() == name.len(), value)
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|&(key, is_bare, _)| (key, is_bare));
        entries.dedup_by_key(|(key, ..)| *key);

        let keys = || entries.iter().map(|(key, ..)| *key);
        let keys = match neighbour.filter(|other| other.iter().map(|(domain, id, _)| (domain, id)).eq(keys())) {
            Some(neighbour) => neighbour.keys.clone(),
            None => ArcIntern::new(keys().map(|(domain, id)| QualifiedName::new(domain, id)).collect()),
        };
        // Collecting would reuse the larger allocation of `entries`, and leave a hole in the heap for every device.
        let mut values = Vec::with_capacity(entries.len());
        values.extend(entries.into_iter().map(|(.., value)| value));
        Self { keys, values: values.into() }
    }

    // A device has at most 32 entries, so a scan beats a search.
    #[inline]
    pub fn get(&self, domain: &str, id: &str) -> Option<&V> {
        self.values.get(self.keys.iter().position(|key| key.id == id && key.domain == domain)?)
    }

    #[inline]
    pub fn get_interned(&self, name: &QualifiedName) -> Option<&V> {
        self.values.get(self.keys.iter().position(|key| key.id == name.id && key.domain == name.domain)?)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str, &V)> + Clone {
        self.keys.iter().zip(&self.values).map(|(key, value)| (key.domain.as_str(), key.id.as_str(), value))
    }
}
