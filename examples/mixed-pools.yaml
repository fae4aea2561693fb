# Unlike machines as one MPI world. Each rank takes rows by its measured speed and its memory.
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: mixed-pools
spec:
  data:
    train: pvc://datasets/a9a  # ReadOnlyMany or ReadWriteMany, since several nodes read it
    test: pvc://datasets/a9a.t
  model:
    c: 100
    kernel: {type: rbf, gamma: 0.05}
  workers:
    - name: big
      replicas: 2
      resources:
        limits: {cpu: 16, memory: 32Gi}
      nodeSelector: {example.com/generation: new}
    - name: spot
      replicas: 4
      resources:
        limits: {cpu: 4, memory: 8Gi}
      tolerations:
        - {key: example.com/spot, operator: Exists, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {kubesvm.io/job: mixed-pools}
      labels: {team: research}
  runPolicy:
    backoffLimit: 5  # a reclaimed spot node uses none of these
    activeDeadlineSeconds: 7200
    ttlSecondsAfterFinished: 86400
  output: pvc://models/mixed-pools
