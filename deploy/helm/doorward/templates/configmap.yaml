{{- $policy := required "set policy, for example with --set-file policy=agent-permissions.json" .Values.policy }}
{{- if not (has .Values.mode (list "enforce" "shadow")) }}
{{- fail (printf "mode is enforce or shadow, not %v" .Values.mode) }}
{{- end }}
{{- $usualProxies := ternary (list "private") (list) (eq .Values.service.type "ClusterIP") }}
# Running pods reload this by themselves, so changing it restarts none.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "doorward.name" . }}
  labels:
    {{- include "doorward.labels" . | nindent 4 }}
data:
  doorward.toml: |
    listen = "0.0.0.0:8080"
    admin_listen = "0.0.0.0:9090"
    state_dir = "/var/lib/doorward"
    threads = {{ int .Values.threads }}
    trusted_proxies = {{ include "doorward.list" (ternary $usualProxies .Values.trustedProxies (kindIs "invalid" .Values.trustedProxies)) }}
    {{- .Values.extraConfig | nindent 4 }}

    [[site]]
    upstream = {{ required "set upstream to the site behind doorward, such as http://shop:3000" .Values.upstream | toJson }}
    policy = "agent-permissions.json"
    mode = {{ toJson .Values.mode }}
    {{- if .Values.files }}
    discovery_dir = "."
    {{- end }}
    {{- .Values.extraSiteConfig | nindent 4 }}
  agent-permissions.json: {{ ternary $policy (toPrettyJson $policy) (kindIs "string" $policy) | toJson }}
  {{- range $name, $content := .Values.files }}
  {{ toJson $name }}: {{ toJson $content }}
  {{- end }}
