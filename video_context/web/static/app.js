import { api, h, query } from "./common.js";
import { library, results } from "./lists.js";
import { player } from "./player.js";

const main = document.querySelector("main");
const form = document.getElementById("search");
const fields = form.elements;
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!place.video) {
    for (const name of ["q", "collection", "kind"]) fields[name].value = place[name] ?? "";
    fields.exact.checked = "exact" in place;
  }
  const view = place.video ? player : place.q?.trim() ? results : library;
  const page = await view(place, signal).catch((error) => h("p.notice", { role: "alert" }, error.message));
  if (signal.aborted) return;
  main.replaceChildren(page);
  scrollTo(0, 0);
  page.dispatchEvent(new Event("shown"));
}

function search() {
  const wanted = query({ q: fields.q.value, collection: fields.collection.value, kind: fields.kind.value, exact: fields.exact.checked ? 1 : "" });
  // Typing rewrites one entry of the history, so that Back leaves the search.
  history[new URLSearchParams(location.hash.slice(1)).has("q") ? "replaceState" : "pushState"](null, "", `#${wanted}`);
  show();
}

form.oninput = search;
form.onsubmit = (event) => {
  event.preventDefault();
  if (main.querySelector(".hit")) main.querySelector(".hit").focus();
  else search();
};
addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input[type=search], select");
  if (event.key === "/" && !typing) {
    event.preventDefault();
    fields.q.select();
    fields.q.focus();
  }
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [fields.q, ...main.querySelectorAll(".hit")];
  if (step && stops.includes(event.target)) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  }
});

const { collections = {} } = await api("list_videos", { limit: 1 }).catch(() => ({}));
fields.collection.append(...Object.keys(collections).map((name) => new Option(name, name)));
fields.collection.hidden = fields.collection.length === 1;
show();
