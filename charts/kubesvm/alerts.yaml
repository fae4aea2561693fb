# A Prometheus rule file. docs/monitoring.md explains the alerts.
#
# `rate(x[5m]) and x` leaves out the pods that a retry has replaced, whose rates would linger.
groups:
  - name: kubesvm
    rules:
      # The ranks of running jobs that hold rows. The others are idle by design.
      - record: rank:kubesvm_crew:info
        expr: |
          group by (job_namespace, svmjob, rank, node) (
            topk by (job_namespace, svmjob, rank) (1, timestamp(kubesvm_rank_info))
          )
          and on (job_namespace, svmjob, rank) kubesvm_rank_rows > 0
          and on (job_namespace, svmjob) kubesvm_job_info{phase="Running"}

      - record: rank_phase:kubesvm_crew_seconds:rate5m
        expr: |
          max by (job_namespace, svmjob, rank, phase) (
            rate(kubesvm_rank_phase_seconds_total[5m]) and kubesvm_rank_phase_seconds_total
          )
          and on (job_namespace, svmjob, rank) rank:kubesvm_crew:info

      # Seconds are counted when a phase ends, so a rank's rates need not add up to 1.
      - record: rank_phase:kubesvm_crew_seconds:share5m
        expr: |
          rank_phase:kubesvm_crew_seconds:rate5m
          / ignoring (phase) group_left ()
          (sum without (phase) (rank_phase:kubesvm_crew_seconds:rate5m) > 0)

      - alert: KubesvmJobStalled
        expr: |
          max by (job_namespace, svmjob) (
            changes(kubesvm_solver_rounds_total[5m]) and kubesvm_solver_rounds_total
          ) == 0
          and on (job_namespace, svmjob) kubesvm_job_info{phase="Running"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_namespace }}/{{ $labels.svmjob }} has finished no round for 15 minutes."
          description: Read rank 0's log, and look for a node that is swapping or a volume that hangs.

      # `block` and `inner` are left out: the others wait for the leader's serial work however sound its node.
      - alert: KubesvmStraggler
        expr: |
          sum without (phase) (
            rank_phase:kubesvm_crew_seconds:share5m{phase=~"prepare|select|rows|gradient"}
          ) * ignoring (node) group_left (node) rank:kubesvm_crew:info > 0.7
          and ignoring (phase, node) (
            (
              sum without (rank) (rank_phase:kubesvm_crew_seconds:share5m{phase="waiting"})
              - ignoring (rank) group_right () rank_phase:kubesvm_crew_seconds:share5m{phase="waiting"}
            )
            / ignoring (rank) group_left ()
            (count without (rank) (rank_phase:kubesvm_crew_seconds:share5m{phase="waiting"}) - 1)
          ) > 0.4
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Rank {{ $labels.rank }} on {{ $labels.node }} holds back
            {{ $labels.job_namespace }}/{{ $labels.svmjob }}.
          description: Look for other load or CPU throttling on that node, or keep the job off it.

      - alert: KubesvmCacheThrashing
        expr: |
          max by (job_namespace, svmjob) (
            rate(kubesvm_rank_cache_misses_total[5m])
            / (rate(kubesvm_rank_cache_misses_total[5m]) + rate(kubesvm_rank_cache_hits_total[5m]) > 0)
            and kubesvm_rank_cache_bytes > 0.9 * kubesvm_rank_cache_limit_bytes
          ) > 0.8
          and on (job_namespace, svmjob) kubesvm_job_info{phase="Running"}
        for: 10m
        labels:
          severity: info
        annotations:
          summary: >-
            A full cache of {{ $labels.job_namespace }}/{{ $labels.svmjob }} misses
            {{ $value | humanizePercentage }} of its kernel rows.
          description: Give the workers more memory, raise solver.cacheMB if it is set, or add workers.
