apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubesvm.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  # Two may overlap during an upgrade. Children have fixed names, and a stale status write is refused.
  replicas: 1
  selector:
    matchLabels:
      {{- include "kubesvm.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubesvm.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kubesvm.name" . }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "kubesvm.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, kubesvm_operator]
          args:
            - {{ printf "--image=%s" (include "kubesvm.image" .) | quote }}
            - --pull-policy={{ .Values.image.pullPolicy }}
            - --start-timeout={{ int .Values.startTimeoutSeconds }}
            - --health-port=8080
          env:
            # Without it kopf looks its uid up, and fails where the cluster assigns one.
            - name: POD_ID
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: health, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
