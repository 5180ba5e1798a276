apiVersion: 1
providers:
  - name: Keepsight
    type: file
    options: { path: /etc/grafana/dashboards }
