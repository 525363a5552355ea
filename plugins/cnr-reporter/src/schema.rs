//! The fields of a CustomNodeResource, and how each is merged.

use common::Target;
use common::shape::Shape::{Integer, List, Map, OneOf, Quantity, Struct, Text, Time};
use common::shape::{
    ANNOTATIONS, ATTRIBUTES, CONDITION_STATUS, Keyed, LABEL_KEY, LABEL_VALUE, LABELS, NAME, Shape, entries, fused,
    optional, required,
};
use lazaret_sdk::Section;

pub static TARGETS: [Target; 9] = [
    Target(Section::Metadata, "labels", &LABELS),
    Target(Section::Metadata, "annotations", &ANNOTATIONS),
    Target(Section::Spec, "nodeResourceProperties", &PROPERTIES),
    Target(Section::Spec, "taints", &TAINTS),
    Target(Section::Status, "resources", &RESOURCES),
    Target(Section::Status, "topologyZone", &ZONES),
    Target(Section::Status, "topologyPolicy", &NAME),
    Target(Section::Status, "conditions", &CONDITIONS),
    Target(Section::Status, "nodeMetricStatus", &METRICS),
];

static AMOUNTS: Shape = Map(&NAME, &Quantity);
static QOS_LEVEL: Shape = OneOf(&["reclaimed_cores", "shared_cores", "dedicated_cores", "system_cores"]);

static PROPERTIES: Shape = Shape::Keyed(Keyed {
    keys: &["propertyName"],
    item: &Struct(&[
        required("propertyName", &NAME),
        optional("propertyValues", &List(&Text)),
        optional("propertyQuantity", &Quantity),
    ]),
    fuses: false,
    is_sorted: false,
});

static TAINTS: Shape = entries(
    &["key", "qosLevel", "effect"],
    &Struct(&[
        required("key", &LABEL_KEY),
        optional("value", &LABEL_VALUE),
        required("effect", &NAME),
        required("qosLevel", &QOS_LEVEL),
        optional("timeAdded", &Time),
    ]),
);

static RESOURCES: Shape = Struct(&[
    optional("allocatable", &AMOUNTS),
    optional("capacity", &AMOUNTS),
    optional("resourcePackages", &fused(&["packageName"], &PACKAGE)),
    optional("resourcePools", &fused(&["poolName"], &POOL)),
]);

static PACKAGE: Shape =
    Struct(&[required("packageName", &NAME), optional("allocatable", &AMOUNTS), optional("attributes", &ATTRIBUTES)]);

static POOL: Shape = Struct(&[
    required("poolName", &NAME),
    optional("minAllocatable", &AMOUNTS),
    optional("maxAllocatable", &AMOUNTS),
    optional("attributes", &ATTRIBUTES),
]);

static ZONES: Shape = fused(&["type", "name"], &ZONE);

static ZONE: Shape = Struct(&[
    required("type", &NAME),
    required("name", &Text),
    optional("resources", &RESOURCES),
    optional("attributes", &ATTRIBUTES),
    optional("allocations", &fused(&["consumer"], &ALLOCATION)),
    optional("siblings", &fused(&["type", "name"], &SIBLING)),
    optional("children", &ZONES),
]);

static ALLOCATION: Shape = Struct(&[required("consumer", &NAME), optional("requests", &AMOUNTS)]);

static SIBLING: Shape =
    Struct(&[required("type", &NAME), required("name", &Text), optional("attributes", &ATTRIBUTES)]);

static CONDITIONS: Shape = entries(
    &["type"],
    &Struct(&[
        required("type", &NAME),
        required("status", &CONDITION_STATUS),
        optional("lastHeartbeatTime", &Time),
        optional("reason", &Text),
        optional("message", &Text),
    ]),
);

static METRICS: Shape = Struct(&[
    required("updateTime", &Time),
    optional("nodeMetric", &Struct(&[optional("genericUsage", &AMOUNTS), optional("numaUsage", &NUMA_USAGE)])),
    optional("groupMetric", &fused(&["QoSLevel"], &GROUP_METRIC)),
]);

static NUMA_USAGE: Shape = fused(&["numaId"], &Struct(&[required("numaId", &Integer), required("usage", &AMOUNTS)]));

static GROUP_METRIC: Shape = Struct(&[
    required("QoSLevel", &QOS_LEVEL),
    optional("genericUsage", &AMOUNTS),
    optional("numaUsage", &NUMA_USAGE),
    optional("podList", &List(&Text)),
]);
