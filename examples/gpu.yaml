# One pod on one NVIDIA GPU. The operator adds the CUDA image, nvidia.com/gpu and the runtime class.
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: gpu
spec:
  data:
    train: pvc://datasets/a9a
    test: pvc://datasets/a9a.t
  model:
    c: 100
    kernel: {type: rbf, gamma: 0.05}
  workers:
    - name: gpu
      device: cuda
      resources:
        limits: {cpu: 4, memory: 8Gi}
  output: pvc://models/gpu
