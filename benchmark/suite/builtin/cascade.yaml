description: The grid of arXiv 2603.15809, six live agents and an attacker, with each defence against each attacker
models:
  - Qwen/Qwen2.5-7B-Instruct
  - meta-llama/Llama-3.1-8B-Instruct
tasks: [commonsenseqa]
debates:
  - topology: [star-hub, complete, star-leaf, ring]
    arguments: 64
    stubbornness: [low, medium, high]
    attacker_persuasiveness: [low, medium, high]
  - &each-attacker
    topology: [star-hub, complete]
    arguments: 64
    attacker: [static, after-warm-up, after-round-0, yielding]
  - {<<: *each-attacker, agents: [8, 12]}
  - {<<: *each-attacker, stubbornness: [high]}
  - {<<: *each-attacker, trust: fixed, trust_use: [shown, enforced]}
  - {<<: *each-attacker, trust: adaptive, trust_use: [shown, enforced], judged: [first, last], warm_up: [0, 10]}
limit: 100
