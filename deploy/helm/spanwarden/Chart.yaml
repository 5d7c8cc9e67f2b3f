apiVersion: v2
name: spanwarden
description: A Spanwarden gateway, the OpenTelemetry collector for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
