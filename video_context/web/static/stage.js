import { clock, h, indexAt, videoPath } from "./common.js";

// The video where the browser can play it, and its keyframes with a slider where it cannot.
export function stage(id, script, duration, onTime) {
  let now = 0, media = null;
  const still = h("img", { alt: "The picture at this moment", onerror: () => (still.hidden = true) });
  const slider = h("input", { type: "range", min: 0, max: duration, step: "any", ariaLabel: "Time", oninput: () => seek(+slider.value) });
  const readout = h("output");
  const element = h("div.stage");

  function showStills(why) {
    media = null;
    element.replaceChildren(h("div.picture", {}, still), h("div.scrub", {}, slider, readout), h("small", {}, why));
    seek(now);
  }

  function seek(time) {
    now = Math.min(Math.max(time, 0), duration);
    if (media) {
      media.currentTime = now;
    } else {
      const source = videoPath(id, `picture?large&t=${script.keyframes[Math.max(0, indexAt(script.keyframes, now))] ?? now}`);
      if (!still.src.endsWith(source)) Object.assign(still, { src: source, hidden: false });
      slider.value = now;
      readout.textContent = `${clock(now)} / ${clock(duration)}`;
    }
    onTime(now, true);
  }

  function follow() {
    if (!media) return;
    onTime((now = media.currentTime), false);
    if (!media.paused) requestAnimationFrame(follow);
  }

  if (script.playable) {
    const unplayable = () => showStills("This browser cannot play the file, so these are its keyframes.");
    media = h(script.has_picture ? "video" : "audio", {
      src: videoPath(id, "media"), controls: true, preload: "metadata", onerror: unplayable, onplay: follow, onseeked: follow,
      onloadedmetadata: () => script.has_picture && !media.videoWidth && unplayable(),
    });
    element.append(media);
  }
  return {
    element, seek,
    start: (time) => ((now = time), media ? seek(time) : showStills("The source is not at hand, so these are its keyframes.")),
    time: () => now,
    toggle: () => (media?.paused ? media.play() : media?.pause()),
    stop: () => media?.pause(),
  };
}
