// Shows the differences that comparison.py worked out for two models, and keeps the pair in the address.
"use strict";

const byId = (id) => document.getElementById(id);
const tables = JSON.parse(byId("leads").textContent);
const form = byId("pair");
const selects = [...form.elements];
const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

// The rows that both models have, each with the side that leads: 0 for the reader's first model.
function rowsOf(table, pages) {
  const places = pages.map((page) => table.models.indexOf(page));
  const leads = table.leads[places.toSorted((a, b) => a - b).join(" ")] ?? [];
  return leads.flatMap((lead, at) => {
    if (!lead) return [];
    const [side, gap, shown] = lead;
    const figures = places.map((place) => table.figures[place][at]);
    return [{ label: table.rows[at], figures, side: side ^ (places[0] > places[1]), gap, shown }];
  });
}

function drawn(table, rows, pages, names) {
  const section = byId("table").content.cloneNode(true);
  section.querySelector(".caption").textContent = `${table.scope}.`;
  const headings = section.querySelectorAll("thead th");
  names.forEach((name, side) => headings[side].append(Object.assign(make("a", name), { href: pages[side] })));
  for (const { label, figures, side, gap, shown } of rows) {
    const row = section.querySelector("tbody").insertRow();
    row.append(Object.assign(make("th", label), { scope: "row" }), ...figures.map((each) => make("td", each)));
    row.insertCell().append(make(shown ? "b" : "span", shown ? names[side] : "too close to tell"), make("small", gap));
  }
  return section;
}

// Each side's claim rests on its largest lead that is shown.
function verdict(rows, names) {
  const size = ({ gap }) => parseFloat(gap.replace(/[+−]/, ""));
  const wins = names.map((_, side) => rows.filter((row) => row.shown && row.side === side).sort((a, b) => size(b) - size(a)));
  const ahead = names.filter((_, side) => wins[side].length);
  const evidence = wins.flatMap((own, side) =>
    own.slice(0, 1).map(({ label, figures }) => {
      const most = `${label[0].toLowerCase()}${label.slice(1)}, with ${figures[side]} against ${figures[1 - side]}`;
      return `${names[side]} does better on ${own.length} of ${rows.length} figures, most of all on ${most}.`;
    }),
  );
  const claims = ["These items cannot tell the two apart.", `${ahead[0]} is the better judge here.`, "Each is better at something."];
  return [claims[ahead.length], evidence.join(" ")];
}

function show() {
  const chosen = selects.map((select) => select.selectedOptions[0]);
  const [pages, names] = [chosen.map((each) => each.dataset.page), chosen.map((each) => each.textContent)];
  const shared = tables.map((table) => [table, rowsOf(table, pages)]).filter(([, rows]) => rows.length);
  byId("differences").replaceChildren(...shared.map(([table, rows]) => drawn(table, rows, pages, names)));
  const none = pages[0] === pages[1] ? "Choose two different models." : "These two have run no study in common.";
  [byId("verdict").textContent, byId("evidence").textContent] = shared.length ? verdict(shared[0][1], names) : [none, ""];
  const unproven = names.filter((_, side) => shared[0]?.[0].unproven.includes(pages[side]));
  byId("doubt").textContent = unproven.length ? `No audit has borne out the trials of ${unproven.join(" and ")}.` : "";
}

// The address decides. A model that it does not name is the first that the other side leaves free.
function restore() {
  const view = new URLSearchParams(location.search);
  for (const select of selects) select.value = view.get(select.name) ?? "";
  const gone = selects.filter((select) => view.has(select.name) && select.selectedIndex < 0).map(({ name }) => view.get(name));
  selects.forEach((select, side) => {
    if (select.selectedIndex < 0) select.selectedIndex = selects[1 - side].selectedIndex === 0 ? 1 : 0;
  });
  show();
  if (gone.length) byId("doubt").prepend(`This board has no ${gone.join(" and no ")}, so another model is shown. `);
}

form.addEventListener("input", () => {
  history.replaceState(null, "", Object.assign(new URL(location), { search: new URLSearchParams(new FormData(form)) }));
  show();
});
for (const event of ["pageshow", "popstate"]) addEventListener(event, restore);
form.hidden = false;
restore();
