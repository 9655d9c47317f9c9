{{- $name := include "actormq.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "actormq.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "actormq.selector" . | nindent 4 }}
  ports:
    {{- range $protocol, $port := include "actormq.clientPorts" . | fromYaml }}
    - {name: {{ $protocol }}, port: {{ $port }}}
    {{- end }}
    {{- range .Values.service.extraPorts }}
    - {{ toJson . }}
    {{- end }}
---
# The nodes have to find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-nodes
  labels: {{- include "actormq.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "actormq.selector" . | nindent 4 }}
  ports:
    - {name: cluster, port: 7000}
    - {name: http, port: 8161}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-console
  labels: {{- include "actormq.labels" . | nindent 4 }}
spec:
  # The status, and a recovery, are needed most when no node is ready.
  publishNotReadyAddresses: true
  selector: {{- include "actormq.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8161}
