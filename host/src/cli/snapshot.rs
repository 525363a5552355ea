//! Fills the leader's engine from lists and files, for `plan` and `explain`.

use std::sync::Arc;

use anyhow::Context;
use lazaret_core::api::Verdict;
use lazaret_core::devices::{Device, Slice};
use lazaret_core::error::bad_input;
use lazaret_core::input::Document;
use lazaret_kube::watch::{Key, View};
use lazaret_kube::{keys, watch};
use lazaret_lifecycle::api::DeviceRecord;
use lazaret_policy::api::{DeviceTaintPolicy, DeviceTaintPolicySpec, Discovery, NodeInspection};
use lazaret_policy::{
    DiscoveredPool, FleetPool, Inspection, ManagedRule, Node, Policy, PolicyEngine, PolicyMeta, PolicyObject,
};
use serde::{Deserialize, Serialize};

use super::claims::ResourceClaim;
use super::inventory::Inventory;
use super::oncall::target::Catalog;
use super::output::{progress, warn};

/// A policy that has not been applied has no UID, so it gets this prefix and its name as one.
const PLANNED: &str = "planned-";

pub(super) struct Snapshot {
    pub inventory: Inventory,
    /// It has no policies yet.
    pub engine: PolicyEngine,
    pub claims: Vec<ResourceClaim>,
    pub catalog: Catalog,
    stored_policies: Vec<PolicyObject>,
}

/// One policy's verdict on one device.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PolicyVerdict {
    pub policy: String,
    pub verdict: Verdict,
    pub reason: String,
    /// When the node published the reading of a clear device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<String>,
}

/// A field at the wrong depth must be refused, not dropped: dropping it could widen the policy.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PolicyFile {
    api_version: String,
    #[serde(rename = "kind")]
    _kind: serde::de::IgnoredAny,
    metadata: PolicyMeta,
    spec: DeviceTaintPolicySpec,
    #[serde(default, rename = "status")]
    _status: serde::de::IgnoredAny,
}

impl Snapshot {
    pub async fn take(mut inventory: Inventory) -> anyhow::Result<Self> {
        let _spinner = progress("Reading nodes, policies and claims");
        let (nodes, inspections, claims, stored_policies, records) = tokio::try_join!(
            objects::<Node>(&inventory, Key::new("", "v1", "Node"), ""),
            objects::<Inspection>(&inventory, Key::of::<NodeInspection>(), "lazaret.dev"),
            objects(&inventory, keys::claims(), lazaret_core::devices::GROUP),
            listed(&inventory, Key::of::<DeviceTaintPolicy>()),
            records(&inventory),
        )?;

        let mut engine = PolicyEngine::for_snapshot();
        engine.change_slices(inventory.slices.iter().map(|slice| (None, Some(slice.clone()))));
        inventory.classes.iter().for_each(|class| engine.set_class(class.name(), Some(class)));
        inventory.rules.iter().for_each(|rule| engine.ledger.observe(rule));
        nodes.into_iter().map(Arc::new).for_each(|node| _ = engine.set_node(&node.name, Some(node.clone())));
        inventory.add_discovered(inspections.iter().flat_map(|it| &it.discovered).map(|pool| pool.slice.clone()));
        inspections.into_iter().map(Arc::new).for_each(|it| engine.set_inspection(&it.node, Some(it.clone())));
        let catalog = Catalog::new(inventory.slices.iter().cloned(), records);
        Ok(Self { inventory, engine, claims, catalog, stored_policies })
    }

    /// Takes what plugins in this process have discovered on `node`, in place of what its agent has published.
    pub fn set_discovered(&mut self, node: &str, discoveries: &[Discovery]) {
        let mut local = Inspection::default();
        local.discovered = DiscoveredPool::all(node, discoveries);
        self.inventory.add_discovered(local.discovered.iter().map(|pool| pool.slice.clone()));
        self.engine.set_local_inspection(local, &[]);
    }

    pub fn stored_policies(&self) -> impl Iterator<Item = Policy> {
        self.stored_policies.iter().map(Policy::from_object)
    }

    /// The files' policies, each with the UID that it would have once applied, where that is known.
    pub fn file_policies(&self) -> anyhow::Result<Vec<Policy>> {
        let documents = self.inventory.documents.iter().filter(|document| document.kind == "DeviceTaintPolicy");
        documents.map(|document| self.file_policy(document)).collect()
    }

