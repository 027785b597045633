// Counts a panel's false alarms and misses from its members' votes, as `unswayed score --panel` does.
// The panel is kept in the address.
"use strict";

const Z = 1.959963984540054;
const ERRORS = ["False alarms", "Misses"];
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
  if (share > 1e-9 && share < 0.0995) {
    const decimals = Math.max(1, -Math.floor(Math.log10(exact)));
    // toFixed rounds an exact tie up, and Python to the even digit.
    return (exact % 1 === 0.25 && decimals === 1 ? exact - 0.01 : exact).toFixed(decimals);
  }
  const whole = exact % 1 === 0.5 ? 2 * Math.round(exact / 2) : Math.round(exact);
  return whole % 100 === 0 && Number(exact.toFixed(1)) !== whole ? exact.toFixed(1) : String(whole);
}

// Fills in a copy of the lane that drawings.py drew for this error.
function lane(counts, error) {
  const [value, low, high] = wilson(counts);
  const made = byId("lanes").content.children[error].cloneNode(true);
  const [title, , bar, whisker, mark, figure, interval] = made.children;
  const place = (shape, name, share) => shape.setAttribute(name, `${100 * share}%`);
  place(bar, "width", value);
  place(whisker, "x1", low);
  place(whisker, "x2", high);
  place(mark, "x", value);
  figure.textContent = `${hundredths(value)}%`;
  interval.textContent = `${hundredths(low)}–${hundredths(high)}`;
  title.textContent = `${ERRORS[error]}: ${figure.textContent} (${interval.textContent}), ${counts.errors} of ${counts.n} items`;
  return made;
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// As `--panel` takes a name that it would otherwise misread.
const member = (name) => (/[,:"]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name);

// The threshold that the reader set, which outlasts any change of judges. With none, a majority flags.
let chosen = null;
// The judges and the task that an address names, and this board lacks.
let strangers = [];

function show() {
  const members = ticked();
  const size = Math.max(members.length, 1);
  const threshold = Math.min(chosen ?? Math.floor(size / 2) + 1, size);
  Object.assign(byId("threshold"), { max: size, value: threshold });
  const task = tasks[byId("task").selectedIndex - 1];
  byId("errors").querySelectorAll("th + td").forEach((cell, condition) => {
    const counts = count(task ? [task] : tasks, members, threshold, condition);
    const lanes = counts.flatMap((each, error) => (each.n ? [lane(each, error)] : []));
    const none = Object.assign(document.createElement("small"), { textContent: "no votes" });
    cell.replaceChildren(...(lanes.length ? lanes : [none]));
    if (condition === Number(byId("brief").dataset.condition)) {
      const name = cell.previousElementSibling.firstChild.textContent.trim();
      const rates = counts.flatMap((each, error) => (each.n ? [`${ERRORS[error]} ${hundredths(each.errors / each.n)}%`] : []));
      Object.assign(byId("brief"), { textContent: `Under “${name}”: ${rates.join(", ").toLowerCase()}`, hidden: !rates.length });
    }
  });
  byId("rule").textContent = `${members.length ? threshold : 0} of ${members.length}`;
  const names = members.map((judge) => boxes[judge].value);
  const who = names.length <= 7 ? `: ${names.join(", ")}` : "";
  byId("state").textContent =
    (names.length ? `The panel flags an item on ${threshold} of ${names.length} votes${who}.` : "Tick at least one judge.") +
    (strangers.length ? ` Left out, since this board does not have them: ${strangers.join(", ")}.` : "");

  const panel = `mine=${names.map(member).join(",")}:${threshold}`;
  const words = ["unswayed", "score", byId("command").dataset.source, "--panel", panel, "--subject", "mine"];
  byId("command").textContent = [...words, "--task", byId("task").value].map(quoted).join(" ");
  byId("command").hidden = !members.length;
}

function change() {
  const view = new URLSearchParams(ticked().map((judge) => ["judge", boxes[judge].value]));
  view.set("votes", chosen ?? "majority");
  if (byId("task").selectedIndex) view.set("task", byId("task").value);
  history.replaceState(null, "", Object.assign(new URL(location), { search: view }));
  strangers = [];
  show();
}

// The address decides, whatever the browser has restored to the form. Without a panel, the board's own is shown.
function restore() {
  const view = new URLSearchParams(location.search);
  const [judges, given] = [view.getAll("judge"), view.has("judge") || view.has("votes")];
  const task = [...byId("task").options].findIndex(({ value }) => value === (view.get("task") ?? "all"));
  for (const box of boxes) box.checked = given ? judges.includes(box.value) : box.defaultChecked;
  byId("task").selectedIndex = Math.max(task, 0);
  const votes = Number(given ? view.get("votes") : byId("threshold").dataset.chosen);
  chosen = Number.isInteger(votes) && votes > 0 ? votes : null;
  strangers = judges.filter((name) => !boxes.some((box) => box.value === name));
  if (task < 0) strangers.push(view.get("task"));
  show();
}

const ACTIONS = {
  everyone: () => boxes.forEach((box) => (box.checked = true)),
  nobody: () => boxes.forEach((box) => (box.checked = false)),
  majority: () => (chosen = null),
};
for (const [id, act] of Object.entries(ACTIONS)) {
  for (const step of [act, change]) byId(id).addEventListener("click", step);
}
byId("threshold").addEventListener("input", (event) => (chosen = event.target.valueAsNumber));
form.addEventListener("input", change);
form.querySelector("fieldset").disabled = false;
for (const event of ["pageshow", "popstate"]) addEventListener(event, restore);
restore();
