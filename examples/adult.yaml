# The Adult census data (a9a in LIBSVM's collection), on two workers. It scores 84.97% on a9a.t.
#
# On a cluster:  kubectl apply -f examples/adult.yaml
# Without one:   kubesvm run examples/adult.yaml --volume datasets=DIR --volume models=DIR
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: adult
spec:
  data:
    train: pvc://datasets/a9a
    test: pvc://datasets/a9a.t
  model:
    c: 5
    kernel: {type: rbf}
  workers:
    - replicas: 2
      resources:
        limits: {cpu: 1, memory: 1Gi}
  output: pvc://models/adult
