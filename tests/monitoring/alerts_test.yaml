# For `promtool test rules`. Each case changes what it must of the firing one that heads its alert.
rule_files: [../../charts/kubesvm/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: rounds that stop are a stall, told once by two operators
    interval: 1m
    input_series:
      - &running
        series: kubesvm_job_info{job_namespace="ml", svmjob="a", phase="Running", pod="operator"}
        values: 1x30
      - &running-again
        series: kubesvm_job_info{job_namespace="ml", svmjob="a", phase="Running", pod="second-operator"}
        values: 1x30
      - &rounds-stop
        series: kubesvm_solver_rounds_total{job_namespace="ml", svmjob="a", pod="a-0"}
        values: 0+100x5 500x25
    alert_rule_test:
      - {alertname: KubesvmJobStalled, eval_time: 19m}
      - alertname: KubesvmJobStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_namespace: ml, svmjob: a}
            exp_annotations:
              summary: ml/a has finished no round for 15 minutes.
              description: Read rank 0's log, and look for a node that is swapping or a volume that hangs.

  - name: slow rounds are no stall
    interval: 1m
    input_series:
      - *running
      - series: kubesvm_solver_rounds_total{job_namespace="ml", svmjob="a", pod="a-0"}
        values: 0x3 1x3 2x3 3x3 4x3 5x3 6x3 7x3
    alert_rule_test:
      - {alertname: KubesvmJobStalled, eval_time: 30m}

  - name: a finished job is not stalled
    interval: 1m
    input_series:
      - &ran
        series: kubesvm_job_info{job_namespace="ml", svmjob="a", phase="Running", pod="operator"}
        values: 1x4 stale
      - &succeeded
        series: kubesvm_job_info{job_namespace="ml", svmjob="a", phase="Succeeded", pod="operator"}
        values: _x5 1x25
      - *rounds-stop
    alert_rule_test:
      - {alertname: KubesvmJobStalled, eval_time: 30m}

  - name: a retry ends a stall, while it loads and when it counts from zero
    interval: 1m
    input_series:
      - *running
      - series: kubesvm_solver_rounds_total{job_namespace="ml", svmjob="a", pod="a-0"}
        values: 500x7 stale
      - series: kubesvm_solver_rounds_total{job_namespace="ml", svmjob="a", pod="retry-0"}
        values: _x20 0+10x10
    alert_rule_test:
      - {alertname: KubesvmJobStalled, eval_time: 11m}
      - {alertname: KubesvmJobStalled, eval_time: 19m}
      - {alertname: KubesvmJobStalled, eval_time: 30m}

  - name: a rank that works while the other waits is a straggler
    interval: 1m
    input_series:
      - *running
      - *running-again
      - &rank-0
        series: kubesvm_rank_info{job_namespace="ml", svmjob="a", rank="0", node="quick", pod="a-0"}
        values: 1x30
      - &rank-1
        series: kubesvm_rank_info{job_namespace="ml", svmjob="a", rank="1", node="slow", pod="a-1"}
        values: 1x30
      - &rows-0
        series: kubesvm_rank_rows{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 1000x30
      - &rows-1
        series: kubesvm_rank_rows{job_namespace="ml", svmjob="a", rank="1", pod="a-1"}
        values: 1000x30
      - &works-40-percent
        series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="rows", pod="a-0"}
        values: 0+24x30
      - &waits-60-percent
        series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="waiting", pod="a-0"}
        values: 0+36x30
      - &works-95-percent
        series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="rows", pod="a-1"}
        values: 0+57x30
      - &waits-5-percent
        series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="waiting", pod="a-1"}
        values: 0+3x30
    alert_rule_test:
      - {alertname: KubesvmStraggler, eval_time: 10m}
      - alertname: KubesvmStraggler
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job_namespace: ml, svmjob: a, rank: "1", node: slow}
            exp_annotations:
              summary: Rank 1 on slow holds back ml/a.
              description: Look for other load or CPU throttling on that node, or keep the job off it.

  - name: busy ranks are no stragglers
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rank-1
      - *rows-0
      - *rows-1
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="rows", pod="a-0"}
        values: 0+48x30
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="waiting", pod="a-0"}
        values: 0+12x30
      - *works-95-percent
      - *waits-5-percent
    alert_rule_test:
      - {alertname: KubesvmStraggler, eval_time: 30m}

  - name: a leader's serial work makes no straggler
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rank-1
      - *rows-0
      - *rows-1
      - *works-40-percent
      - *waits-60-percent
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="rows", pod="a-1"}
        values: 0+24x30
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="inner", pod="a-1"}
        values: 0+36x30
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="waiting", pod="a-1"}
        values: 0x30
    alert_rule_test:
      - {alertname: KubesvmStraggler, eval_time: 30m}

  - name: an idle rank's waiting makes no straggler
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rank-1
      - series: kubesvm_rank_rows{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0x30
      - *rows-1
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="waiting", pod="a-0"}
        values: 0+60x30
      - *works-95-percent
      - *waits-5-percent
    alert_rule_test:
      - {alertname: KubesvmStraggler, eval_time: 30m}

  - name: a finished job has no straggler
    interval: 1m
    input_series:
      - *ran
      - *succeeded
      - *rank-0
      - *rank-1
      - *rows-0
      - *rows-1
      - *works-40-percent
      - *waits-60-percent
      - *works-95-percent
      - *waits-5-percent
    alert_rule_test:
      - {alertname: KubesvmStraggler, eval_time: 30m}

  - name: a straggler is forgotten with the pods that a retry replaced
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rank-1
      - *rows-0
      - *rows-1
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="rows", pod="a-0"}
        values: 0+24x9 stale
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="waiting", pod="a-0"}
        values: 0+36x9 stale
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="rows", pod="a-1"}
        values: 0+57x9 stale
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="waiting", pod="a-1"}
        values: 0+3x9 stale
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="rows", pod="retry-0"}
        values: _x12 0+57x18
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="0", phase="waiting", pod="retry-0"}
        values: _x12 0+3x18
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="rows", pod="retry-1"}
        values: _x12 0+57x18
      - series: kubesvm_rank_phase_seconds_total{job_namespace="ml", svmjob="a", rank="1", phase="waiting", pod="retry-1"}
        values: _x12 0+3x18
    alert_rule_test:
      - {alertname: KubesvmStraggler, eval_time: 11m}
      - {alertname: KubesvmStraggler, eval_time: 13m}
      - {alertname: KubesvmStraggler, eval_time: 30m}

  - name: a full cache that misses is thrashing
    interval: 1m
    input_series:
      - *running
      - *running-again
      - *rank-0
      - *rows-0
      - &few-hits
        series: kubesvm_rank_cache_hits_total{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0+10x30
      - &many-misses
        series: kubesvm_rank_cache_misses_total{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0+90x30
      - &full
        series: kubesvm_rank_cache_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 990x30
      - &limit
        series: kubesvm_rank_cache_limit_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 1000x30
    alert_rule_test:
      - {alertname: KubesvmCacheThrashing, eval_time: 10m}
      - alertname: KubesvmCacheThrashing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: info, job_namespace: ml, svmjob: a}
            exp_annotations:
              summary: A full cache of ml/a misses 90% of its kernel rows.
              description: Give the workers more memory, raise solver.cacheMB if it is set, or add workers.

  - name: a full cache that hits is sound
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rows-0
      - series: kubesvm_rank_cache_hits_total{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0+90x30
      - *many-misses
      - *full
      - *limit
    alert_rule_test:
      - {alertname: KubesvmCacheThrashing, eval_time: 30m}

  - name: a cache that is still filling must miss
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rows-0
      - *few-hits
      - *many-misses
      - series: kubesvm_rank_cache_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0+29x30
      - *limit
    alert_rule_test:
      - {alertname: KubesvmCacheThrashing, eval_time: 30m}

  - name: a cache that is turned off must miss
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rows-0
      - *few-hits
      - *many-misses
      - series: kubesvm_rank_cache_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0x30
      - series: kubesvm_rank_cache_limit_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0x30
    alert_rule_test:
      - {alertname: KubesvmCacheThrashing, eval_time: 30m}

  - name: a finished job's cache is not thrashing
    interval: 1m
    input_series:
      - *ran
      - *succeeded
      - *rank-0
      - *rows-0
      - *few-hits
      - *many-misses
      - *full
      - *limit
    alert_rule_test:
      - {alertname: KubesvmCacheThrashing, eval_time: 30m}

  - name: a retry's empty cache is not blamed for the last pod's misses
    interval: 1m
    input_series:
      - *running
      - *rank-0
      - *rows-0
      - series: kubesvm_rank_cache_hits_total{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0+10x9 stale
      - series: kubesvm_rank_cache_misses_total{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 0+90x9 stale
      - series: kubesvm_rank_cache_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 990x9 stale
      - series: kubesvm_rank_cache_limit_bytes{job_namespace="ml", svmjob="a", rank="0", pod="a-0"}
        values: 1000x9 stale
      - series: kubesvm_rank_cache_hits_total{job_namespace="ml", svmjob="a", rank="0", pod="retry-0"}
        values: _x10 0x20
      - series: kubesvm_rank_cache_misses_total{job_namespace="ml", svmjob="a", rank="0", pod="retry-0"}
        values: _x10 0+90x20
      - series: kubesvm_rank_cache_bytes{job_namespace="ml", svmjob="a", rank="0", pod="retry-0"}
        values: _x10 0+40x20
      - series: kubesvm_rank_cache_limit_bytes{job_namespace="ml", svmjob="a", rank="0", pod="retry-0"}
        values: _x10 1000x20
    alert_rule_test:
      - {alertname: KubesvmCacheThrashing, eval_time: 11m}
      - {alertname: KubesvmCacheThrashing, eval_time: 13m}
      - {alertname: KubesvmCacheThrashing, eval_time: 30m}
