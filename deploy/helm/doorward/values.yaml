# Required: the site behind doorward, such as http://shop:3000, or a list of its servers.
upstream: ""
# A path that doorward asks each server of a list for, such as /healthz.
healthCheck: ""
# agent-permissions.json, as text (--set-file policy=FILE) or as YAML. Required, unless there are treatments.
policy: null
# enforce, or shadow to count what would be refused and change nothing.
mode: enforce
# Peers whose X-Forwarded-For is believed. The default is [private] for a ClusterIP service, which
# an ingress controller reaches, and nobody for a service that visitors reach themselves.
trustedProxies: null
# Whether those peers, such as a TCP load balancer, send the PROXY protocol.
proxyProtocol: false
# json or combined logs every request to standard output.
accessLog: ""
# Worker threads per replica. doorward's own default is every core of the node.
threads: 2

# More of doorward.toml: top-level keys and tables, and keys and tables of the site.
extraConfig: ""
extraSiteConfig: ""
# Files beside doorward.toml, by name. Discovery files among them, such as llms.txt, are published.
files: {}

# More than one replica, or autoscaling, needs Redis or Valkey.
replicaCount: 1
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70
redis:
  # A URL such as redis://valkey:6379, or a Secret of yours that holds one.
  url: ""
  existingSecret: ""
  existingSecretKey: url

# Opens the dashboard. Without a token the admin port serves only metrics and probes.
adminToken:
  existingSecret: ""
  existingSecretKey: token

# Holds the last good configuration, what was learned, and budgets. The default outlives a container; a claim
# outlives the pod too.
state:
  existingClaim: ""
  # Whether the claim is ReadWriteMany. If not, an upgrade stops the old pod first, which is a short outage.
  shared: false

# Build deploy/Dockerfile and push it to a registry of yours. The tag defaults to the appVersion.
image:
  repository: doorward
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

service:
  type: ClusterIP
  port: 80
  annotations: {}
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

resources:
  requests: { cpu: 100m, memory: 64Mi }
  limits: { memory: 384Mi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
