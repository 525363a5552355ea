# The CRDs are left out, so that `kubectl delete -k` keeps the policies and their taints.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- lazaret.yaml
images:
- name: localhost/lazaret
  # Where you pushed the image.
  newName: localhost/lazaret
