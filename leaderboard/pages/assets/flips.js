// Filters the flips, and keeps the filters in the address.
"use strict";

const STEP = 50;
const form = document.querySelector("form");
const selects = [...form.querySelectorAll("select")];
const more = document.querySelector(".more");
const flips = [...document.querySelectorAll(".flips > li")];
const texts = flips.map((flip) => flip.textContent.toLowerCase());
// For each flip, the place of its value among each select's options.
const choices = flips.map((flip) => flip.dataset.choices.split(" ").map(Number));
let room = STEP;

function show() {
  const words = form.elements.search.value.toLowerCase().split(/\s+/);
  let matches = 0;
  flips.forEach((flip, at) => {
    const fits =
      selects.every(({ selectedIndex }, each) => [0, choices[at][each]].includes(selectedIndex)) &&
      words.every((word) => texts[at].includes(word));
    flip.hidden = !fits || ++matches > room;
  });
  form.querySelector("[role=status]").textContent = `${matches} of ${flips.length}`;
  more.hidden = matches <= room;
}

function change() {
  const view = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", Object.assign(new URL(location), { search: view }));
  room = STEP;
  show();
}

// The address decides, whatever the browser has restored to the form.
function restore() {
  const view = new URLSearchParams(location.search);
  for (const control of form.elements) control.value = view.get(control.name) ?? "";
  for (const select of selects) select.selectedIndex = Math.max(select.selectedIndex, 0);
  show();
}

form.addEventListener("input", change);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => ((room += STEP), show()));
for (const event of ["pageshow", "popstate"]) addEventListener(event, restore);
form.hidden = false;
restore();
