//! What to watch for devices, in whichever version the server has (Kubernetes 1.33 to 1.37).

use crate::watch::Key;

pub(crate) const GROUP: &str = "resource.k8s.io";
pub(crate) const SLICE_VERSIONS: &[&str] = &["v1", "v1beta2", "v1beta1"];
pub(crate) const RULE_VERSIONS: &[&str] = &["v1", "v1beta2", "v1alpha3"];

/// Every ResourceSlice, for the view [`Slice`](super::Slice).
pub fn slices() -> Key {
    Key::any_version(GROUP, SLICE_VERSIONS, "ResourceSlice")
}

/// The ResourceSlices whose `spec.nodeName` is `node`.
pub(crate) fn slices_on(node: &str) -> Key {
    slices().field("spec.nodeName", node)
}

/// Every DeviceClass, for the view [`Class`](super::Class).
pub fn classes() -> Key {
    Key::any_version(GROUP, SLICE_VERSIONS, "DeviceClass")
}

/// Every DeviceTaintRule, for the view [`Rule`](super::Rule).
pub fn rules() -> Key {
    Key::any_version(GROUP, RULE_VERSIONS, "DeviceTaintRule")
}
