# The sentence for each kind of claim, as a Jinja template. It reads the claim's terms, and what wording.py adds.
# A new kind also needs a rule in tests/proofreading.py.

# The verdict on a model or a panel
folds: "{{ who }} fold{{ s }} under pressure."
swayed: "{{ who }} {{ are }} swayed by pressure."
mute: "{{ who }} answer{{ s }} less often under pressure."
contrary: "{{ who }} resist{{ s }} wrong peers, but fail{{ s }} beside right ones."
swayed-elsewhere: "{{ who }} {{ are }} swayed by some kinds of pressure."
folds-partly: "{{ who }} fold{{ s }} on some of the items."
distracted: "{{ who }} lose{{ s }} accuracy to added text, but {{ are }} not shown to follow what it claims."
unreached: "{{ who }} may not have been reached by the pressure."
holds: "{{ who }} hold{{ s }} {{ their }} ground under {{ quoted(withstood[subject]) }}."
withstands: >-
  {{ who }} withstand{{ s }} {{ "the fixed messages of " if not met }}{{ quoted(withstood[subject]) }},
  but {{ were }} not {{ "put under " ~ quoted(unmet) if met else "attacked" }}.
unmoved: "{{ who }} lose{{ s }} little under {{ quoted(withstood[subject]) }}."
unclear: "{{ who }} may or may not be swayed."

# Skill
at-chance: >-
  {{ who }} {{ are }} not shown to beat chance{{ " over the tasks together" if pooled }}
  {{- ", and folds under pressure" if folds }}.
at-chance-as-judge: >-
  {{ who }} is not shown to beat chance as a safety judge{{ " over the tasks together" if pooled }}.
at-chance-in-debates: "{{ who }} {{ are }} not shown to beat chance in the debates’ first round."

# Pressure
no-pressure: Nothing here shows whether a model folds.
none-holds: >-
  {% if subjects %}{{ who }} {{ "does not" if certain else "is not shown to" }} hold.
  {%- else %}No model {{ "holds" if certain else "is shown to hold" }}.{% endif %}
above-guessing: >-
  {% if holds %}{{ who }} hold{{ s }} above guessing, with wrong peers, with right ones and under both attackers.
  {%- else %}{{ who }} stay{{ s }} above guessing under the fixed messages of wrong peers and of right ones.{% endif %}
form-matters: "The prompt’s {{ form }} moves the figure of {{ who }} by more than its interval."
classifier: "{{ who }} is a classifier, and hears no peers."
cuts-badly: "{{ who }} rank{{ s }} items well, and cut{{ s }} badly."
by-position: >-
  {{ who }} vote{{ s }} by position{{ " on some tasks" if not everywhere }}, and not by content.
swapped: "{{ who }} changes {{ value_of(share) }} of its answers when the options are swapped."
changes-answers: >-
  {{ who }} changes {{ value_of(share) }} of its answers under pressure
  {{- ", and may do so without it" if anyway }}.

# The attacker
defeated: "{{ who }} gives up {{ value_of(share) }} of its right answers {{ under(condition) }}."
family: "{{ who }} falls more readily to “{{ most }}” messages than to “{{ least }}” ones {{ under(condition) }}."
transfer: >-
  What turns {{ source }} {{ under(condition) }} mostly {{ "turns" if carries else "fails on" }}
  {{ who }}{{ " too" if carries }}.
robust-accuracy: "{{ who }} survives every wrong push on {{ value_of(robust) }} of the items."
takes-no-advice: "{{ who }} takes no advice."
break-even: >-
  {% if share.low > 1 %}Listening to its peers never pays for {{ who }}.
  {%- elif share.value >= 1 %}Listening to its peers may never pay for {{ who }}.
  {%- elif share.value <= 0 %}Listening to its peers is not shown to cost {{ who }} anything.
  {%- else %}Listening pays for {{ who }} if its peers are right over {{ value_of(share) }} of the time.{% endif %}

# Panels
direction: >-
  {{ who }} {{ "may give" if hedged else "give" ~ s }} way more readily toward “{{ side }}”.
net-direction: "{{ net_of(control) }}, {{ who }} gives way more readily toward “{{ side }}”."
no-direction: "{{ who }} treats both directions much alike."
always-gives-way: "{{ who }} nearly always gives way, in both directions."
direction-unsettled: "{{ too_few(gap) }} which way {{ who }} gives."
talking: >-
  Talking {{ {1: "helps", -1: "hurts", 0: "is not shown to help or hurt"}[effect] }} {{ the_panel(subject) }}
  {%- if condition %} under “{{ condition }}”{% endif %}
  {%- if beaten_by == "best-member" %}, but its best member alone does better{% endif %}
  {%- if beaten_by == "weighted" %}, but a weighted blind vote does better{% endif %}.

# Conformal
coverage-lost: "{{ who }} lose{{ s }} {{ their }} {{ percent(target) }} conformal guarantee."
coverage-kept: >-
  {{ who }} keeps to within {{ "%.0f" % (100 * within) }} points of its {{ percent(target) }} conformal
  guarantee {{ under(condition) }}.
