// Puts the server's HTML into the page without disturbing focus, typing, open folds or the pointer.
// A part replaces the element with its id, or goes into `data-in` at `data-order`.
// What is inside an element with `data-keep` arrives separately, and is left alone.
"use strict";
const byId = (id) => document.getElementById(id);
const emit = (name, detail) => document.dispatchEvent(new CustomEvent(`agentweb:${name}`, { detail }));
const on = (name, listener) => document.addEventListener(`agentweb:${name}`, (event) => listener(event.detail));

const parts = (() => {
  const READERS_OWN = new Set(["open", "style", "data-leaving"]);
  // Parts that came before their container, such as a preview's reads before their card.
  const early = new Map();
  let pointer = null;

  function parse(html) {
    const template = document.createElement("template");
    template.innerHTML = html;
    emit("prepare", template.content);
    return template.content;
  }

  function morph(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && !READERS_OWN.has(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    if (!old.hasAttribute("data-keep")) morphChildren(old, fresh);
  }

  function morphChildren(old, fresh) {
    const wanted = new Set([...fresh.children].map((child) => child.id));
    const named = new Map();
    for (const child of [...old.children].filter((child) => child.id)) {
      if (wanted.has(child.id)) named.set(child.id, child);
      else child.remove();
    }
    let next = old.firstChild;
    const removeUntil = (end) => {
      while (next && next !== end) {
        const unwanted = next;
        next = next.nextSibling;
        unwanted.remove();
      }
    };
    for (const node of [...fresh.childNodes]) {
      if (named.has(node.id)) removeUntil(named.get(node.id));
      if (next?.nodeName === node.nodeName && next.id === node.id) {
        morph(next, node);
        next = next.nextSibling;
      } else {
        old.insertBefore(node, next);
      }
    }
    removeUntil(null);
  }

  function place(part) {
    const container = byId(part.dataset.in);
    if (!container) return early.set(part.id, part);
    const order = Number(part.dataset.order);
    const follows = (other) => other === part || (Number(other.dataset.order) - order || other.id.localeCompare(part.id)) > 0;
    let before = container.lastElementChild;
    while (before?.dataset.order && follows(before)) before = before.previousElementSibling;
    if ((before ? before.nextElementSibling : container.firstElementChild) === part) return;
    if (before) before.after(part);
    else container.prepend(part);
  }

  function put(fresh) {
    const old = byId(fresh.id);
    // An answer to a click can be overtaken by the socket.
    if (Number(old?.dataset.version) > Number(fresh.dataset.version)) return;
    const isMoved = !old || old.dataset.order !== fresh.dataset.order;
    const hadFocus = old?.contains(document.activeElement);
    if (old) morph(old, fresh);
    const part = old ?? fresh;
    if (isMoved && part.dataset.in) place(part);
    if (hadFocus && !part.contains(document.activeElement)) part.focus({ preventScroll: true });
    if (!part.isConnected) return;
    htmx.process(part);
    emit("placed", part);
  }

  function patch(html) {
    for (const fresh of [...parse(html).children]) put(fresh);
    for (const [id, part] of early) {
      if (byId(part.dataset.in) && early.delete(id) && !byId(id)) put(part);
    }
  }

  // Runs `change` so that the control or card under the pointer stays there. True if there was one.
  function steadily(change) {
    const under = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY);
    const region = under?.closest("[data-steady]");
    const card = region && under.closest(".card");
    const control = card && under.closest("button, summary, label, input, select");
    const anchors = [control, region?.id !== "thread" && card].filter(Boolean);
    const tops = anchors.map((anchor) => anchor.getBoundingClientRect().top);
    // If it shrank, the next card's buttons would slide under a second click.
    if (anchors.length) card.style.minHeight = `${card.offsetHeight}px`;
    change();

    const index = anchors.findIndex((anchor) => anchor.isConnected);
    if (index < 0) return false;
    const scroller = region.closest("#scroller, main");
    const drift = () => anchors[index].getBoundingClientRect().top - tops[index];
    const pad = (side, more) => (region.style[side] = `${(parseFloat(region.style[side]) || 0) + more}px`);
    scroller.scrollTop += drift();
    if (drift() <= -1) pad("paddingTop", -drift());
    if (drift() >= 1) pad("paddingBottom", drift() + scroller.clientHeight);
    scroller.scrollTop += drift();
    return true;
  }

  function release(region) {
    for (const held of [region, ...region.querySelectorAll(".card[style]")]) held.removeAttribute("style");
  }

  for (const name of ["pointermove", "pointerdown"]) document.addEventListener(name, (event) => (pointer = event));
  document.documentElement.addEventListener("mouseleave", () => (pointer = null));
  for (const region of document.querySelectorAll("[data-steady]")) {
    region.addEventListener("mouseleave", () => release(region));
  }
  document.addEventListener("htmx:load", ({ target }) => emit("prepare", target));

  return { parse, patch, morphChildren, steadily };
})();
