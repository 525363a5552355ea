apiVersion: v1
kind: ConfigMap
metadata:
  name: lazaret-sidecars
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "lazaret.labels" . | nindent 4 }}
{{- /* Only changed ones, so that the others stay in step with the image. */}}
{{- $data := dict }}
{{- range $name, $sidecar := include "lazaret.sidecars" . | fromJson }}
  {{- if get ($.Values.plugins.sidecars | default dict) $name }}
    {{- $_ := set $data (printf "%s.yaml" $name) (printf "%s\n" (toYaml $sidecar)) }}
  {{- end }}
{{- end }}
{{ dict "data" $data | toYaml }}
