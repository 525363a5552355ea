//! Turns one object's JSON into what the cache keeps of it.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use kube::api::ApiResource;
use serde::Deserialize;

use super::cache::Object;
use super::view::Codec;

/// Seeded at random, so that no writer can give a changed object the digest that it had before.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// An object from a list or a watch, before it is decoded.
pub(super) struct RawObject<'a> {
    json: &'a str,
    resource: &'a ApiResource,
    /// A resourceVersion could not take its place, because a restored etcd gives the same ones out again.
    pub digest: u64,
}

/// What the manager itself reads of an object.
#[derive(Deserialize)]
pub(super) struct Header<'a> {
    kind: Option<serde::de::IgnoredAny>,
    #[serde(borrow)]
    pub metadata: Metadata<'a>,
}

/// That of an object or of a list.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    pub resource_version: String,
    pub r#continue: String,
}

impl Header<'_> {
    pub fn name(&self) -> Box<str> {
        match &*self.metadata.namespace {
            "" => self.metadata.name.as_ref().into(),
            namespace => format!("{namespace}/{}", self.metadata.name).into(),
        }
    }
}

impl<'a> RawObject<'a> {
    pub fn new(json: &'a str, resource: &'a ApiResource) -> Self {
        Self { json, resource, digest: HASHER.hash_one((&resource.api_version, json)) }
    }

    pub fn header(&self) -> serde_json::Result<Header<'a>> {
        serde_json::from_str(self.json)
    }

    pub fn decode(&self, header: &Header<'_>, codec: &Codec) -> Object {
        // Built-in kinds name their type in a watch but not in a list. A view must see no difference.
        let view = match self.json.strip_prefix('{').filter(|_| header.kind.is_none()) {
            Some(fields) => {
                let ApiResource { api_version, kind, .. } = self.resource;
                codec.decode(&[r#"{"apiVersion":""#, api_version, r#"","kind":""#, kind, "\",", fields].concat())
            }
            None => codec.decode(self.json),
        };
        Object { name: header.name(), uid: HASHER.hash_one(&header.metadata.uid), digest: self.digest, view }
    }
}
