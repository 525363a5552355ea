apiVersion: v2
name: lazaret
description: Keeps bad GPUs and NICs out of service, and tells the scheduler what each node really has
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
