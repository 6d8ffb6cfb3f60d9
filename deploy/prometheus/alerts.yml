# Alert rules for a scrape job named `berth`, as in prometheus.yml beside this file.
groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: up{job="berth"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Berth does not answer on {{ $labels.instance }}. Its terminals may still run.
      - alert: BerthPlaneUnwell
        expr: berth_plane_ok == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.plane }} plane is stalled, full or failed. See `berth stats`.
      - alert: BerthHeartbeatLate
        expr: berth_plane_lag_seconds{plane="heartbeat"} > 0.25 or berth_recv_q_bytes > 65536
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The gateway is late in reading its sockets. The host may be short of CPU or memory.
      - alert: BerthDiskStalled
        expr: berth_stalled_paths > 0 or berth_stuck_disk_workers > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A disk does not answer. `berth stats` names the path.
      - alert: BerthFleetNearlyFull
        expr: berth_fleet_memory_bytes / berth_fleet_memory_max_bytes > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Terminals use over 90% of the fleet's memory. See `berth top`.
      - alert: BerthMemoryPressure
        expr: berth_host_memory_pressure_ratio > 0.2
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The host waits for memory, and agents are not being started.
      - alert: BerthOutOfMemory
        expr: berth_out_of_memory_terminals > min_over_time(berth_out_of_memory_terminals[10m])
        labels: { severity: warning }
        annotations:
          summary: A terminal's process was killed for its memory. The log says which.
      - alert: BerthCreatesWaiting
        expr: berth_queue_depth{queue="admission"} > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: Creates have waited for memory for half an hour.
      - alert: BerthPtysRunningOut
        expr: berth_host_ptys / berth_host_ptys_max > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 80% of the host's PTYs are in use. Raise the sysctl kernel.pty.max.
      - alert: BerthRestartWouldEndTerminals
        expr: berth_survives_restart == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Restarting the service would end every terminal. See `berth doctor`.
