// The dashboard: its order, its keys and deciding several at once.
"use strict";
{
  const list = byId("cards"), several = byId("several");
  const LINGER_MS = 2500;
  const cards = () => [...list.children];
  const boxes = () => [...list.querySelectorAll("[name=selected]")];
  let order = cards().map((card) => card.id);
  let known = new Set(order);

  function isInUse(card) {
    const hasText = [...card.querySelectorAll("[name=reason], [name=note]")].some((field) => field.value);
    return hasText || (card !== document.activeElement && card.contains(document.activeElement));
  }

  // Cards leave and change places only while the pointer is elsewhere and nobody is typing in them.
  function tidy() {
    if (list.matches(":hover")) return;
    for (const card of list.querySelectorAll("[data-leaving]")) {
      if (Date.now() - card.dataset.leaving < LINGER_MS || isInUse(card)) continue;
      // Focus never passes to a neighbour by itself: the next `a` would approve a card unread.
      known.delete(card.id);
      card.remove();
    }
    const staying = cards().filter((card) => !card.dataset.leaving);
    const wanted = order.map(byId).filter(Boolean);
    if (!staying.every((card, index) => card === wanted[index])) {
      // Moving an element takes its focus, so the others move around the one that has it.
      const fixed = wanted.findIndex((card) => card.contains(document.activeElement));
      list.prepend(...wanted.slice(0, Math.max(fixed, 0)));
      list.append(...wanted.slice(fixed + 1));
    }
    showSelection();
  }
  setInterval(tidy, 500);

  on("changing", (frame) => {
    order = frame.order ?? order;
    for (const id of frame.gone ?? []) byId(id)?.remove();
    for (const card of cards()) {
      if (order.includes(card.id)) delete card.dataset.leaving;
      else if (frame.first || !known.has(card.id)) card.remove();
      else card.dataset.leaving ??= Date.now();
    }
    order.forEach((id, index) => {
      if (known.has(id)) return;
      if (index) byId(order[index - 1]).after(byId(id));
      else list.prepend(byId(id));
    });
    known = new Set(cards().map((card) => card.id));
    showSelection();
  });

  function showSelection() {
    const count = boxes().filter((box) => box.checked).length;
    const text = shell.word("selected", { count });
    several.hidden = !count;
    if (byId("selected-count").textContent !== text) byId("selected-count").textContent = text;
  }
  function selectAll(checked) {
    for (const box of boxes()) box.checked = checked;
    showSelection();
  }
  list.addEventListener("change", showSelection);
  byId("select-all").addEventListener("click", () => selectAll(true));
  several.addEventListener("htmx:configRequest", ({ detail }) => {
    for (const box of list.querySelectorAll("[name=acknowledged]:checked")) detail.formData.append(box.name, box.value);
  });
  several.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.xhr.status !== 200) return;
    several.reset();
    showSelection();
  });

  function move(card, step) {
    const all = cards();
    const next = card ? all[all.indexOf(card) + step] : all[0];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }
  const KEYS = {
    j: (card) => move(card, 1),
    k: (card) => move(card, -1),
    a: (card) => card?.querySelector(".approve")?.requestSubmit(),
    r: (card) => card?.querySelector("[name=reason]")?.focus(),
    e: (card) => card?.querySelector(".edit")?.click(),
    x: (card) => card?.querySelector("[name=selected]")?.click(),
    "/": () => byId("q").focus(),
  };
  document.addEventListener("keydown", (event) => {
    const card = event.target.closest(".card");
    const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    if (event.key === "Escape" && !shell.isComposing(event)) return isTyping ? card?.focus() : selectAll(false);
    const isHeldDown = event.repeat && !"jk".includes(event.key);
    if (isTyping || isHeldDown || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
    event.preventDefault();
    KEYS[event.key](card);
  });
}
