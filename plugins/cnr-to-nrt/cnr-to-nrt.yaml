grants:
  report:
  # A converter's results replace its input, so this one passes its input on.
  - {group: node.katalyst.kubewharf.io, version: v1alpha1, kind: CustomNodeResource}
  - {group: topology.node.k8s.io, version: v1alpha2, kind: NodeResourceTopology}
