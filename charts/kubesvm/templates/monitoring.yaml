{{- define "kubesvm.monitoring.labels" -}}
{{- range $key, $value := merge (dict) (include "kubesvm.labels" .root | fromYaml) .extra }}
{{ $key | quote }}: {{ $value | quote }}
{{- end }}
{{- end }}

{{- define "kubesvm.monitoring.metadata" -}}
name: {{ include "kubesvm.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kubesvm.monitoring.labels" (dict "root" . "extra" .Values.monitoring.labels) | trim | nindent 2 }}
{{- end }}

{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "kubesvm.monitoring.metadata" . | nindent 2 }}
spec:
  namespaceSelector:
    {{- with .Values.namespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: kubesvm
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $monitoring.interval | quote }}
{{- end }}

{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kubesvm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubesvm.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "kubesvm.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kubesvm.monitoring.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kubesvm.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitoring.interval | quote }}
{{- end }}

{{- if $monitoring.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kubesvm.monitoring.metadata" . | nindent 2 }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubesvm.name" $ }}-dashboard-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $monitoring.dashboards.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "kubesvm.monitoring.labels" (dict "root" $ "extra" $monitoring.dashboards.labels) | trim | nindent 4 }}
  {{- with $monitoring.dashboards.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  # The sidecar writes every ConfigMap's keys into one folder.
  kubesvm-{{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- end }}
{{- end }}
