apiVersion: v1
kind: Service
metadata:
  name: {{ include "doorward.name" . }}
  labels:
    {{- include "doorward.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  # Keeps the visitor's address, which limits and verification rest on.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "doorward.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.service.port }}, targetPort: http }
---
# A service of its own, so that exposing the site never exposes the admin port.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "doorward.name" . }}-admin
  labels:
    {{- include "doorward.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  selector:
    {{- include "doorward.selector" . | nindent 4 }}
  ports:
    - { name: admin, port: 9090, targetPort: admin }
