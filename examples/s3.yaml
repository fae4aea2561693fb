# Data, checkpoints and the model in an S3 store of your own. No claim is needed. First:
#
#   kubectl create secret generic s3 --from-env-file FILE   # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
#   kubectl create configmap s3-ca --from-file ca.crt
#
# On Amazon's S3, leave out endpoint and caBundle. With IRSA or Pod Identity, replace secretName
# by spec.serviceAccountName.
apiVersion: kubesvm.io/v1alpha1
kind: SVMTrainingJob
metadata:
  name: s3
spec:
  data:
    train: s3://datasets/a9a
    test: s3://datasets/a9a.t
  model:
    c: 5
  storage:
    s3: {endpoint: "https://s3.example.com", region: us-east-1, secretName: s3}
    caBundle: {configMapName: s3-ca}
  workers:
    - replicas: 2
  output: s3://models/adult
