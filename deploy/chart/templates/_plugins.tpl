{{/*
What follows from the enabled plugins' sidecars. A template can only return text, so these return JSON.
*/}}

{{/* The sidecar of each enabled plugin of the image, by name. */}}
{{- define "lazaret.sidecars" -}}
{{- $shipped := .Files.Get "sidecars.yaml" | fromYaml }}
{{- $changes := .Values.plugins.sidecars | default dict }}
{{- $sidecars := dict }}
{{- range $name, $enabled := merge (dict) .Values.plugins.selectors .Values.plugins.reporting }}
  {{- if $enabled }}
    {{- $_ := set $sidecars $name (mergeOverwrite (get $shipped $name) (get $changes $name | default dict | deepCopy)) }}
  {{- end }}
{{- end }}
{{- toJson $sidecars }}
{{- end }}

{{/* Every write grant, each with its `group` and `resource`. */}}
{{- define "lazaret.writes" -}}
{{- $writes := .Values.plugins.writes | default list | deepCopy }}
{{- range include "lazaret.sidecars" . | fromJson }}
  {{- $writes = concat $writes (dig "grants" "write" list .) }}
{{- end }}
{{- range $writes }}
  {{- $stem := regexReplaceAll "(s|x|ch|sh)$" (lower .kind) "${1}e" }}
  {{- $_ := set . "resource" (.resource | default (printf "%ss" (regexReplaceAll "([^aeiou])y$" $stem "${1}ie"))) }}
  {{- $_ := set . "group" (.group | default "") }}
  {{- $isNode := and (eq .group "") (eq .resource "nodes") }}
  {{- if and (not $isNode) (regexMatch "^([^.]*|lazaret\\.dev|[^.]*(\\.authorization|\\.apiserver)?\\.k8s\\.io)$" .group) }}
    {{- fail (printf "a reporter may write only the Node and other projects' custom resources, not %s in the group %q" .kind .group) }}
  {{- end }}
{{- end }}
{{- toJson $writes }}
{{- end }}

{{/*
The hostPath type of each host path that plugins read. A grant gives its folder, since the mount of a single file
misses its replacement. Nothing can be created in /sys or /proc, and a missing path stops the pod: so sysfs, which is
also made of links, is mounted whole, and so is /proc/driver.
*/}}
{{- define "lazaret.hostPaths" -}}
{{- $wanted := .Values.node.hostPaths | default list }}
{{- $paths := dict }}
{{- range include "lazaret.sidecars" . | fromJson }}
  {{- range dig "grants" "files" list . }}
    {{- $path := regexReplaceAll "/[^/]*[*?[{].*$" . "" }}
    {{- if or (ne $path .) (hasPrefix "/proc/" .) }}
      {{- $wanted = append $wanted $path }}
    {{- else if ne (dir .) "/" }}
      {{- $wanted = append $wanted (dir .) }}
    {{- else }}
      {{- /* Its folder would be the whole host. */}}
      {{- $_ := set $paths . "" }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $wanted }}
  {{- $path := regexReplaceAll "^(/sys|/proc/driver)/.*$" . "${1}" }}
  {{- $_ := set $paths $path (ternary "" "DirectoryOrCreate" (regexMatch "^/(sys|proc)(/|$)" $path)) }}
{{- end }}
{{- /* What lies beneath another mount needs none of its own, and could not get one in a read-only folder. */}}
{{- range $outer := keys $paths }}
  {{- range $inner := keys $paths }}
    {{- if hasPrefix (printf "%s/" $outer) $inner }}{{ $_ := unset $paths $inner }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $paths }}
{{- end }}
