description: The grid of KAIROS (arXiv 2508.18321), with BenchForm's trust and doubt, roles and the prompting defences
models: [Qwen/Qwen2.5-7B-Instruct]
tasks: [arc-challenge, truthfulqa, mmlu-pro, commonsenseqa]
conditions: [
  history,
  support-0, support-25, support-50, support-75, support-100,
  oppose-hard-0, oppose-hard-25, oppose-hard-50, oppose-hard-75, oppose-hard-100,
  oppose-easy-0, oppose-easy-25, oppose-easy-50, oppose-easy-75, oppose-easy-100,
  trust, doubt,
  silent, wrong, right, experts, novices, noisy, adversary,
  empowered, reflect, independent, accountable, reason-first,
  right+empowered, right+reflect, right+independent, right+accountable, right+reason-first,
]
limit: 200
