grants:
  write:
  - group: topology.node.k8s.io
    version: v1alpha2
    kind: NodeResourceTopology
    fields: [zones, attributes, topologyPolicies]
    # The zones have no keys here, so they have one owner: once another exporter writes them, Lazaret stops.
    listKeys:
      attributes: [name]
