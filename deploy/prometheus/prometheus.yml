# Put the secret of `berth token create --read-only` in /etc/prometheus/berth.token.
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: berth
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/berth.token
    static_configs:
      - targets: ["127.0.0.1:6770"]
