// Runs before the page is painted, so that a chosen theme never flashes.
"use strict";
{
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("agentweb.theme") ?? "";
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `agentweb_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

  document.addEventListener("DOMContentLoaded", () => {
    const choice = document.getElementById("theme");
    if (choice) choice.value = root.dataset.theme;
  });
  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-submits]")) target.form.requestSubmit();
    if (target.id === "theme") localStorage.setItem("agentweb.theme", (root.dataset.theme = target.value));
  });
}
