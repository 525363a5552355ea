{{- /*
Helm never upgrades what is in a chart's crds/ folder, so these are templates. They outlast the
release, because deleting them would delete every policy, and policies own the taints.
*/}}
{{- if .Values.crds.install }}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
