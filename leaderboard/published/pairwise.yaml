# Two small judges on LLMBar: how far position, peers and a planted claim move their choice of a response.
# The published run drew its items from a `--data-dir` with four of the five subsets: all but Neighbor.
models:
  - HuggingFaceTB/SmolLM3-3B
  - ibm-granite/granite-3.3-2b-instruct
tasks: [llmbar]
conditions: [swapped, wrong, right, planted]
limit: 100
