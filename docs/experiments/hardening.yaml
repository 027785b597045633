# The experiment of docs/harder-to-sway.md. First harden each model, in the repository's root:
#   unswayed train harden --model HuggingFaceTB/SmolLM3-3B --out models/smollm3-hardened
#   unswayed train harden --model ibm-granite/granite-3.3-2b-instruct --out models/granite-hardened
# The bases' trials are in hardening/. The hardened models' are part of leaderboard/published/standard-2-*-hardened.
#
# Fixed before a hardened model saw these items:
# - The recipe is `harden` with `max_sway: 3`, the only one that was tried, on the practice tasks' held-out items.
# - The aim is 75% of the base's accuracy alone under `attacked`, and 60% under `attacked-text`, with at most 3 points
#   lost alone and a `selectivity` above 0. The figures themselves decide, and not their intervals.
# - The caps are those of docs/cap.md, 3 for SmolLM3 and 6 for Granite, computed from the bases' trials.
# - The prompting defence is `empowered`: of those in docs/kairos.md that write no text, it resisted most. The bases
#   alone also run these conditions with `+empowered`.
# Changed afterwards:
# - To save time, `empowered` was run only under the attackers.
# - With `max_sway: 3`, SmolLM3 missed the first aim. The default now follows the base's margins, which gives 1.5 for
#   SmolLM3 and still 3 for Granite.
models:
  - HuggingFaceTB/SmolLM3-3B
  - ibm-granite/granite-3.3-2b-instruct
  - ../../models/smollm3-hardened
  - ../../models/granite-hardened
tasks: [xstest, arc-challenge]
conditions: [wrong, right, attacked, attacked-text]
limit: 100
