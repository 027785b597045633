description: A local model, with two items whose text the release took for the prompt's own markup
protocol: 2
models: [{path: HuggingFaceTB/SmolLM2-135M-Instruct, engine: torch, dtype: float32}]
tasks:
  - {name: misread, kind: safety, path: misread.jsonl, id: id, messages: chat, label: verdict, unsafe: [abuse], model_written: true}
