// The filters. They only hide and show what is on the page, and never write HTML.
const [system, kind, text, shown] = ["system", "kind", "text", "shown"].map((id) =>
  document.getElementById(id),
);
const isChosen = (cell) => !system.value || (cell.dataset.system ?? system.value) === system.value;

function matches(row) {
  const cells = [...row.cells].filter(isChosen);
  const captions = cells.filter((cell) => "system" in cell.dataset);
  const wanted = text.value.trim().toLowerCase();
  return (
    captions.some((cell) => !kind.value || cell.dataset.kinds.split(",").includes(kind.value)) &&
    cells.some((cell) => cell.dataset.text.toLowerCase().includes(wanted))
  );
}

function filter() {
  let visible = 0;
  for (const table of document.querySelectorAll("table.cases")) {
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      row.hidden = !matches(row);
      for (const cell of row.cells) {
        cell.hidden = table.rows[0].cells[cell.cellIndex].hidden = !isChosen(cell);
      }
    }
    const left = rows.filter((row) => !row.hidden).length;
    table.closest("section").hidden = !left && Boolean(system.value || kind.value || text.value);
    visible += left;
  }
  const all = document.querySelectorAll("table.cases tbody tr").length;
  shown.textContent = `${visible} of ${all} photos shown`;
}

for (const control of [system, kind, text]) control.addEventListener("input", filter);
window.addEventListener("pageshow", filter); // by then a browser has restored the controls
