# The image of the operator and of every trainer. None is published: build the Dockerfile and push it.
image:
  repository: kubesvm
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# How long a worker that has started waits for the others, before the job fails and frees its pods.
startTimeoutSeconds: 600

# These apply to the operator's own pod. A job sets its workers' in its manifest.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
