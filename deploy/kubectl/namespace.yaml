apiVersion: v1
kind: Namespace
metadata:
  name: lazaret
  labels:
    # No stricter level admits the hostPath volumes of the node agent.
    pod-security.kubernetes.io/enforce: privileged
