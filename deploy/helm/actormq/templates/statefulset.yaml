{{- $name := include "actormq.name" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "actormq.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.nodes }}
  serviceName: {{ $name }}-nodes
  # No node is ready without a majority, so none may wait for another to start.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "actormq.selector" . | nindent 6 }}
  # Nothing in the template depends on the number of nodes. A rolling update would wait for ever on a pod that is not a member yet.
  template:
    metadata:
      labels: {{- include "actormq.selector" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- $pods := dict "matchLabels" (include "actormq.selector" . | fromYaml) }}
      {{- $machine := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $pods }}
      affinity:
        podAntiAffinity:
          {{- if eq .Values.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution: [{{ toJson $machine }}]
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {{ toJson $machine }}}]
          {{- end }}
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {{ toJson $pods }}}
      containers:
        - name: broker
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/actormq/broker.yaml]
          env:
            - name: ACTORMQ_CLUSTER_NODE
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # Empty, and so unset, where Kubernetes does not give pods their machine's zone.
            - name: ACTORMQ_CLUSTER_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            - name: ACTORMQ_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: {{ include "actormq.secretName" . }}, key: cluster-secret}}
            - name: ACTORMQ_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ include "actormq.secretName" . }}, key: admin-password}}
            - {name: TZ, value: {{ .Values.timeZone | quote }}}
            # The image sets these, and they would win over the file.
            {{- range list "DATA" "MQTT" "STOMP" "OPENWIRE" "AMQP" "WS" "HTTP" }}
            - {name: ACTORMQ_{{ . }}, value: ""}
            {{- end }}
          ports:
            {{- range $protocol, $port := include "actormq.clientPorts" . | fromYaml }}
            - {name: {{ $protocol }}, containerPort: {{ $port }}}
            {{- end }}
            - {name: http, containerPort: 8161}
            - {name: cluster, containerPort: 7000}
          # /livez depends on neither recovery nor the other nodes, so no probe kills a node that is waiting or copying.
          startupProbe: {httpGet: {path: /livez, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /syncz, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/actormq, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, secret: {secretName: {{ $name }}-config}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.storage.size | quote }}}}
