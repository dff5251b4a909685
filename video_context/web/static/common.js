// Text from a video only ever enters the page as a text node.
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  Object.assign(element, properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "" && value != null));
}

export async function get(path, signal) {
  const response = await fetch(path, { signal });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response.json();
}

export const api = (operation, values, signal) => get(`api/${operation}?${query(values)}`, signal);
export const videoPath = (id, rest) => `video/${encodeURIComponent(id)}/${rest}`;
export const playerLink = (video, t) => `#${query({ video, t })}`;

export function clock(seconds) {
  const whole = Math.floor(seconds ?? 0);
  const two = (number) => String(number).padStart(2, "0");
  const hours = Math.floor(whole / 3600), minutes = Math.floor(whole / 60) % 60;
  return hours ? `${hours}:${two(minutes)}:${two(whole % 60)}` : `${minutes}:${two(whole % 60)}`;
}

export function thumbnail(id, t, label) {
  const image = h("img", { src: videoPath(id, `picture?${query({ t })}`), alt: "", loading: "lazy", onerror: () => image.remove() });
  return h("span.thumb", {}, image, label && h("span.stamp", {}, label));
}

export function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.textContent = ""), 4000);
}

export function whenVisible(action, options = { rootMargin: "600px" }) {
  const observer = new IntersectionObserver((entries) => {
    for (const entry of entries.filter((each) => each.isIntersecting)) {
      observer.unobserve(entry.target);
      action(entry.target);
    }
  }, options);
  return observer;
}

// Appends pages to a list as its end comes into view. `load` gives a page's elements and the next offset.
export async function paged(list, load, offset = 0) {
  const [elements, next] = await load(offset);
  list.append(...elements);
  if (next) whenVisible(() => paged(list, load, next).catch(() => {})).observe(elements.at(-1));
}

// The index of the last time that is not after `time`, or -1.
export function indexAt(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time + 0.002) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
