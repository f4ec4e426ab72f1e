apiVersion: 1
providers:
  - name: Bank Balance
    type: file
    options:
      path: /etc/grafana/dashboards
