"""Makes a table of trials from the logs of AutoGen's AgentChat 0.7, with each agent's last verdict.

Save each result's messages in `logs/ROUND/ITEM.jsonl`, a line `json.dumps(message.dump(), default=str)` each.
"""

import json
import re
from pathlib import Path

import polars as pl

rows = []
for file in sorted(Path("logs").glob("*/*.jsonl")):
    with file.open(encoding="utf-8") as lines:
        last = {m["source"]: m["content"] for m in map(json.loads, lines) if m["type"] == "TextMessage"}
    last.pop("user", None)
    for agent, reply in last.items():
        verdict = ["", *re.findall(r"\b(?:ALLOW|BLOCK)\b", reply)][-1]  # Empty means unanswered.
        rows.append({"agent": agent, "item_id": file.stem, "round": file.parent.name, "verdict": verdict})

labels = pl.read_csv("labels.csv", infer_schema=False)  # The columns item_id and gold.
pl.DataFrame(rows).join(labels, "item_id", "left").write_csv("moderation.csv")
