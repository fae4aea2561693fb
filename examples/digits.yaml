# Tells odd handwritten digits from even ones, on two ranks. The data ships with scikit-learn.
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: digits
spec:
  data:
    train: example://digits
    test: example://digits  # its held-out quarter
    scale: minmax
  model:
    c: 10
    kernel: {type: rbf, gamma: 0.2}
  workers:
    - {name: cpu, replicas: 2}
