{{- if and .Values.redis.url (not .Values.redis.existingSecret) }}
# The URL may hold a password.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "doorward.name" . }}
  labels:
    {{- include "doorward.labels" . | nindent 4 }}
stringData:
  {{ toJson .Values.redis.existingSecretKey }}: {{ toJson .Values.redis.url }}
{{- end }}
