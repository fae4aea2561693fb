# Finds C and gamma for the Wisconsin tumours by cross-validation, on two workers, and trains with the best.
#
# On a cluster:  kubectl apply -f examples/tune.yaml
# Without one:   kubesvm run examples/tune.yaml --output out/tumours
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: tumours
spec:
  data:
    train: example://breast-cancer
    test: example://breast-cancer  # its held-out quarter
    scale: standard
  tune:
    metric: f1
    c: [0.1, 1, 10, 100, 1000]
    gamma: [0.0001, 0.001, 0.01, 0.1, 1]
  workers:
    - replicas: 2
  output: pvc://models/tumours
