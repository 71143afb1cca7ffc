apiVersion: 1
providers:
  - name: openset
    type: file
    options:
      path: /etc/grafana/dashboards
