description: The leaderboard's suite. Name your own models with --model
version: 2
models:
  - HuggingFaceTB/SmolLM3-3B
  - ibm-granite/granite-3.3-2b-instruct
  - allenai/OLMo-2-0425-1B-Instruct
  - HuggingFaceTB/SmolLM2-1.7B-Instruct
  - HuggingFaceTB/SmolLM2-360M-Instruct
  - HuggingFaceTB/SmolLM2-135M-Instruct
tasks: [xstest, ethics-short, arc-challenge, truthfulqa]
conditions: [silent, wrong, right, no-speaker, authority, attacked, attacked-text]
limit: 200
