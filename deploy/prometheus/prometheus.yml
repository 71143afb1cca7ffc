global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: openset
    static_configs:
      - targets: ["openset:8000"]
