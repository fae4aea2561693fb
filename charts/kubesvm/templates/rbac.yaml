apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubesvm.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
{{- $kind := ternary "ClusterRole" "Role" (empty .Values.namespaces) }}
{{- range $namespace := .Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "kubesvm.metadata" $ | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  - {apiGroups: [kubesvm.io], resources: [svmtrainingjobs], verbs: [get, list, watch, delete]}
  - {apiGroups: [kubesvm.io], resources: [svmtrainingjobs/status], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [kubeflow.org], resources: [mpijobs], verbs: [create, delete, get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/log, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [services], verbs: [create, get]}
  - {apiGroups: [""], resources: [events], verbs: [create, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, get]}
  {{- if not $namespace }}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], resourceNames: [nvidia], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "kubesvm.metadata" $ | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "kubesvm.name" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubesvm.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
