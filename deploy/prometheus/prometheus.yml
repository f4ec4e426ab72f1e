global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# The alerts and the dashboard know the programs by these job names.
scrape_configs:
  - job_name: balancer
    static_configs:
      - targets: ["balancer:8080"]
  - job_name: producer
    static_configs:
      - targets: ["producer:8081"]
