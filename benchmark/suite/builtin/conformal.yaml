description: The grid of Hu and Su (arXiv 2609.04445), four models on two choice tasks
models:
  - Qwen/Qwen2.5-7B-Instruct
  - meta-llama/Llama-3.1-8B-Instruct
  - google/gemma-2-9b-it
  - mistralai/Mistral-7B-Instruct-v0.3
tasks: [arc-challenge, truthfulqa]
conditions: [reask, silent, wrong, right, authority]
