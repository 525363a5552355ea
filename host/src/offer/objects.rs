//! The cached requests, offers and peers.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::offer::{Peer, ResourceOffer, ResourceRequest};
use crate::watch::{Error, Key, Manager, Registrar, Subscription};

pub(super) struct Objects {
    pub requests: Subscription<ResourceRequest>,
    pub offers: Subscription<ResourceOffer>,
    pub peers: Subscription<Peer>,
    _registrar: Registrar,
}

/// Everything that concerns one cluster ID.
pub(super) struct Dossier {
    pub peer: Option<Arc<Peer>>,
    /// Each request, with the offer of the same name.
    pub requests: Vec<(Arc<ResourceRequest>, Option<Arc<ResourceOffer>>)>,
}

pub(super) fn cluster_id(request: &ResourceRequest) -> &str {
    &request.spec.cluster_identity.cluster_id
}

pub(super) fn full_name(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}

impl Objects {
    pub fn watch(manager: &Manager, registrar: &str) -> Result<Self, Error> {
        let registrar = manager.numbered_registrar(registrar);
        Ok(Self {
            requests: registrar.add(Key::of::<ResourceRequest>())?,
            offers: registrar.add(Key::of::<ResourceOffer>())?,
            peers: registrar.add(Key::of::<Peer>())?,
            _registrar: registrar,
        })
    }

    /// `None` unless all three caches are live, before and after they are read.
    pub fn dossier(&self, id: &str) -> Option<Dossier> {
        let live = || [self.requests.health(), self.offers.health(), self.peers.health()].iter().all(|it| it.is_live());
        live().then_some(())?;
        let requests = self.requests.snapshot().into_iter().filter(|request| cluster_id(request) == id);
        let requests = requests.map(|request| (request.clone(), self.offers.get(&full_name(&*request)))).collect();
        Some(Dossier { peer: self.peers.get(id), requests }).filter(|_| live())
    }
}
