# A Secret, since the configuration may hold passwords.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "actormq.name" . }}-config
  labels: {{- include "actormq.labels" . | nindent 4 }}
stringData:
  broker.yaml: | {{- include "actormq.config" . | nindent 4 }}
