{{- if not .Values.existingSecret }}
{{- $name := include "actormq.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "actormq.labels" . | nindent 4 }}
  annotations:
    # The volumes outlast an uninstall too.
    helm.sh/resource-policy: keep
data:
  cluster-secret: {{ get $kept "cluster-secret" | default (randAlphaNum 48 | b64enc) | quote }}
  admin-password: {{ get $kept "admin-password" | default (randAlphaNum 24 | b64enc) | quote }}
{{- end }}
