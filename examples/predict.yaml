# Scores a9a.t with the model that examples/adult.yaml has trained. This is a plain Job, and needs no operator.
#
#   kubectl apply -f examples/predict.yaml
#   kubectl logs -f job/adult-predict
apiVersion: batch/v1
kind: Job
metadata:
  name: adult-predict
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:  # bad input is not tried again
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    metadata:
      labels: {sidecar.istio.io/inject: "false"}
      annotations: {linkerd.io/inject: disabled}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: predict
          image: kubesvm:0.1.0  # the image that you gave the chart
          # This wrapper unpacks the image's compiled kernels into /tmp, and passes on stop signals.
          command: [python, -m, kubesvm.pod, --ranks=1, --first-rank=0, --leader=localhost, --start-timeout=60, --]
          args:
            - kubesvm
            - predict
            - --volume=datasets=/volumes/datasets
            - --volume=models=/volumes/models
            - --decision-values
            - pvc://datasets/a9a.t
            - pvc://models/adult
            - pvc://models/scores/adult.csv
          resources:
            limits: {cpu: 1, memory: 1Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: datasets, mountPath: /volumes/datasets, readOnly: true}
            - {name: models, mountPath: /volumes/models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: datasets, persistentVolumeClaim: {claimName: datasets}}
        - {name: models, persistentVolumeClaim: {claimName: models}}
        - {name: tmp, emptyDir: {}}
