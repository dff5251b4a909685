import { api, clock, get, h, videoPath } from "./common.js";

const FACTS = { scene: "Scenes", silence: "Silences", highlight: "Highlights", loudness: "Loudness" };

// What has been written and measured about a video. Each part loads when it is opened.
export function panels(id, about, hasPicture, seek, signal) {
  const moment = (time, ...rest) => h("li", {}, h("button", { onclick: () => seek(time) }, h("span.time", {}, clock(time)), h("span", { dir: "auto" }, ...rest)));
  const list = (items, none) => (items.length ? h("ol.contents", {}, items) : h("p.summary", {}, none));

  async function all(operation, values, field) {
    const found = [];
    for (let offset = 0; offset !== undefined; ) {
      const page = await api(operation, { video_id: id, offset, ...values }, signal);
      found.push(...page[field]);
      offset = page.next_offset;
    }
    return found;
  }

  const notes = async () => list((await all("list_notes", {}, "notes")).map((note) => moment(note.start_seconds,
    h("span.kind.note", { title: note.stale_reason ?? "" }, note.status + (note.stale ? ", stale" : "")), ` ${note.text} `,
    note.quote && h("q", {}, note.quote), h("small", {}, (note.tags ?? []).map((tag) => ` #${tag}`)),
    (note.frames ?? []).map((frame) => h("img.cited", { src: `frame/${frame.sha256}`, alt: `Cited frame at ${clock(frame.timestamp_seconds)}` })))), "No notes yet.");

  const corrections = async () => list((await get(videoPath(id, "corrections"), signal)).changes.map(
    (change) => moment(change.start_seconds, h("del", {}, change.original), h("br"), change.corrected)), "No corrections yet.");

  const facts = (kind) => async () => list((await all("get_facts", { kind }, "facts")).map((fact) => moment(fact.start_seconds,
    kind === "loudness" ? [h("meter", { min: -70, max: 0, value: fact.level_db }), ` ${fact.level_db} dB`]
      : [`${(fact.end_seconds - fact.start_seconds).toFixed(1)} s`, fact.reason ?? fact.transition].filter(Boolean).join(" · "))), "None.");

  const filmstrip = async () => h("img.sheet", { src: videoPath(id, "filmstrip"), alt: "The video's distinct pictures, with their times" });
  const written = panel("Notes", notes);
  written.open = Boolean(about.known);
  return h("div.panels", {}, written, panel("Corrections", corrections), hasPicture && panel("Filmstrip", filmstrip),
    Object.entries(FACTS).map(([kind, title]) => (hasPicture || kind !== "scene") && panel(title, facts(kind))));
}

function panel(title, load) {
  const body = h("div");
  const element = h("details", {}, h("summary", {}, title), body);
  element.ontoggle = async () => {
    if (!element.open) return;
    body.replaceChildren(h("p.summary", {}, "Loading…"));
    body.replaceChildren(await load().catch((error) => h("p.notice", {}, error.message)));
  };
  return element;
}
