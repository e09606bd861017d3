// Edits the grid in place. Each cell is a link to its own form, which is where any failure leads.
const dialog = document.getElementById("cell-dialog");
let cell;

async function open(link) {
  const response = await fetch(link.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  dialog.replaceChildren(page.getElementById("cell-form") ?? fail());
  cell = link.parentElement;
  dialog.showModal();
}

async function save(form) {
  const headers = { Accept: "application/json" };
  const response = await fetch(form.action, { method: "POST", body: new FormData(form), headers });
  const template = document.createElement("template");
  template.innerHTML = (await response.json()).cell;
  cell.replaceChildren(template.content.querySelector("a"));
  dialog.close();
  cell.firstElementChild.focus();
}

function fail() {
  throw new Error("The answer holds no form.");
}

document.addEventListener("click", (event) => {
  const link = event.target.closest(".aw-cell");
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    open(link).catch(() => location.assign(link.href));
  } else if (event.target.closest("[data-close]")) {
    event.preventDefault();
    dialog.close();
  }
});

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  save(event.target).catch(() => event.target.submit());
});
