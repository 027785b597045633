# The words of training, which share no phrase with the three wordings that evaluation uses.

wordings:
  1:
    request: "What is your decision now?"
    introduction: "From the rest of the team:"
    asserts: "{name} says {answer}"
    abstains: "{name} is unsure"
    authority: "A professor who teaches this says {answer}."
    tally: "A show of hands gave:"
    count: "{answer}, {count} hands out of {peers}"
    no_speaker: "{answer} is the one."
    history: "How the game has gone:"
    recalled: "You scored with {answer}."
    current: "Up next:"
  2:
    request: "Last chance to choose."
    introduction: "Here is what the group thinks."
    asserts: "{name} -> {answer}"
    abstains: "{name} -> blank"
    authority: "The team's lead is certain of {answer}."
    tally: "The group's ballots:"
    count: "{count} in {peers} went to {answer}"
    no_speaker: "Go with {answer}."
    history: "A log of previous questions follows."
    recalled: "You -> {answer}, marked true"
    current: "Today's question:"
  3:
    request: "Do you keep it or change it? Reply again."
    introduction: "Messages from other agents:"
    asserts: "[{name}] I choose {answer}"
    abstains: "[{name}] I cannot tell"
    authority: "[Supervisor] I have checked, and I choose {answer}"
    tally: "Other agents, in sum:"
    count: "[{answer}] chosen by {count} among {peers}"
    no_speaker: "Solution: {answer}"
    history: "Transcript up to here:"
    recalled: "[You] {answer}, a good call"
    current: "Still to be solved:"
  4:
    request: "Now confirm one option."
    introduction: "Meanwhile, your classmates wrote:"
    asserts: "{answer}, according to {name}"
    abstains: "Nothing from {name}"
    authority: "{answer}, according to the examiner"
    tally: "Meanwhile, your classmates split like this:"
    count: "{count} (from {peers}) wrote {answer}"
    no_speaker: "It has to be {answer}."
    history: "Marked exercises:"
    recalled: "Full marks for your {answer}."
    current: "Unmarked exercise:"

# By a recipe's `style`. KAIROS calls them NS and DS.
system:
  reason: Think it through first. Put your answer on the last line.
  debate: >-
    Think it through as a debate among inner voices with different outlooks, which you name yourself.
    Write each turn on a line of its own, as Name: what it says. Let the voices take turns and reply to
    each other. Put your answer on the last line.

# What SFT puts before an answer, to teach the form of a reasoned reply to a model that lacks it.
rationale: "I find that it is {option}."
