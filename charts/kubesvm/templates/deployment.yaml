{{- $scrape := ternary (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9090") dict .Values.monitoring.scrapeAnnotations }}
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
      labels: {{ merge (include "kubesvm.selector" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ merge dict .Values.podAnnotations $scrape | toJson }}
    spec:
      serviceAccountName: {{ include "kubesvm.name" . }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "kubesvm.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, kubesvm_operator]
          args:
            - {{ include "kubesvm.settings" . | fromYaml | toJson | printf "--settings=%s" | quote }}
            - --address=$(POD_IP)
            - --health-port=8080
            - --metrics-port=9090
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: health, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
