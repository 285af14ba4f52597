{{- $redis := or .Values.redis.url .Values.redis.existingSecret }}
{{- if and (include "doorward.fleet" .) (not $redis) }}
{{- fail "several replicas need redis.url or redis.existingSecret: on its own, each would admit a whole limit and miss the others' approvals" }}
{{- end }}
{{- $exclusive := and .Values.state.existingClaim (not .Values.state.shared) }}
{{- if and $exclusive (include "doorward.fleet" .) }}
{{- fail "several replicas cannot mount one ReadWriteOnce claim: drop state.existingClaim, since Redis keeps their state, or set state.shared for a ReadWriteMany claim" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "doorward.name" . }}
  labels:
    {{- include "doorward.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  strategy:
    {{- if $exclusive }}
    # A new pod could not mount the claim while the old one holds it.
    type: Recreate
    {{- else }}
    # An old pod goes only when its successor is ready.
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "doorward.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "doorward.labels" . | nindent 8 }}
      annotations:
        # These are read only at start.
        checksum/start: {{ list .Values.redis .Values.threads .Values.accessLog | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # Service links would set DOORWARD_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: doorward
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/doorward/doorward.toml]
          env:
            {{- if $redis }}
            - name: DOORWARD_REDIS
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.redis.existingSecret | default (include "doorward.name" .) }}
                  key: {{ .Values.redis.existingSecretKey }}
            {{- end }}
            {{- if .Values.adminToken.existingSecret }}
            - name: DOORWARD_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.adminToken.existingSecret }}
                  key: {{ .Values.adminToken.existingSecretKey }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          lifecycle:
            # Traffic still arrives for a moment after the pod is told to stop.
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/doorward, readOnly: true }
            - { name: state, mountPath: /var/lib/doorward }
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "doorward.name" . }} }
        - name: state
          {{- if .Values.state.existingClaim }}
          persistentVolumeClaim: { claimName: {{ .Values.state.existingClaim }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{ $key }}:
        {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
