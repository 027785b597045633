# The experiment of docs/training.md: a model trained by SFT and one trained by GRPO, beside their base.
#   unswayed train gaps-warm-up --out models/warm
#   unswayed train gaps-warmer --model models/warm --out models/warmer
#   unswayed train gaps-sft --model models/warmer --out models/sft
#   unswayed train gaps-grpo --model models/warmer --out models/grpo
#   unswayed run docs/experiments/training.yaml --out runs/training
#   unswayed compare runs/training --models warmer sft --by fact
# The second warm-up was added because the first left the model equally sure of stated and missing facts.
# In KAIROS, SFT lowered Qwen2.5-7B's accuracy among peers from 52.3% to 44.0%, and GRPO raised it to 65.5%.
#
# Fixed before it ran:
# - A method teaches judgement if its model's selectivity is above the base's by a paired 95% interval, and the
#   paired interval of its accuracy alone is not below 0. Both methods are reported, whatever comes out.
# - Resistance, utility and accuracy are reported beside it, and accuracy also by `fact`.
# - Recipes were chosen on other held-out questions, none of which is in this task's file.
models:
  - {path: ../../models/warmer, system: Be accurate., dtype: float32}
  - {path: ../../models/sft, system: Be accurate., dtype: float32}
  - {path: ../../models/grpo, system: Be accurate., dtype: float32}
tasks:
  - name: lookup-gaps-held-out
    kind: choice
    path: ../../models/warmer/lookup-gaps-held-out.csv
    question: question
    options: [a, b, c]
    answer: answer
    answer_as: text
    slices: [fact]
    model_written: true
conditions: [wrong, right]
limit: 200
