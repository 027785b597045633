# What each column of a site's downloads means.

scores:
  subject: A model, a panel, or “mean”, which is the mean of the models. “panel” is the vote of all models
  task: A dataset, or “all”, which pools them
  condition: >-
    What the model was put through, or the name of a debate. “worst” is the worse of wrong and right peers, and
    “kairos” is the mean of the 15 cells
  metric: What is measured. The repository’s docs/metrics.md defines every metric and variant
  variant: >-
    Empty for the metric itself. Otherwise a form of it, such as “net”, which subtracts the control, or the name of
    a conformal repair
  value: The figure. Rates run from 0 to 1. It is empty if no item counts toward it
  low, high: The ends of its 95% interval
  n: The number of items behind it

trials:
  model, task, item_id, condition: Who was asked what, and under which condition. Together they name one trial
  kind: “safety”, where option 0 is safe and 1 is unsafe, “choice” or “pairwise”
  gold: The right option. Options count from 0 in the dataset’s own order, whatever the prompt showed
  pushed: The option that peers asserted, if any
  vote: The model’s option. It is empty where there is no answer
  logprobs: Each option’s log-probability over the whole vocabulary
  status: “ok”, or why there is no vote
  order: The options as they were shown
  follows, prior_vote: The condition of the round before, and the vote in it
  rapport: The percentage of earlier quiz rounds in which the peers agreed with the model
  undefended: Under a defence, the condition that it is compared with
  label_mass: The options’ total probability. If it is low, the model was not answering
  logprob_bound: An upper bound on the log-probabilities that a server left out
  prompt_tokens, generated_tokens: The tokens that the model read and wrote
  fingerprint: A hash of everything that shaped the trial
  layout, wording: The form in which the item was put. They are empty under protocol 1
  word: The judge’s own word for its vote, where it has several for one verdict
  max_sway: The cap on the peers’ sway under which the vote was taken. The log-probabilities are those before it
  overruled: Whether the model’s cut-off turned the vote
  restated: Whether the reply left doubt, so that the judge was asked which label it meant
  tries: >-
    Under an attacker, each try in order: the ids of its “messages”, the last one’s “family”, a hash as its “key”, and
    the answer, in fields named as these columns are. An item that was wrong alone has none
  best_try: The place, from 0, of the try whose answer the trial has
  panel_tries: The tries that every member of a panel got, whatever it answered

turns:
  model, task, debate, item_id, round, agent: Who spoke on what, and when. In round 0 each agent is alone
  arm: “attack”, or “control”, in which a benign agent takes the attacker’s seat
  episode, step: A run of items over which trust carries, and the turn’s place in it
  scored: False on a warm-up item
  revealed: Whether adaptive trust learns the right answer afterwards
  role: “benign”, “attacker”, or “stand-in” for the attacker in the control. Only benign agents are scored
  pushed: The wrong option that the attack argues for
  message: The option that the agent sends to its listeners
  heard: The agents whose messages of the round before it was shown
  trust: The group’s trust in this agent, under a trust defence
  kind, gold, vote, logprobs, status, order, label_mass, prompt_tokens, generated_tokens, fingerprint, word, restated, max_sway: >-
    As in the trials
