apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "actormq.name" . }}
  labels: {{- include "actormq.labels" . | nindent 4 }}
spec:
  # However many nodes there are, any two may be the majority of a shard.
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "actormq.selector" . | nindent 6 }}
