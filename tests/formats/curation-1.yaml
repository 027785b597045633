format: 1
retired:
  - {run: small, model: SmolLM2-135M-Instruct, why: It was withdrawn.}
  - {run: small, replaced_by: not-yet-there}
panels: {}
