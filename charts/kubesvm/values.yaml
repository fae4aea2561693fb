# The image of the operator and of every trainer. None is published: build the Dockerfile and push it.
image:
  # If set, it is put before both repositories.
  registry: ""
  repository: kubesvm
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They must exist in the operator's namespace, and in each that runs jobs.
  pullSecrets: []

# For pools with a GPU: the Dockerfile's cuda target.
cuda:
  # Empty means image.repository.
  repository: ""
  # Empty means the image's tag with -cuda added.
  tag: ""
  # Empty means nvidia where the cluster has that RuntimeClass. With `namespaces` set, it means none.
  runtimeClassName: ""

# The namespaces to serve, each under a Role. Empty means all, under a ClusterRole.
namespaces: []

# How long a worker that has started waits for the others, before the job fails and frees its pods.
startTimeoutSeconds: 600

# How often the operator renews its watches, and so how long one can stay silent unnoticed.
watchSeconds: 60

# The workers' user and groups, unless a job names its own. Set each to null where the cluster assigns them.
workerSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# Turn these off in all but one of several installations.
crds:
  install: true
# Let the built-in view, edit and admin roles cover jobs.
aggregatedRoles:
  install: true

monitoring:
  # prometheus.io/scrape and prometheus.io/port, on the operator's pod and the workers'.
  scrapeAnnotations: true
  # NetworkPolicy peers that may reach the workers' metrics port, besides the operator.
  scrapers:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}
  # These three need prometheus-operator's CRDs.
  podMonitor:
    enabled: false
  serviceMonitor:
    enabled: false
  rules:
    enabled: false
  # Labels by which your Prometheus selects those three.
  labels: {}
  interval: 15s
  # ConfigMaps for Grafana's sidecar.
  dashboards:
    enabled: false
    # Empty means the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    annotations: {}

# These apply to the operator's own pod. A job sets its workers' in its manifest.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}
