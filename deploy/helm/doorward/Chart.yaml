apiVersion: v2
name: doorward
description: A reverse proxy that identifies AI agents and enforces agent-permissions.json on them
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
