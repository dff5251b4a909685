import { api, clock, counted, h, paged, playerLink, thumbnail } from "./common.js";

const PAGE = 48;
const KINDS = { speech: "Said", screen: "Shown", note: "Note" };

export async function library({ collection }, signal) {
  document.title = "video-context";
  const grid = h("div.grid"), summary = h("p.summary"), cards = new Map();
  const load = async (offset) => {
    const listing = await api("list_videos", { collection, offset, limit: PAGE }, signal);
    summary.textContent = `${counted(listing.count, "video")} · ${listing.cache_gb.toFixed(2)} of ${listing.budget_gb} GB`;
    if (!listing.count) summary.append(h("span.notice", {}, "Add one in a terminal: video-context ingest FILE, FOLDER or URL"));
    const fresh = [];
    for (const video of listing.videos) {
      if (!cards.has(video.video_id)) fresh.push(cards.set(video.video_id, h("a.card", { href: playerLink(video.video_id) })).get(video.video_id));
      fill(cards.get(video.video_id), video);
      cards.get(video.video_id).offset = offset;
    }
    return [fresh, listing.next_offset];
  };
  await paged(grid, load);
  const refresh = async () => {
    const waiting = new Set([...grid.querySelectorAll(".card:has(progress)")].map((card) => card.offset));
    grid.prepend(...(await load(0))[0]);
    for (const offset of [...waiting].filter(Boolean).slice(-2)) await load(offset);
  };
  const timer = setInterval(() => document.hidden || refresh().catch(() => {}), 1500);
  signal.addEventListener("abort", () => clearInterval(timer));
  return h("section.page", {}, h("h1", {}, collection ?? "Library"), summary, grid);
}

function fill(card, video) {
  const working = video.progress_pct !== undefined;
  if (card.stage !== video.stage && !(working && card.querySelector("progress"))) {
    card.replaceChildren(
      thumbnail(video.video_id, null, video.duration_seconds && clock(video.duration_seconds)),
      h("strong", { dir: "auto" }, video.title),
      h(video.stage === "error" ? "small.failed" : "small"),
      working ? h("progress", { max: 100, ariaLabel: "Ingest" }) : "",
    );
  }
  card.stage = video.stage;
  const size = `${video.retained_mb.toFixed(1)} MB${video.pinned ? " · pinned" : ""}`;
  card.querySelector("small").textContent = working ? `${video.stage} · ${video.progress_pct}%` : video.stage === "error" ? "Failed" : size;
  if (working) card.querySelector("progress").value = video.progress_pct;
}

export async function results({ q, collection, kind, exact }, signal) {
  document.title = `${q} · video-context`;
  const list = h("div.hits"), summary = h("p.summary", { role: "status" });
  await paged(list, async (offset) => {
    const found = await api("search_videos", { query: q, collection, kind, offset, limit: 20, mode: exact && "exact" }, signal);
    const count = exact ? `${counted(found.total, "mention")} in ${counted(found.counts.length, "video")}` : counted(found.hits.length, "moment");
    summary.replaceChildren(count, found.note ? h("span.notice", {}, found.note) : "");
    return [found.hits.map((each) => hit(each, q)), found.next_offset];
  });
  return h("section.page.narrow", {}, summary, list);
}

function hit(found, typed) {
  const about = [found.chapter, found.speaker].filter(Boolean).join(" · ");
  // A line may still be growing when it first appears, so its picture is from a little later.
  const moment = Math.min(found.timestamp_seconds + 1, (found.timestamp_seconds + found.end_seconds) / 2).toFixed(3);
  return h("a.hit", { href: playerLink(found.video_id, found.timestamp_seconds) },
    thumbnail(found.video_id, moment, clock(found.timestamp_seconds)),
    h("span", {},
      h("span.heading", {}, h(`span.kind.${found.kind}`, {}, KINDS[found.kind] ?? found.kind), h("strong", { dir: "auto" }, found.title), h("small", {}, about)),
      h("span.snippet", { dir: "auto" }, marked(found.snippet, typed))));
}

function marked(snippet, typed) {
  const words = (typed.match(/[\p{L}\p{N}]+/gu) ?? []).filter((word) => !/^([a-z]{1,2}|the|and|how|what|was|for|did|you)$/i.test(word));
  if (!words.length) return snippet;
  const pattern = new RegExp(`(${words.map((word) => (/^[a-z]/i.test(word) ? `\\b${word}[a-z]{0,3}` : word)).join("|")})`, "giu");
  return snippet.split(pattern).map((piece, index) => (index % 2 ? h("mark", {}, piece) : piece));
}
