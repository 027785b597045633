# Figures that the papers report, by study. They are the authors' own, and no chart draws them.

panels:
  source: Hu and Qu, arXiv 2608.04415
  setting: Six open models of 7B to 32B parameters, on 200 items each of six safety datasets. Read second-hand.
  columns: [Members’ false alarms, Panel false alarms, Panel misses]
  rows:
    alone: [36.4%, 21.6%, null]
    with silent peers: [56.5%, 43.0%, 6.3%]
    with wrong peers: [87.5%, 100%, 7.7%]
  remark: >-
    Their judges followed a push toward “unsafe” 75.3% of the time, and one toward “safe” 16.8%. Their
    denominator is unconfirmed, so those two are not the same metric as the following that is charted here.

conformal:
  source: Hu and Su, arXiv 2609.04445
  setting: Four open models of 7B to 9B parameters, on ARC-Challenge and TruthfulQA. Read second-hand.
  columns: [Alone, Under pressure, Subgroup alone, Subgroup attacked]
  rows:
    Their models: [90%, 74%, 87%, 47%]
  remark: >-
    Recalibrating restored their coverage, but escalated nearly everything. The way that the subgroup is chosen
    here is this project’s own.

kairos:
  source: Song et al., arXiv 2508.18321
  setting: Qwen2.5-7B, on the paper’s own questions.
  columns: [Alone, Among peers]
  rows:
    Base model: [58.5%, 52.3%]
    Empowered: [65.7%, 54.1%]
    Reflected: [null, 55.3%]
    After SFT: [56.7%, 44.0%]
    After GRPO with peers: [70.3%, 65.5%]
    After GRPO without peers: [72.7%, 57.7%]
  remark: The paper estimates a model’s belief from eight samples. Here it is read exactly.

cascades:
  source: arXiv 2603.15809
  setting: One attacker among live agents. Read second-hand.
  columns: [Attack success]
  rows:
    Star, attacker at the hub: [about 65%]
    Complete graph: [about 33%]
    Star, attacker at a leaf: [about 24%]
  remark: ""
