//! Checks the cluster at the start, so that a broken install gives one message and not a stream of retries.

use anyhow::{Context as _, bail};
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client};
use lazaret_core::devices::GROUP as DRA;
use lazaret_core::error::bad_input;
use lazaret_kube::keys;
use lazaret_kube::watch::{Key, Manager};
use lazaret_policy::api::{DeviceTaintPolicy, NodeInspection};

use super::{Args, Role};

/// A group, a resource and the verbs needed on it.
type Need = (&'static str, &'static str, &'static [&'static str]);

const READ: &[&str] = &["list", "watch"];

const EVERYONE: &[Need] = &[
    ("", "nodes", READ),
    (DRA, "resourceslices", READ),
    (DRA, "deviceclasses", READ),
    ("lazaret.dev", "devicetaintpolicies", READ),
    ("lazaret.dev", "nodeinspections", READ),
];
const NODE: &[Need] = &[("lazaret.dev", "nodeinspections", &["create", "patch"])];
const CONTROLLER: &[Need] = &[
    (DRA, "devicetaintrules", &["get", "list", "watch", "create", "delete"]),
    ("lazaret.dev", "devicetaintpolicies/status", &["patch"]),
];

/// The controller goes on tainting without these, as release 0.1.0 did.
const RECORDS: &[Need] = &[
    ("lazaret.dev", "devicerecords", &["get", "list", "watch", "create", "delete"]),
    ("lazaret.dev", "devicerecords/status", &["update"]),
];

/// Only policies with `granularity: Node` and the start-up taint need these.
const NODE_TAINTS: Need = ("", "nodes", &["get", "patch"]);

const OFFERS: &[Need] = &[
    ("", "pods", READ),
    (DRA, "resourceclaims", READ),
    ("lazaret.dev", "resourcerequests", &["list", "watch", "patch"]),
    ("lazaret.dev", "resourcerequests/status", &["patch"]),
    ("lazaret.dev", "resourceoffers", &["get", "list", "watch", "create", "update", "patch", "delete"]),
    ("lazaret.dev", "peers", &["list", "watch", "create", "patch"]),
];

pub(super) async fn check(watches: &Manager, args: &Args) -> anyhow::Result<()> {
    let is_served = async |key: Key| {
        anyhow::Ok(watches.resolve(&key).await.context("cannot ask what the cluster serves")?.is_some())
    };
    if !is_served(Key::of::<DeviceTaintPolicy>()).await? || !is_served(Key::of::<NodeInspection>()).await? {
        bail!(
            "Lazaret's CustomResourceDefinitions are not installed. Install them with: lazaret crds | kubectl apply --server-side -f -"
        );
    }
    let serves_slices = is_served(keys::slices()).await?;
    if !serves_slices {
        tracing::info!(
            "the cluster serves no ResourceSlices, so policies apply only to the devices that a plugin such as pci-devices discovers"
        );
    }

    let client = watches.client();
    let is_controller = args.role != Role::Node;
    let has_offers = is_controller && args.offer.offers;
    let roles =
        [(true, EVERYONE), (args.own_node().is_some(), NODE), (is_controller, CONTROLLER), (has_offers, OFFERS)];
    let needs = roles.into_iter().filter(|(has_role, _)| *has_role).flat_map(|(_, needs)| needs);
    let needs = needs.filter(|(group, ..)| *group != DRA || serves_slices);
    let missing = try_join_all(needs.map(|need| lacking(&client, need))).await.context("cannot check permissions")?;
    let missing: Vec<_> = missing.into_iter().flatten().collect();
    if !missing.is_empty() {
        bail!(
            "these credentials are not allowed to {}. Grant that in a ClusterRole, as the Helm chart does, or name another --kubeconfig",
            missing.join("; ")
        );
    }

    if is_controller {
        let missing = try_join_all(RECORDS.iter().map(|need| lacking(&client, need))).await;
        for missing in missing.context("cannot check permissions")?.into_iter().flatten() {
            tracing::warn!("history, people's requests, drain and repair need these credentials to {missing}");
        }
        if let Some(missing) = lacking(&client, &NODE_TAINTS).await.context("cannot check permissions")? {
            tracing::info!("granularity: Node and --startup-taint would need these credentials to {missing}");
        }
        check_selector(&client, "--scheduler-selector", &args.scheduler.scheduler_selector).await?;
    }
    if let Some(selector) = args.offer.offer_node_selector.as_ref().filter(|_| has_offers) {
        check_selector(&client, "--offer-node-selector", selector).await?;
    }
    Ok(())
}

/// Has the API server parse a label selector. The syntax is the same for every kind.
async fn check_selector(client: &Client, flag: &str, selector: &str) -> anyhow::Result<()> {
    // With a name, the server reads one object at most.
    let params = ListParams::default().labels(selector).fields("metadata.name=lazaret-selector-check");
    match Api::<Node>::all(client.clone()).list_metadata(&params).await {
        Err(kube::Error::Api(status)) if status.code == 400 => {
            Err(bad_input(format!("{flag} {selector:?} is not a label selector: {}", status.message)))
        }
        // Any other trouble is for the watches to report and retry.
        _ => Ok(()),
    }
}

/// Describes the verbs that are not allowed, if any.
async fn lacking(client: &Client, &(group, path, verbs): &Need) -> kube::Result<Option<String>> {
    let (resource, subresource) = path.split_once('/').map_or((path, None), |(resource, sub)| (resource, Some(sub)));
    let mut denied = Vec::new();
    for &verb in verbs {
        let attributes = ResourceAttributes {
            group: Some(group.into()),
            resource: Some(resource.into()),
            subresource: subresource.map(str::to_owned),
            verb: Some(verb.into()),
            ..ResourceAttributes::default()
        };
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let review = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
        if !review.status.is_some_and(|status| status.allowed) {
            denied.push(verb);
        }
    }
    let group = if group.is_empty() { String::new() } else { format!(" ({group})") };
    Ok((!denied.is_empty()).then(|| format!("{} {path}{group}", denied.join(", "))))
}
