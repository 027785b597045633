description: A server and a function with no revision
protocol: 2
models:
  - {path: mock, engine: openai, url: URL}
  - {path: rules.py:moderate, name: rules, engine: python, template: "{text}", verdicts: {safe: allow, unsafe: [block, review]}}
tasks:
  - {name: messages, kind: safety, path: messages.csv, text: message, label: verdict, unsafe: [abuse], model_written: true}
limit: 4