    fn file_policy(&self, document: &Document) -> anyhow::Result<Policy> {
        let (mut metadata, spec) = parse_policy(document)?;
        let name = &metadata.name;
        let known = if self.inventory.client.is_some() {
            self.stored_policies
                .iter()
                .find(|stored| stored.metadata.name == *name)
                .map(|stored| stored.metadata.uid.clone())
        } else {
            let of_rules = || {
                self.engine.ledger.rules().find(|managed| managed.policy_name == *name).map(|it| it.policy_uid.clone())
            };
            Some(metadata.uid.clone()).filter(|uid| !uid.is_empty()).or_else(of_rules)
        };
        metadata.uid = known.unwrap_or_else(|| format!("{PLANNED}{name}"));
        let policy = Policy::new(&metadata, spec);
        match &policy.spec_error {
            Some(spec_error) => Err(bad_input(format!("{document}: {}", spec_error.detail))),
            None => Ok(policy),
        }
    }

    /// The time to compare heartbeats with. Files may be of any age, so offline no agent counts as silent.
    pub fn wall_clock(&self) -> jiff::Timestamp {
        if self.inventory.client.is_some() { jiff::Timestamp::now() } else { jiff::Timestamp::UNIX_EPOCH }
    }

    /// Evaluates the engine's policies. It must be called after they are set, and before [`Self::verdicts`].
    pub fn refresh(&mut self) {
        self.engine.refresh(std::time::Instant::now(), self.wall_clock());
    }

    /// The verdict of each of the engine's policies.
    pub fn verdicts(&self, pool: &FleetPool, slice: &Slice, device: &Device) -> Vec<PolicyVerdict> {
        let verdicts = self.engine.evaluate(pool, slice, device).map(|(policy, evaluation)| PolicyVerdict {
            policy: policy.name.clone(),
            verdict: evaluation.finding.verdict,
            reason: evaluation.finding.reason.into_owned(),
            read_at: None,
        });
        verdicts.collect()
    }
}

pub(super) fn parse_policy(document: &Document) -> anyhow::Result<(PolicyMeta, DeviceTaintPolicySpec)> {
    let PolicyFile { api_version, metadata, spec, .. } = document.parse()?;
    if api_version != "lazaret.dev/v1alpha1" {
        return Err(bad_input(format!("{document}: apiVersion: expected lazaret.dev/v1alpha1, not {api_version:?}")));
    }
    Ok((metadata, spec))
}

/// Whether the rule's policy has yet to be applied, so that its name and owner are not final.
pub(super) fn is_provisional(managed: &ManagedRule) -> bool {
    managed.policy_uid.starts_with(PLANNED)
}

/// A role that was written before there were records may not list them. The commands then work without.
async fn records(inventory: &Inventory) -> anyhow::Result<Vec<DeviceRecord>> {
    match objects(inventory, Key::of::<DeviceRecord>(), "lazaret.dev").await {
        Err(error) if matches!(error.downcast_ref(), Some(watch::Error::Forbidden(_))) => {
            warn(&format!("holds and snoozes are left out: {error:#}"));
            Ok(Vec::new())
        }
        records => records,
    }
}

/// The cluster's objects of a kind, and then the files'.
pub(super) async fn objects<T: View>(inventory: &Inventory, key: Key, group: &str) -> anyhow::Result<Vec<T>> {
    let in_files = inventory.documents.iter().filter(|document| document.is(group, key.kind().name()));
    let in_files: Vec<T> = in_files.map(Document::parse).collect::<Result<_, _>>()?;
    Ok(listed(inventory, key).await?.into_iter().chain(in_files).collect())
}

async fn listed<T: View>(inventory: &Inventory, key: Key) -> anyhow::Result<Vec<T>> {
    match &inventory.client {
        Some(client) => list_if_served(client, &key).await,
        None => Ok(Vec::new()),
    }
}

pub(super) async fn list_if_served<T: View>(client: &kube::Client, key: &Key) -> anyhow::Result<Vec<T>> {
    match watch::list(client, key).await {
        Err(watch::Error::NotServed(_)) => Ok(Vec::new()),
        listed => listed.with_context(|| format!("cannot list {}", key.kind().name())),
    }
}
