// Sorts and filters the ranking, and keeps that view in the address.
// Without this script every table is still there, in order of rank.
"use strict";

function enhance(section) {
  const tables = [...section.querySelectorAll("table")];
  const [task, filter, more] = ["#task", "#filter", ".more input"].map((each) => section.querySelector(each));
  const ranked = tables.map((table) => [...table.tBodies[0].rows]);
  const nameOf = (row) => row.querySelector("a").textContent.toLowerCase();
  const sought = (row) => `${nameOf(row)} ${row.dataset.source.toLowerCase()}`;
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
    const at = task?.selectedIndex ?? 0;
    const words = filter.value.toLowerCase().replace(/^\s*https?:\S*?\.co\//, "").split(/[\s_/-]+/).filter(Boolean);
    const headings = [...tables[at].tHead.rows[0].cells];
    const column = headings.findIndex((cell) => cell.dataset.key === sorting?.key);
    tables.forEach((table, each) => (table.parentElement.hidden = each !== at));
    headings.forEach((cell, each) => {
      cell.ariaSort = each === column ? (sorting.descending ? "descending" : "ascending") : null;
    });
    const rows = sorted(ranked[at], column).filter((row) => words.every((word) => sought(row).includes(word)));
    tables[at].tBodies[0].replaceChildren(...rows);
    section.classList.toggle("filtered", words.length > 0);
    section.querySelector("#count").textContent = words.length ? `${rows.length} of ${ranked[at].length} models` : "";
    if (column > 0) reveal(headings[column]);
  }

  // Scroll sideways until a heading is clear of the models' column, which stays in place above the others.
  function reveal(cell) {
    const scroller = cell.closest(".scroll");
    const [own, fixed, frame] = [cell, cell.parentElement.cells[0], scroller].map((each) => each.getBoundingClientRect());
    scroller.scrollLeft += Math.min(own.left - fixed.right, Math.max(own.right - frame.right + 1, 0));
  }

  function change() {
    const view = {
      task: task?.selectedIndex && task.value,
      sort: sorting?.key,
      order: sorting && (sorting.descending ? "down" : "up"),
      model: filter.value.trim(),
      show: more?.checked && "all",
    };
    const search = String(new URLSearchParams(Object.entries(view).filter(([, value]) => value)));
    history.replaceState(null, "", Object.assign(new URL(location), { search, hash: search && "ranking" }));
    show();
  }

  // The address decides, whatever the browser has restored to the controls.
  function restore() {
    const view = new URLSearchParams(location.search);
    if (task) task.selectedIndex = Math.max([...task.options].findIndex(({ value }) => value === view.get("task")), 0);
    if (more) more.checked = view.get("show") === "all";
    filter.value = view.get("model") ?? "";
    sorting = view.has("sort") ? { key: view.get("sort"), descending: view.get("order") !== "up" } : null;
    show();
  }

  // A heading sorts one way, then the other, and then gives the order of rank back.
  for (const cell of section.querySelectorAll("thead th")) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.append(...cell.childNodes);
    cell.append(button);
    button.addEventListener("click", () => {
      const [key, first] = [cell.dataset.key, cell.cellIndex > 0];
      if (sorting?.key !== key) sorting = { key, descending: first };
      else sorting = sorting.descending === first ? { key, descending: !first } : null;
      change();
    });
    button.addEventListener("focus", () => cell.cellIndex && button.matches(":focus-visible") && reveal(cell));
  }
  for (const details of section.querySelectorAll("details")) details.replaceWith(details.lastElementChild);
  section.addEventListener("input", change);
  section.querySelector(".controls").hidden = false;
  for (const event of ["pageshow", "popstate"]) addEventListener(event, restore);
  restore();
}

document.querySelectorAll("#ranking").forEach(enhance);
