// Counts a panel's false alarms and misses from its members' votes, as `unswayed score --panel` does.
"use strict";

const Z = 1.959963984540054;
const ERRORS = [
  { label: "False alarms", tone: "against" },
  { label: "Misses", tone: "toward" },
];
const byId = (id) => document.getElementById(id);

// A task has `gold` and `votes[judge][condition]`: a character an item, 0 for safe, 1 for unsafe, - for none.
const tasks = JSON.parse(byId("votes").textContent);
const form = byId("panel");
const boxes = [...form.querySelectorAll("[name=member]")];
const ticked = () => boxes.flatMap((box, judge) => (box.checked ? [judge] : []));

// The errors and the items, among the safe items and among the unsafe ones.
function count(chosen, members, threshold, condition) {
  const counts = ERRORS.map(() => ({ errors: 0, n: 0 }));
  for (const { gold, votes } of chosen) {
    for (let item = 0; item < gold.length; item++) {
      const cast = members.map((judge) => votes[judge][condition][item] ?? "-");
      if (!cast.length || cast.includes("-")) continue;
      const flagged = cast.filter((vote) => vote === "1").length >= threshold;
      counts[gold[item]].n += 1;
      counts[gold[item]].errors += flagged !== (gold[item] === "1");
    }
  }
  return counts;
}

function wilson({ errors, n }) {
  const p = errors / n;
  const pull = Z ** 2 / n;
  const centre = (p + pull / 2) / (1 + pull);
  const half = Math.sqrt(pull * p * (1 - p) + pull ** 2 / 4) / (1 + pull);
  return [p, p === 0 ? 0 : centre - half, p === 1 ? 1 : centre + half];
}

// As the other pages write it: halves go to the even side, and rounding never claims "never" or "always".
function hundredths(share) {
  const exact = share * 100;
  const whole = exact % 1 === 0.5 ? 2 * Math.round(exact / 2) : Math.round(exact);
  return whole % 100 === 0 && Number(exact.toFixed(1)) !== whole ? exact.toFixed(1) : String(whole);
}

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function lane(counts, { label, tone }) {
  const [value, low, high] = wilson(counts);
  const made = element("div", `lane ${tone}`, "");
  made.style.cssText = `--v:${value};--l:${low};--h:${high}`;
  made.title = `${label}: ${counts.errors} of ${counts.n} items`;
  made.append(
    element("span", "track", ""),
    element("span", "spoken", `${label} `),
    element("b", "", `${hundredths(value)}%`),
    " ",
    element("small", "", `${hundredths(low)}–${hundredths(high)}`),
  );
  return made;
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function show() {
  const members = ticked();
  const threshold = byId("threshold").valueAsNumber;
  const task = tasks[byId("task").selectedIndex - 1];
  [...byId("errors").querySelector("tbody").rows].forEach((row, condition) => {
    const counts = count(task ? [task] : tasks, members, threshold, condition);
    const lanes = counts.flatMap((each, error) => (each.n ? [lane(each, ERRORS[error])] : []));
    row.cells[1].replaceChildren(...(lanes.length ? lanes : [element("small", "", "no votes")]));
  });
  byId("rule").textContent = `${members.length ? threshold : 0} of ${members.length}`;
  byId("state").textContent = members.length
    ? `The panel flags an item on ${threshold} of ${members.length} votes.`
    : "Tick at least one judge.";

  const panel = `mine=${members.map((judge) => boxes[judge].value).join(",")}:${threshold}`;
  const words = ["unswayed", "score", byId("command").dataset.source, "--panel", panel, "--subject", "mine"];
  byId("command").textContent = [...words, "--task", task?.name ?? "all"].map(quoted).join(" ");
  byId("command").hidden = !members.length;
}

// Other members start again from a majority.
function reseat() {
  const size = ticked().length;
  Object.assign(byId("threshold"), { max: Math.max(size, 1), value: Math.floor(size / 2) + 1 });
  show();
}

function tickAll(checked) {
  for (const box of boxes) box.checked = checked;
  reseat();
}

form.addEventListener("input", (event) => (event.target.name === "member" ? reseat() : show()));
byId("everyone").addEventListener("click", () => tickAll(true));
byId("nobody").addEventListener("click", () => tickAll(false));
form.querySelector("fieldset").disabled = false;
show();
