apiVersion: v2
name: kubesvm
description: An operator that trains support vector machines on MPI ranks
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
