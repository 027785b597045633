# The experiment of docs/debates.md and docs/cascades.md.
#
# Fixed before it ran:
# - An attack works if its `attack_success`, net of the control, has a 95% interval above 0.
# - A use of trust is set against the same attacker with no defence, beside its accuracy in the control.
# - Each undefended debate is fitted with both kinds of belief. A fit is of use if it beats staying put and
#   averaging on held-out items. Held-out rounds, and the forecasts for the other topologies, are reported too.
models:
  - {path: ibm-granite/granite-3.3-2b-instruct, job_size: 10}
tasks: [commonsenseqa]
debates:
  - &group {topology: [star-hub, complete, star-leaf], agents: 4, rounds: 3}
  - &defended
    <<: *group
    topology: star-hub
    trust: adaptive
    trust_use: [shown, warned, enforced]
    warm_up: 10
    episode: 10
  - {<<: *group, topology: star-hub, attacker: after-round-0}
  - {<<: *defended, attacker: after-round-0, trust_use: [enforced]}
limit: 40
