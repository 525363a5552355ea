# Every source that may report to the Node can set every key that is granted here.
grants:
  write:
  - version: v1
    kind: Node
    labels:
    - lazaret.dev/*
    - "*.lazaret.dev/*"
    - feature.node.kubernetes.io/*
    - "*.feature.node.kubernetes.io/*"
    annotations: [lazaret.dev/*]
    conditions: [DevicesHealthy, lazaret.dev/*]
    resources: [lazaret.dev/*]
    # No budget limits Node taints: one wrong source could close the whole fleet to new pods.
    # taints: [lazaret.dev/*]
