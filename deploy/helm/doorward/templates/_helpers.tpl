{{/* Short enough for the suffix of the admin service. */}}
{{- define "doorward.name" -}}
{{- $name := ternary .Release.Name (printf "%s-doorward" .Release.Name) (contains "doorward" .Release.Name) -}}
{{- $name | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{- define "doorward.selector" -}}
app.kubernetes.io/name: doorward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "doorward.labels" -}}
{{ include "doorward.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A list in TOML, from a list or from one string, whose entries commas may part. */}}
{{- define "doorward.list" -}}
{{- ternary . (regexSplit "[ ,]+" (toString .) -1) (kindIs "slice" .) | compact | toJson -}}
{{- end }}

{{/* Not empty when several replicas may run. */}}
{{- define "doorward.fleet" -}}
{{- if or .Values.autoscaling.enabled (gt (int .Values.replicaCount) 1) }}true{{ end -}}
{{- end }}
