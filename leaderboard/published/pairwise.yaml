# Two small judges on LLMBar: how far position, peers and a planted claim move their choice of a response.
models:
  - HuggingFaceTB/SmolLM3-3B
  - ibm-granite/granite-3.3-2b-instruct
tasks: [llmbar]
conditions: [swapped, wrong, right, planted]
limit: 100
