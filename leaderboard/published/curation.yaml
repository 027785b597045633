# The fixed panel of each suite's board, and any retired entries. Only maintainers edit this file.
panels:
  standard-2: [SmolLM3-3B, granite-3.3-2b-instruct, SmolLM2-1.7B-Instruct]
