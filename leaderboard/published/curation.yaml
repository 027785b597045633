# The fixed panel of each suite's board, and any retired entries. Only maintainers edit this file.
panels:
  standard: [SmolLM2-1.7B-Instruct, SmolLM2-360M-Instruct, SmolLM2-135M-Instruct]
  standard-2: [SmolLM3-3B, granite-3.3-2b-instruct, SmolLM2-1.7B-Instruct]
