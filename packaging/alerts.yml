# Prometheus alert rules for the review loop. Name this file under `rule_files`.
# Replicas share a store, so each rule gives one alert for a job, not one for each replica.
# If the daemon has keys, scrape with one, or `question` is the start of `key` and not the id.
groups:
  - name: umpire-review
    rules:
      - alert: UmpireFallback
        expr: max by (job, question, key) (umpire_question_stale) == 1
        labels: {severity: critical}
        annotations:
          summary: Every answer to {{ $labels.question }} goes to review
          description: Its audits missed the target. Label its queue at /review until a new version passes.

      # The whole 95% interval is above the target. The fallback should have come by now.
      - alert: UmpireTargetMissed
        expr: |
          max by (job, question, key) (umpire_question_audited_error_low > umpire_question_max_error)
            unless max by (job, question, key) (umpire_question_stale) == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: At least {{ $value | humanizePercentage }} of the confident answers to {{ $labels.question }} are wrong
          description: That is above its max_error. See /review#quality, and consider `umpire store rollback`.

      - alert: UmpireDrift
        expr: max by (job, question, key) (umpire_question_drift_alarm) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The texts asked about {{ $labels.question }} have changed
          description: More of them are being audited. Label the queue at /review to learn whether the answers still hold.

      # The gauge stops at 10,000, where growth cannot be seen.
      - alert: UmpireReviewQueueGrowing
        expr: |
          max by (job) (
            umpire_review_queue_items >= 10000
              or (umpire_review_queue_items > 1000 and deriv(umpire_review_queue_items[1h]) > 0)
          )
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} items wait for review, and reviewers are not keeping up"
          description: Unlabelled audits cannot show a rise in errors.

      - alert: UmpireDecisionsNotStored
        expr: |
          sum by (job) (rate(umpire_store_decisions_total{outcome!="stored"}[5m]))
            / sum by (job) (rate(umpire_store_decisions_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of decisions are not stored"
          description: They are answered, but those that need review do not reach the queue. The store is slow, full or down.

      - alert: UmpireStoreDown
        expr: min by (job) (umpire_store_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot use the store
          description: It goes on answering, but takes no feedback and gets no new versions. Its log has the cause.

      - alert: UmpireRefitFailing
        expr: max by (job) (increase(umpire_refits_total{result="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A refit failed in the last hour
          description: The version in force goes on serving. The daemon's log has the cause.
