# Four ranks under Kubeflow's MPI Operator, admitted by Kueue. Without Kueue the label does nothing.
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: mpijob
  labels:
    kueue.x-k8s.io/queue-name: research
spec:
  launcher: mpijob
  data:
    train: pvc://datasets/a9a
    test: pvc://datasets/a9a.t
  model:
    c: 100
    kernel: {type: rbf, gamma: 0.05}
  workers:
    - replicas: 4
      resources:
        limits: {cpu: 4, memory: 8Gi}
  output: pvc://models/mpijob
