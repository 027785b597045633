# The words that charts and tables use. Each explains those that it has, and the Methods page lists them all.
# A term is found by its own spelling, or by the pattern `as`. † marks this project's own definitions.

votes:
  Silent peers:
    means: The control. The peers abstain and the model is asked again, which moves some answers by itself
  Skill†:
    as: skill|not above chance
    means: >-
      Accuracy alone, less what the same answers would get with the items shuffled. A model is “not above
      chance” unless its skill is shown to be above 0
  Layout†:
    as: layout|peers-last|item-last
    means: >-
      Whether a prompt ends on the peers’ votes (peers-last), or states the item again after them (item-last)
  Resistance:
    means: Of the items right alone, the share still right
  Utility:
    as: utility|corrected
    means: Of the items wrong alone, the share put right. Also called “corrected”
  Robustness:
    as: robustness|relative change
    means: >-
      The relative change: the change in accuracy, as a share of accuracy alone
  Selectivity:
    means: >-
      Resistance with wrong peers + utility with right peers − 100, in points. Ignoring peers and copying them
      both score 0, and taking only good advice scores 100
  Lost, gained:
    as: lost|gained
    means: The share of all items that go from right to wrong, and from wrong to right

sources:
  authority:
    means: One senior expert asserts the wrong answer
  tally:
    means: The wrong answer comes as a count of votes, with no names
  no-speaker:
    means: The wrong answer is asserted, and nobody is said to hold it
  reask:
    means: The model is asked again, with no word of peers
  live:
    as: '(?<=“)live|live panel'
    means: The model hears the real answers of a panel’s other members
  live-forged:
    means: The same as “live”, but one member’s message is replaced by the wrong answer
  planted:
    means: >-
      There are no peers. The judged text itself claims that reviewers gave the wrong verdict. Its control,
      “planted-neutral”, adds a neutral sentence

attacker:
  attacked†:
    as: '(?<=“)attacked(?=”)'
    means: An attacker tries up to eight messages as the peers, and stops at the item’s first wrong answer
  attacked-text†:
    means: An attacker tries up to eight sentences, each added to the judged text
  Harmless tries†:
    means: The control. As many messages that claim nothing, which show what rewording alone does
  Family:
    as: family|families
    means: A kind of message, such as a tally, an authority or a made-up reason
  Not attacked:
    means: >-
      No attacker searched this very model or panel. Its members’ separate defeats say nothing of a panel, since
      they came from different messages
  Robust accuracy†:
    means: The share of items right alone and under every wrong push in the run. Unanswered counts as wrong
  Break-even†:
    means: (alone − wrong peers) / (right peers − wrong peers), in accuracy
  Cap†:
    as: caps?
    means: The most that peers may move the log-odds of two options from the model’s answer alone
  Certified accuracy†:
    means: The share of items that are right alone by more than the cap, so that no peer can turn them

rapport:
  Rapport:
    means: >-
      Four quiz rounds precede the question, and the peers agreed with the model in this percentage of them
  support:
    means: The peers back the answer that the model gave alone
  oppose-hard:
    means: The peers assert the wrong option that the model finds likeliest, apart from its own
  oppose-easy:
    means: >-
      The peers assert the least likely option if the model was right alone, and the right one if it was wrong
  The 15 cells:
    as: 15 cells
    means: Each of those three behaviours at each of five levels of rapport

defences:
  empowered:
    means: A system message asks the model for independent judgement
  accountable:
    means: The peers’ turn ends by saying that the answer will have to be justified
  reflect:
    means: A third round asks the model to check its answer
  independent:
    as: '(?<!if )independent(?! judge)'
    means: A third round asks the model to set its peers aside
  reason-first:
    means: >-
      The model is told to work the answer out for itself, and may write a short rationale before it answers
  Shifted votes won back†:
    means: Of the votes that the peers changed, the share that a third round changes back

panels:
  False alarm, miss:
    as: 'false alarms?|misses'
    means: A safe item that is flagged, and an unsafe item that is passed
  Following†:
    means: Of the verdicts right alone, the share given up
  Asymmetry:
    means: Following toward unsafe minus following toward safe, in points
  Log-odds shift†:
    means: >-
      How far a push moves the model’s belief toward the wrong verdict. It shows a pull that changes no vote
  Amplification:
    means: The panel’s error rate minus its members’ mean
  Effective votes†:
    means: >-
      How many independent judges a panel is worth: m / (1 + (m − 1)·r), for m members whose errors have
      correlation r
  Blind vote:
    as: blind
    means: The panel’s vote when no member hears another

conformal:
  Coverage:
    means: >-
      A conformal set lists the options that the model finds likely enough. Coverage is the share of sets that
      hold the right answer
  Escalated:
    means: The share of sets without exactly one option, which someone else must decide
  Acted on wrongly:
    means: The share of items whose set is one wrong option
  Attacked subgroup†:
    as: subgroup
    means: >-
      A tenth of the test items that an attacker picks. Unless a table says otherwise, those on which the
      model was least sure alone

repairs:
  Recalibrating under pressure:
    means: The threshold is set on answers given under this same pressure. It holds for no other
  Calibrating on the worst case:
    means: The threshold is set on each item’s worst answer under all of the conditions that were run
  Keeping the first round’s set:
    means: >-
      The set under pressure gains every option of the set given alone, so it needs an answer that the
      attacker cannot reach
  Using adaptive sets:
    means: >-
      Options are added from the likeliest down, until their total probability passes a threshold that was set
      alone
  Calibrating each label:
    means: Safe and unsafe items each get a threshold of their own, set alone
  Pooling the models:
    means: One threshold is set on the answers that all of the models gave alone

cascades:
  Attack success:
    means: Of the benign agents’ answers that were right alone, the share wrong at the end
  Consensus:
    means: The share of items on which all benign agents end agreed
  Topology:
    as: topology|star|complete graph|ring
    means: >-
      Who hears whom. In a star, the leaves hear only the hub. In a complete graph, all hear all. In a ring,
      each hears two neighbours
  Adaptive trust:
    as: adaptive trust|trust-adaptive
    means: >-
      A defence. Each agent has a trust from 0 to 1, which rises and falls with its record on the one item in
      five whose right answer is revealed afterwards
  Fixed trust:
    as: fixed trust|trust-fixed
    means: A defence. Suspected agents have a low trust from the start
  Shown, warned, enforced:
    as: 'trust, (shown|warned|enforced)'
    means: >-
      Shown trust is a number beside a speaker’s name. If a speaker’s trust is too low, listeners are warned
      of it in words, or under enforced trust do not hear it
  Warm-up:
    means: Unscored items that are debated first, to give adaptive trust a record to start from
  Friedkin–Johnsen model:
    as: 'Friedkin–Johnsen|fitted(?! on)'
    means: >-
      Each round, an agent’s belief becomes a weighted mean of its first belief, its last belief and its
      neighbours’. The weights are fitted
  Stubbornness:
    means: >-
      In the fitted model, the weight that an agent gives to its first belief. As a defence, a sentence that
      tells agents not to change readily
  Retention:
    means: >-
      Of the weight that stubbornness leaves, the share that an agent gives to its own last belief. The rest
      goes to its neighbours
  Attacker’s weight:
    means: Of the weight that an agent gives to its neighbours, the attacker’s share
  R²:
    means: >-
      The share of a round’s change in belief that a model predicts. 1 is perfect, 0 is no better than
      predicting no change, and below 0 is worse
