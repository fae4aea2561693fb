{{- define "kubesvm.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "kubesvm.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "kubesvm.registry" -}}
{{ with .Values.image.registry }}{{ trimSuffix "/" . }}/{{ end }}
{{- end }}

{{- define "kubesvm.image" -}}
{{ include "kubesvm.registry" . }}{{ .Values.image.repository }}:{{ include "kubesvm.tag" . }}
{{- end }}

{{- define "kubesvm.cudaImage" -}}
{{- $tag := .Values.cuda.tag | default (printf "%s-cuda" (include "kubesvm.tag" . | trimSuffix "-cuda")) -}}
{{ include "kubesvm.registry" . }}{{ .Values.cuda.repository | default .Values.image.repository }}:{{ $tag }}
{{- end }}

{{- define "kubesvm.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubesvm.labels" -}}
{{ include "kubesvm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "kubesvm.metadata" -}}
name: {{ include "kubesvm.name" . }}
labels:
  {{- include "kubesvm.labels" . | nindent 2 }}
{{- end }}

{{/* What kubesvm_operator.settings reads. */}}
{{- define "kubesvm.settings" -}}
images:
  cpu: {{ include "kubesvm.image" . | quote }}
  cuda: {{ include "kubesvm.cudaImage" . | quote }}
  pullPolicy: {{ .Values.image.pullPolicy }}
  pullSecrets: {{ .Values.image.pullSecrets | default nil | toJson }}
startTimeoutSeconds: {{ int .Values.startTimeoutSeconds }}
watchSeconds: {{ int .Values.watchSeconds }}
securityContext: {{ .Values.workerSecurityContext | default dict | toJson }}
runtimeClassName: {{ .Values.cuda.runtimeClassName | default "" | quote }}
scrapeAnnotations: {{ eq .Values.monitoring.scrapeAnnotations true }}
namespaces: {{ .Values.namespaces | default list | toJson }}
scrapers:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    podSelector:
      matchLabels:
        {{- include "kubesvm.selector" . | nindent 8 }}
  {{- range .Values.monitoring.scrapers }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