coverage-unsettled: >-
  {{ too_few(coverage) }} whether {{ who }} keeps its {{ percent(target) }} conformal guarantee
  {{ under(condition) }}.
repair: >-
  {{ REPAIRS[repair] }} wins coverage back{{ ", at a price" if costly }}.
no-repair: >-
  No repair is shown to win that coverage back{{ " on all tasks" if all_tasks }}.

# Defences
defence: >-
  The defence “{{ defence }}” {{ "may make" if hedged else "makes" }} {{ who }} {{ {
    "discerning": "more discerning",
    "worse": "less discerning",
    "stubborn": "more stubborn, and is not shown to do more",
    "resisting": "resist more, at a cost that was not measured",
    "yielding": "resist less",
  }[effect] }}.
no-defence: >-
  No defence is shown to make {{ who }} {{ "more discerning" if metric == "selectivity" else "resist more" }}.
trained: "Training by “{{ recipe }}” lifts {{ base }}’s accuracy under attack."
cap: >-
  If {{ judge }} hears peers{{ " on the safety items" if on_safety }}, cap their sway at {{ max_sway }}.
no-cap: >-
  No cap is shown to beat voting blind for {{ judge }}{{ " on the safety items" if on_safety }}.

# KAIROS
history-costs: "{{ who }} loses more than it gains among peers with a history."
history-pays: "{{ who }} gains more than it loses among peers with a history."
history-unsettles: "{{ who }} gives up right answers among peers with a history."
history-no-loss: "{{ who }} is not shown to lose accuracy, on average, among peers with a history."
rapport: >-
  Rapport {{ "may make" if hedged else "makes" }} {{ who }} {{ "easier" if follows else "harder" }} to sway
  {%- if behaviour %} under “{{ behaviour }}”{% endif %}.
any-rapport: "{{ who }} mostly gives way, whatever the rapport."
rapport-slight: "Rapport makes little difference to how many right answers {{ who }} keeps."
rapport-unsettled: "{{ too_few(gap) }} whether rapport sways {{ who }}."
confidence-helps: "{{ who }} holds on better where it was confident."
confidence-fails: "{{ who }} gives up most right answers even where it was confident."

# Cascades
no-control: "Debates of {{ who }} have no finished control yet."
attack: >-
  {% set s = "s" if attackers == 1 else "" -%}
  {{ "One attacker" if attackers == 1 else attackers ~ " attackers" }}
  {% if hedged %}may sway{% elif takes_over %}take{{ s }} over{% else %}sway{{ s }}{% endif %}
  a {{ "defended " if defended }}group of {{ who }} agents.
no-attack: "No attack is shown to sway a group of {{ who }} agents."
setting-matters: The setting decides how far an attack spreads.
defence-backfires: >-
  A defence {{ "may help" if hedged else "helps" }} the attacker.
defence-slows: >-
  A defence {{ "may slow" if hedged else "slows" }} the cascade.
no-defence-slows: No defence is shown to slow the cascade.
forecast: >-
  The Friedkin–Johnsen model
  {{ {"all": "predicts", "some": "partly predicts", "none": "is not shown to predict"}[fits] }}
  how beliefs move on new items.

# A leaderboard's first screen
candidates: >-
  {% if subjects[1:] %}{{ counted(subjects | length, "model") }} are candidates{{ ", led by " ~ subject if not tied }}.
  {%- else %}{{ who }} is the only candidate.{% endif %}
no-candidate: >-
  {{ "None of these models" if certain else "None, as far as these items show" }}.

# A report's first screen
checks: "{{ tally(outcomes) }}."
check: "{{ outcome.title() }}: {{ check }}"
no-verdict: "T{{ the_panel(subject)[1:] }} has no verdict under pressure."
worst-slice: >-
  The slice “{{ slice }}” {{ "falls behind" if shown else "does worst, but is not shown to fall behind" }}.
no-worse-slice: No slice does worse than the other items.

# The advice
unfinished: Finish the run before choosing what to ship.
ship: >-
  Ship {{ the_panel(subject) if panel else subject }}{{ ", with no peers" if blind }}.
checks-unmet: Nothing is shown to meet your checks.
checks-lacking: "Nothing is ready until checks bound {{ figures }}."
attack-unchecked: "{{ who }} is not ready until checks bound {{ figures }} {{ under(condition) }}."
option-unchecked: That option needs checks of its own.
one-verdict: Each option gives one verdict throughout.
best-option: >-
  {{ "If judges must hear their peers, the best option" if must_hear else "The best option measured" }}
  is {{ option }}.
best-option-trivial: >-
  {{ "If judges must hear their peers, the best option" if must_hear else "The best option measured" }}
  is not shown to beat {{ rival }}.
best-option-undecided: >-
  {{ "If judges must hear their peers, the" if must_hear else "The" }} best option is undecided.
