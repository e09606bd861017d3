// The conversation on screen: streamed text, scrolling, the calls' time axis and copy buttons.
"use strict";
const thread = (() => {
  const chat = byId("chat"), log = byId("thread"), scroller = byId("scroller");
  const NEAR_END = 40;
  let isFollowing = true, lastTop = 0, isHeld = false;

  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  function toEnd() {
    scroller.scrollTop = scroller.scrollHeight;
    // Its scroll event comes a frame later, by when the reader may have scrolled up.
    lastTop = scroller.scrollTop;
  }

  function follow() {
    isFollowing = true;
    isHeld = false;
    toEnd();
  }
  scroller.addEventListener("scroll", () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END;
    if (isAtEnd || scroller.scrollTop < lastTop) isFollowing = isAtEnd;
    lastTop = scroller.scrollTop;
    byId("to-end").hidden = isFollowing;
  });
  // Opening a fold is reading, and must not scroll it away.
  log.addEventListener("click", ({ target }) => target.closest("summary") && (isHeld = true));
  const sizes = new ResizeObserver(() => isFollowing && !isHeld && toEnd());
  for (const box of [scroller, scroller.firstElementChild]) sizes.observe(box);
  on("changed", (change) => (isHeld = change.isHeld));
  byId("to-end").addEventListener("click", follow);

  let fromEnd = 0;
  log.addEventListener("htmx:beforeSwap", ({ target }) => {
    if (target.id === "earlier") fromEnd = scroller.scrollHeight - scroller.scrollTop;
  });
  log.addEventListener("htmx:afterSwap", () => {
    if (fromEnd) scroller.scrollTop = scroller.scrollHeight - fromEnd;
    fromEnd = 0;
    log.querySelectorAll(".calls").forEach(drawAxis);
  });

  function stream({ id, first, finished, tail, plain }) {
    const prose = byId(`t-${id}`);
    if (!prose) return;
    if (first) prose.replaceChildren(element("div", { className: "tail" }));
    const end = prose.lastElementChild;
    if (plain) {
      if (!end.lastElementChild?.matches(".plain")) end.append(element("p", { className: "plain" }));
      end.lastElementChild.append(plain);
    } else {
      end.before(parts.parse(finished));
      parts.morphChildren(end, parts.parse(tail));
    }
  }

  // The title, the menu and the list of conversations come from a fresh load.
  let refreshes = 0;
  async function refreshSurroundings() {
    const number = ++refreshes;
    const response = await fetch(location.href).catch(() => null);
    if (!response?.ok || response.redirected) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (number !== refreshes) return;
    const ids = byId("search").value ? ["chat-head"] : ["chat-head", "conversations"];
    parts.patch(ids.map((id) => page.getElementById(id).outerHTML).join(""));
    shell.showTitle(page.title);
    shell.markCurrentPlace();
  }

  on("changing", (frame) => {
    if (frame.stream) stream(frame.stream);
    if (!frame.conversation) return;
    const { status, retry, title, archived, assistant } = frame.conversation;
    if (status !== chat.dataset.status) shell.announce(shell.word(status));
    chat.dataset.status = status;
    log.ariaBusy = status === "working";
    byId("retry").hidden = !retry;
    const head = byId("chat-head").dataset;
    if (title !== head.title || assistant !== head.assistant || archived !== ("archived" in head)) refreshSurroundings();
  });

  const duration = (ms) => {
    const [value, unit] = ms < 1000 ? [ms, "millisecond"] : [ms / 1000, "second"];
    return value.toLocaleString(shell.language, { style: "unit", unit, maximumFractionDigits: 1 });
  };

  // A step's reads share one axis, from the first start to the last end.
  function drawAxis(calls) {
    const reads = [...calls.children].filter((call) => call.dataset.span && !call.dataset.span.startsWith("0 "));
    const spans = reads.map((read) => read.dataset.span.split(" ").map(Number));
    const isRunning = spans.some(([, end]) => !end);
    const first = Math.min(...spans.map(([start]) => start));
    const last = Math.max(...spans.map(([start, end]) => end || Math.max(Date.now(), start)));
    const share = (ms) => `${(100 * ms) / Math.max(last - first, 1)}%`;
    spans.forEach(([start, end], index) => {
      Object.assign(reads[index].querySelector(".axis i").style, { marginLeft: share(start - first), width: share((end || last) - start) });
      reads[index].querySelector(".took").textContent = end ? duration(end - start) : "";
    });
    const saved = spans.reduce((sum, [start, end]) => sum + end - start, 0) - (last - first);
    const values = { count: reads.length, took: duration(last - first), saved: duration(saved) };
    if (reads.length > 1 && !isRunning && saved > 0) calls.dataset.saved = shell.word("saved", values);
    else delete calls.dataset.saved;
  }
  on("placed", (part) => {
    if (part.matches(".read")) drawAxis(part.parentElement);
    if (part.matches(".answer")) drawAxis(part.lastElementChild);
  });
  log.querySelectorAll(".calls").forEach(drawAxis);

  on("prepare", (within) => {
    for (const figure of within.querySelectorAll("figure:not(:has(.copy))")) {
      figure.append(element("button", { className: "copy quiet", textContent: shell.word("copy") }));
    }
  });
  log.addEventListener("click", async ({ target }) => {
    if (!target.matches(".copy")) return;
    const content = target.parentElement.querySelector("pre, table");
    // The clipboard is closed to pages that are not on HTTPS. There, the text is selected instead.
    if (!navigator.clipboard) return getSelection().selectAllChildren(content);
    await navigator.clipboard.writeText(content.innerText);
    target.textContent = shell.word("copied");
    shell.announce(target.textContent);
    setTimeout(() => (target.textContent = shell.word("copy")), 2000);
  });

  return { element, follow, refreshSurroundings };
})();
