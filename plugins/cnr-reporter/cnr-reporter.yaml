config:
  # Put on an object when it is created, and never again.
  defaultLabels: {}
grants:
  write:
  - group: node.katalyst.kubewharf.io
    version: v1alpha1
    kind: CustomNodeResource
    labels: ["*"]
    annotations: ["*"]
    conditions: ["*"]
    taints: [node.katalyst.kubewharf.io/*]
    fields: [spec.nodeResourceProperties, status]
    # These lists are shared with Katalyst's own components, item by item. The zones are not:
    # once Katalyst's agent writes its own, which know of pods, Lazaret stops.
    listKeys:
      spec.nodeResourceProperties: [propertyName]
      spec.taints: [qosLevel]
      status.resources.resourcePackages: [packageName]
      status.resources.resourcePools: [poolName]
