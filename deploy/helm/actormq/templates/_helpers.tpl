{{/* A StatefulSet's name has at most 52 characters. */}}
{{- define "actormq.name" -}}
{{- ternary .Release.Name (printf "%s-actormq" .Release.Name) (contains "actormq" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "actormq.selector" -}}
app.kubernetes.io/name: actormq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "actormq.labels" -}}
{{ include "actormq.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "actormq.secretName" -}}
{{ .Values.existingSecret | default (include "actormq.name" .) }}
{{- end }}

{{- define "actormq.clientPorts" -}}
{mqtt: 1883, stomp: 61613, openwire: 61616, amqp: 5672, ws: 61614}
{{- end }}

{{/* The data is below the volume's top, which may hold lost+found. */}}
{{- define "actormq.config" -}}
{{- $name := include "actormq.name" . }}
{{- $peers := dict }}
{{- range $i := until (int .Values.nodes) }}
{{- $node := printf "%s-%d" $name $i }}
{{- $_ := set $peers $node (printf "%s.%s-nodes.%s.svc.%s:7000" $node $name $.Release.Namespace $.Values.clusterDomain) }}
{{- end }}
{{- $own := dict "data" "/data/actormq" "http" ":8161" "cluster" (dict "peers" $peers "listen" ":7000") }}
{{- $plain := dict }}
{{- range $protocol, $port := include "actormq.clientPorts" . | fromYaml }}
{{- $_ := set $plain $protocol (printf ":%d" (int $port)) }}
{{- end }}
{{- mergeOverwrite $plain (deepCopy .Values.config) $own | toYaml }}
{{- end }}
