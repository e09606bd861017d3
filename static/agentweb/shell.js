// What every signed-in page has: words, messages, menus, dialogs, times and the pending count.
"use strict";
const shell = (() => {
  const language = document.documentElement.lang;
  const { root } = document.body.dataset;
  const TOAST_MS = 8000;
  const toastElement = byId("toast");
  let toastTimer;

  function word(name, values = {}) {
    const text = byId("words").content.querySelector(`[data-word="${name}"]`).textContent;
    return text.replace(/\{(\w+)\}/g, (_, key) => values[key].toLocaleString(language));
  }

  function toast(text) {
    // A modal dialog covers everything outside it.
    (document.querySelector("dialog[open]") ?? document.body).append(toastElement);
    toastElement.textContent = text;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (toastElement.textContent = ""), TOAST_MS);
  }
  on("placed", (part) => part === toastElement && toast(part.textContent));
  toastElement.addEventListener("click", () => toast(""));

  const announce = (text) => (byId("announcer").textContent = text);

  // The answer's JSON. Otherwise it shows the cause, and gives nothing.
  async function post(path, fields) {
    const body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    const headers = JSON.parse(document.body.getAttribute("hx-headers"));
    const response = await fetch(root + path, { method: "POST", body, headers }).catch(() => null);
    if (response?.ok) return response.json();
    const isCause = response?.headers.get("Content-Type")?.startsWith("text/plain");
    toast(isCause ? await response.text() : word(response ? "failed" : "unreachable"));
  }

  document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, elt, requestConfig } }) => {
    const dialog = elt.closest("dialog");
    if (xhr.status < 300) {
      dialog?.close();
      document.body.append(toastElement);
    }
    if (xhr.getResponseHeader("Content-Type")?.startsWith("text/plain")) {
      toast(xhr.responseText);
    } else if (xhr.status >= 400 && /^\s*<!doctype/i.test(xhr.responseText)) {
      toast(word("failed"));
    } else if (elt.closest("[data-patches]") && requestConfig.verb === "post") {
      emit("frame", { parts: xhr.responseText });
      dialog?.querySelector("[aria-invalid]")?.focus();
    }
  });
  document.addEventListener("htmx:sendError", () => toast(word("unreachable")));
  document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "dialog" && target.showModal());

  function closeMenus(except) {
    for (const menu of document.querySelectorAll(".menu[open]")) {
      if (menu === except) continue;
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
      menu.open = false;
    }
  }
  document.addEventListener("click", ({ target }) => {
    closeMenus(target.closest("a, button") ? null : target.closest(".menu"));
    if (target.closest("[data-closes]")) target.closest("dialog").close();
    byId(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  });
  // A double click's second half may land on whatever the first one uncovered.
  document.addEventListener("click", (event) => {
    if (event.detail < 2 || !event.target.closest("[data-patches] button")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
  document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());
  // Drafts stay in the tab, where the next person to sign in must not find them.
  byId("sign-out")?.addEventListener("submit", () => sessionStorage.clear());

  const dates = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
  const ages = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
  function showTimes(within) {
    for (const time of within.querySelectorAll("time")) {
      const moment = new Date(time.dateTime);
      const minutes = (moment - Date.now()) / 60_000;
      const [unit, size] = Math.abs(minutes) < 90 ? ["minute", 1] : Math.abs(minutes) < 2880 ? ["hour", 60] : ["day", 1440];
      const age = Math.abs(minutes) < 1 ? ages.format(0, "second") : ages.format(Math.round(minutes / size), unit);
      const text = time.matches(".relative") ? age : dates.format(moment);
      time.title = dates.format(moment);
      if (time.textContent !== text) time.textContent = text;
    }
  }
  on("prepare", showTimes);
  setInterval(() => parts.steadily(() => showTimes(document)), 30_000);

  function markCurrentPlace() {
    for (const place of byId("sidebar").querySelectorAll("a.place")) {
      const isCurrent = place.pathname === location.pathname.replace(/\/history$/, "");
      place.ariaCurrent = isCurrent ? "page" : null;
    }
  }
  document.addEventListener("htmx:load", markCurrentPlace);

  let title = document.title;
  let count = Number(byId("count").textContent);
  function showTitle(changed = title) {
    title = changed;
    document.title = count ? `(${count}) ${title}` : title;
  }
  showTitle();

  const wantsNotice = () => window.Notification?.permission === "granted" && localStorage.getItem("agentweb.notify") === "on";
  on("frame", (frame) => {
    if (frame.count === undefined) return;
    const hasGrown = frame.count > count;
    count = frame.count;
    for (const badge of document.querySelectorAll(".count")) badge.textContent = count || "";
    showTitle();
    if (!hasGrown) return;
    const text = word("needYou", { count });
    announce(text);
    if (!wantsNotice() || document.hasFocus()) return;
    new Notification("Agentweb", { body: text, tag: "agentweb", renotify: true }).onclick = () => {
      window.focus();
      if (!byId("cards")) location.assign(`${root}approvals`);
    };
  });

  const notify = byId("notify");
  if (notify && window.Notification) {
    notify.hidden = Notification.permission === "denied";
    notify.ariaPressed = wantsNotice();
    notify.addEventListener("click", async () => {
      const isOn = !wantsNotice() && (await Notification.requestPermission()) === "granted";
      localStorage.setItem("agentweb.notify", isOn ? "on" : "");
      notify.ariaPressed = isOn;
    });
  }

  // Safari ends a composition before the Enter that confirmed it, and marks that key 229.
  const isComposing = (event) => event.isComposing || event.keyCode === 229;

  return { root, language, word, toast, announce, post, showTitle, markCurrentPlace, isComposing };
})();
