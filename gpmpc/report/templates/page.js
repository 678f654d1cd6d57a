// A click on a heading sorts by the values behind the cells. Empty cells stay last.
const EMPTY = new Set(["", "nan", "None", "<NA>"]);

function compare(a, b) {
  const [x, y] = [a, b].map((text) => Number(text.replace(/^(-?)inf$/, "$1Infinity")));
  if (Number.isNaN(x) || Number.isNaN(y)) return a.localeCompare(b, "en", { numeric: true });
  return (x > y) - (x < y);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex].dataset.value);
      return EMPTY.has(a) - EMPTY.has(b) || sign * compare(a, b);
    });
    body.append(...rows);
  });
}

// On a phone, a figure grows until its labels can be read, and then scrolls.
for (const picture of document.querySelectorAll(".picture")) {
  picture.addEventListener("click", () => picture.classList.toggle("enlarged"));
}

// Paper cannot be unfolded, so every table prints.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details.table:not([open])")];
  for (const table of folded) table.open = true;
});
addEventListener("afterprint", () => {
  for (const table of folded) table.open = false;
});
