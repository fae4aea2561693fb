apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubesvm.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kubesvm.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [kubesvm.io], resources: [svmtrainingjobs], verbs: [get, list, watch]}
  - {apiGroups: [kubesvm.io], resources: [svmtrainingjobs/status], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, patch, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [create, list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kubesvm.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "kubesvm.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubesvm.name" . }}
    namespace: {{ .Release.Namespace | quote }}
