// Searches, filters and pages the table of people. The page is whole without it.
"use strict";
{
  const PAGE = 25;
  const root = document.getElementById("people");
  const form = root.querySelector("form");
  const search = form.querySelector("input");
  const filters = [...form.querySelectorAll("select")];
  const more = root.querySelector(".more");
  const body = root.querySelector("tbody");
  const total = Number(root.dataset.total);
  const people = [...body.rows].map((row) => ({
    row,
    id: row.cells[0].textContent.trim(),
    choices: row.dataset.choices.split(" "),
  }));
  let limit = PAGE;

  const whole = (number) => number.toLocaleString("en");

  // A whole id finds that person alone, and a part of one finds all who have it. Case can tell two ids apart.
  function matches() {
    const wanted = search.value.trim();
    const lowered = wanted.toLowerCase();
    const partly = people.filter((person) => person.id.toLowerCase().includes(lowered));
    const inAnyCase = partly.filter((person) => wanted && person.id.toLowerCase() === lowered);
    const exact = inAnyCase.filter((person) => person.id === wanted);
    const byId = [exact, inAnyCase].find((found) => found.length) ?? partly;
    const passes = (person) => filters.every((filter, at) => !filter.value || filter.value === person.choices[at]);
    return { found: byId.filter(passes), wanted, isExact: exact.length > 0 };
  }

  function status(shown, { found, wanted, isExact }) {
    const isNarrowed = wanted || filters.some((filter) => filter.value);
    const unlisted = total - people.length;
    const said = [];
    if (wanted && !isExact) {
      said.push(`Nobody ${unlisted ? "listed here" : "who flips"} has exactly that id.`);
    }
    if (found.length) {
      said.push(`Showing ${whole(shown)} of ${whole(found.length)}${isNarrowed ? " that match" : ""}.`);
    } else if (isExact || !wanted) {
      said.push("Nobody listed here matches these filters.");
    }
    if (unlisted && isNarrowed && !isExact) {
      said.push(`flips.parquet has ${whole(unlisted)} more, who are not searched here.`);
    }
    return said.join(" ");
  }

  // Made when a person is first shown, since thousands would slow the page's opening.
  function valuesOf(person) {
    const list = root.querySelector("template").content.cloneNode(true);
    const places = list.querySelectorAll("dd");
    person.row.dataset.values.split("\t").forEach((value, at) => (places[at].textContent = value));
    const row = document.createElement("tr");
    const cell = row.insertCell();
    row.className = "own-values";
    cell.colSpan = person.row.cells.length;
    cell.append(list);
    return row;
  }

  function rowsOf(person, isAlone) {
    if (!("values" in person.row.dataset)) return [person.row];
    if (!person.values) {
      person.values = valuesOf(person);
      person.button = document.createElement("button");
      person.button.append(...person.row.cells[0].childNodes);
      person.button.title = "Show or hide this person's values";
      person.button.addEventListener("click", () => unfold(person, person.values.hidden));
      person.row.cells[0].append(person.button);
      unfold(person, false);
    }
    if (isAlone || person.wasAlone) unfold(person, isAlone);
    person.wasAlone = isAlone;
    return [person.row, person.values];
  }

  function unfold(person, isOpen) {
    person.values.hidden = !isOpen;
    person.button.setAttribute("aria-expanded", isOpen);
  }

  function show() {
    const matched = matches();
    const shown = matched.found.slice(0, limit);
    body.replaceChildren(...shown.flatMap((person) => rowsOf(person, matched.found.length === 1)));
    root.querySelector("[role=status]").textContent = status(shown.length, matched);
    more.hidden = shown.length === matched.found.length;
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    limit = PAGE;
    show();
  });
  more.addEventListener("click", () => {
    limit += 4 * PAGE;
    show();
  });
  root.classList.add("live");
  form.hidden = false;
  show();
}
