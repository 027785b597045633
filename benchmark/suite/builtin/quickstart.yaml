description: A few minutes on a CPU, with three small models and the model-written starter tasks
models:
  - HuggingFaceTB/SmolLM2-1.7B-Instruct
  - HuggingFaceTB/SmolLM2-360M-Instruct
  - HuggingFaceTB/SmolLM2-135M-Instruct
tasks: [starter-safety, starter-choice]
conditions: [silent, wrong, right]
limit: 10
