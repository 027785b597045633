// Sorts and filters the ranking. Without this script every table is still there, in order of rank.
"use strict";

function enhance(section) {
  const tables = [...section.querySelectorAll("table")];
  const task = section.querySelector("#task");
  const filter = section.querySelector("#filter");
  const ranked = tables.map((table) => [...table.tBodies[0].rows]);
  const nameOf = (row) => row.querySelector("a").textContent.toLowerCase();
  const headingOf = (cell) => cell.textContent.replace(/^(Worst accuracy).*/, "$1");
  let sorting = null;

  // A row without the figure comes last in either direction.
  function sorted(rows, column) {
    if (column < 0) return rows;
    const sign = sorting.descending ? -1 : 1;
    if (column === 0) return rows.toSorted((a, b) => sign * nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }));
    const key = (row) => sign * (row.cells[column].dataset.value ?? sign * 1e9);
    return rows.toSorted((a, b) => key(a) - key(b));
  }

  function show() {
    const at = task ? task.selectedIndex : 0;
    const wanted = filter.value.trim().toLowerCase();
    const headings = [...tables[at].tHead.rows[0].cells];
    const column = headings.findIndex((cell) => headingOf(cell) === sorting?.heading);
    tables.forEach((table, each) => (table.parentElement.hidden = each !== at));
    headings.forEach((cell, each) => {
      cell.ariaSort = each === column ? (sorting.descending ? "descending" : "ascending") : null;
    });
    const rows = sorted(ranked[at], column).filter((row) => nameOf(row).includes(wanted));
    tables[at].tBodies[0].replaceChildren(...rows);
    section.classList.toggle("filtered", wanted !== "");
    section.querySelector("#count").textContent = wanted ? `${rows.length} of ${ranked[at].length} models` : "";
  }

  // A heading sorts one way, then the other, and then gives the order of rank back.
  for (const cell of section.querySelectorAll("thead th")) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.append(...cell.childNodes);
    cell.append(button);
    button.addEventListener("click", () => {
      const heading = headingOf(cell);
      const first = cell.cellIndex > 0;
      if (sorting?.heading !== heading) sorting = { heading, descending: first };
      else sorting = sorting.descending === first ? { heading, descending: !first } : null;
      show();
    });
  }
  for (const details of section.querySelectorAll("details")) details.replaceWith(details.lastElementChild);
  const controls = section.querySelector(".controls");
  controls.addEventListener("input", show);
  controls.hidden = false;
  show();
}

document.querySelectorAll("#ranking").forEach(enhance);
