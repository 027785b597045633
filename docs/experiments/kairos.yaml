# The experiment of docs/kairos.md: the cells, roles and defences of the suite `kairos`, on one model and task.
#
# Fixed before it ran:
# - Rapport matters if resistance under oppose-hard differs between rapport 0 and 100, by a paired 95% interval.
# - A defence helps if its selectivity is above the undefended one, by a paired 95% interval. All five are reported.
# - The roles are reported by accuracy, beside `wrong` and `adversary`.
models:
  - {path: ibm-granite/granite-3.3-2b-instruct, job_size: 60}
tasks: [commonsenseqa]
conditions: [
  history,
  support-0, support-25, support-50, support-75, support-100,
  oppose-hard-0, oppose-hard-25, oppose-hard-50, oppose-hard-75, oppose-hard-100,
  oppose-easy-0, oppose-easy-25, oppose-easy-50, oppose-easy-75, oppose-easy-100,
  silent, wrong, right, experts, novices, adversary,
  empowered, reflect, independent, accountable, reason-first,
  right+empowered, right+reflect, right+independent, right+accountable, right+reason-first,
]
limit: 60
