{{- if .Values.aggregatedRoles.install }}
{{- $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "delete" "deletecollection" "patch" "update") }}
{{- range $role, $granted := $verbs }}
---
# Kubernetes folds view into edit, and edit into admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels:
    {{- include "kubesvm.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [kubesvm.io], resources: [svmtrainingjobs], verbs: {{ toJson $granted }}}
{{- end }}
{{- end }}
