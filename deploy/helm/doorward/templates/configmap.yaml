{{- $policy := .Values.policy }}
{{- if not (or $policy (contains "treatment]]" (print .Values.extraConfig .Values.extraSiteConfig))) }}
{{- fail "set policy, for example with --set-file policy=agent-permissions.json" }}
{{- end }}
{{- if not (has .Values.accessLog (list "" "json" "combined")) }}
{{- fail (printf "accessLog is json, combined or empty, not %v" .Values.accessLog) }}
{{- end }}
{{- if not (has .Values.mode (list "enforce" "shadow")) }}
{{- fail (printf "mode is enforce or shadow, not %v" .Values.mode) }}
{{- end }}
{{- $usualProxies := ternary (list "private") (list) (eq .Values.service.type "ClusterIP") }}
{{- $proxies := include "doorward.list" (ternary $usualProxies .Values.trustedProxies (kindIs "invalid" .Values.trustedProxies)) }}
{{- if and .Values.proxyProtocol (eq $proxies "[]") }}
{{- fail "proxyProtocol needs trustedProxies, the balancer's addresses" }}
{{- end }}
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
    trusted_proxies = {{ $proxies }}
    {{- if .Values.proxyProtocol }}
    proxy_protocol = true
    {{- end }}
    {{- with .Values.accessLog }}
    access_log = "-"
    access_log_format = {{ toJson . }}
    {{- end }}
    {{- .Values.extraConfig | nindent 4 }}

    [[site]]
    upstream = {{ required "set upstream to the site behind doorward, such as http://shop:3000" .Values.upstream | toJson }}
    {{- with .Values.healthCheck }}
    health_check = {{ toJson . }}
    {{- end }}
    {{- if $policy }}
    policy = "agent-permissions.json"
    {{- end }}
    mode = {{ toJson .Values.mode }}
    {{- if .Values.files }}
    discovery_dir = "."
    {{- end }}
    {{- .Values.extraSiteConfig | nindent 4 }}
  {{- if $policy }}
  agent-permissions.json: {{ ternary $policy (toPrettyJson $policy) (kindIs "string" $policy) | toJson }}
  {{- end }}
  {{- range $name, $content := .Values.files }}
  {{ toJson $name }}: {{ toJson $content }}
  {{- end }}
