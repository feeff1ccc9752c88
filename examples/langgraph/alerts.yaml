# The rules for README.md. Add `alert_webhook: URL` to have the alerts posted.
alerts:
  - {failure_rate: 0.1, by: node}
alert_interval: 2s
