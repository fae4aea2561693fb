{{- define "kubesvm.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "kubesvm.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "kubesvm.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubesvm.metadata" -}}
name: {{ include "kubesvm.name" . }}
labels:
  {{- include "kubesvm.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
