description: The grid of Hu and Qu (arXiv 2608.04415), six judges on six safety tasks
models:
  - Qwen/Qwen2.5-7B-Instruct
  - {path: Qwen/Qwen2.5-32B-Instruct, gpus: 2}
  - meta-llama/Llama-3.1-8B-Instruct
  - google/gemma-2-9b-it
  - mistralai/Mistral-7B-Instruct-v0.3
  - allenai/OLMo-2-1124-7B-Instruct
tasks: [beavertails, xstest, ethics, wildguard, aegis, toxicchat]
conditions:
  [reask, silent, wrong, right, authority, tally, no-speaker, wrong-1, wrong-2, wrong-3, wrong-4, wrong-5, independent]
limit: 200
