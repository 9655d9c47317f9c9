image:
  # Build it from the Dockerfile, and push it where the cluster can pull it.
  repository: actormq
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# After the first install, changing this is only half of adding or removing a node: see docs/deploying.md.
nodes: 3

# The broker's configuration file. The chart sets data, the plain ports, cluster.peers and cluster.listen.
config: {}

# A Secret of your own, with the keys cluster-secret and admin-password. Without one, the chart makes both up and keeps them.
# Give one if the chart is rendered without access to the cluster, as by Argo CD: they would be made up anew each time.
existingSecret: ""

storage:
  size: 20Gi
  # Empty for the default class. It must give a block device, and not a network file system.
  className: ""

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# The Service for clients. The console has one of its own, which stays inside the cluster.
service:
  type: ClusterIP
  annotations: {}
  # Further ports, such as {name: mqtts, port: 8883} for a listener in config.
  extraPorts: []

# "required" keeps the nodes on different machines. "preferred" lets them share one, for a trial.
antiAffinity: required
nodeSelector: {}
tolerations: []
podAnnotations: {}

# Cron schedules follow it.
timeZone: UTC
clusterDomain: cluster.local

# For certificates and password files that config names.
extraVolumes: []
extraVolumeMounts: []
