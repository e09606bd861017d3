// Writing and sending. A message stays in the tab's outbox until the server has stored it.
"use strict";
{
  const chat = byId("chat"), text = byId("text"), { element } = thread;
  const limits = JSON.parse(byId("limits").textContent);
  const key = () => `agentweb.draft.${document.body.dataset.user}.${chat.dataset.id}`;
  const draft = JSON.parse(sessionStorage.getItem(key())) ?? { text: "", files: [], outbox: [] };
  // The server closes a socket that sends more, and the outbox would send it again for ever.
  const LARGEST_FRAME = 1_000_000;
  const uploading = new Set();
  let starting;

  function chip(file) {
    const name = element("span", { className: "file", textContent: file.name });
    const remove = element("button", { type: "button", className: "quiet", textContent: "×", ariaLabel: shell.word("remove", file) });
    remove.addEventListener("click", () => {
      draft.files = draft.files.filter((other) => other !== file);
      uploading.delete(file);
      show();
      text.focus();
    });
    name.append(remove);
    name.ariaBusy = uploading.has(file);
    return name;
  }

  function bubble(message) {
    const question = element("div", { className: "question queued" });
    question.append(element("p", { textContent: message.text }), element("small", { textContent: shell.word("sending") }));
    return question;
  }

  function save() {
    byId("send").disabled = uploading.size > 0 || !(text.value.trim() || draft.files.length);
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
    draft.text = text.value;
    sessionStorage.setItem(key(), JSON.stringify(draft));
  }

  function show() {
    byId("files").replaceChildren(...[...draft.files, ...uploading].map(chip));
    byId("outbox").replaceChildren(...draft.outbox.map(bubble));
    save();
  }

  // A conversation begins with its first message or file, so that a look at the page leaves none.
  async function start() {
    const started = await shell.post("conversations/start", { assistant: byId("assistant")?.value ?? "" });
    starting = null;
    if (!started) return false;
    sessionStorage.removeItem(key());
    chat.dataset.id = started.id;
    save();
    byId("assistant")?.toggleAttribute("disabled", true);
    history.replaceState(null, "", `${shell.root}conversations/${started.id}`);
    live.connect(`conversations/${started.id}`);
    return true;
  }
  const hasStarted = () => Boolean(chat.dataset.id) || (starting ??= start());

  const deliver = ({ text, client_id, files }) => live.send({ type: "send", text, client_id, attachments: files.map((file) => file.id) });

  function takeBack(message) {
    text.value = [message.text, text.value].filter(Boolean).join("\n\n");
    draft.files.unshift(...message.files);
  }

  async function send() {
    if (byId("send").disabled) return;
    if (text.value.length > limits.message_characters && [...text.value].length > limits.message_characters) {
      return shell.toast(shell.word("tooLong", { limit: limits.message_characters }));
    }
    if (new Blob([JSON.stringify(text.value)]).size > LARGEST_FRAME) return shell.toast(shell.word("tooBig"));
    const client_id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const message = { text: text.value, files: draft.files.splice(0), client_id };
    draft.outbox.push(message);
    text.value = "";
    show();
    thread.follow();
    if (await hasStarted()) deliver(message);
    else draft.outbox.splice(0).reverse().forEach(takeBack);
    show();
  }

  // The server takes a repeated `client_id` for the same message, so sending again is safe.
  on("connected", async () => draft.outbox.length && (await hasStarted()) && draft.outbox.forEach(deliver));
  on("frame", ({ accepted, declined, error }) => {
    if (error) shell.toast(error);
    const index = draft.outbox.findIndex((message) => message.client_id === (accepted ?? declined));
    if (index < 0) return;
    const [message] = draft.outbox.splice(index, 1);
    if (declined) takeBack(message);
    show();
    const hasRisen = byId("chat-head").dataset.title && !byId("conversations").querySelector("a")?.ariaCurrent;
    if (accepted && hasRisen) thread.refreshSurroundings();
  });

  async function attach(file) {
    if (file.size > limits.attachment_bytes) {
      return shell.toast(shell.word("tooLarge", { name: file.name, limit: limits.attachment_bytes }));
    }
    if (draft.files.length + uploading.size >= limits.attachments_per_message) {
      return shell.toast(shell.word("tooMany", { limit: limits.attachments_per_message }));
    }
    uploading.add(file);
    show();
    const stored = (await hasStarted()) && (await shell.post(`conversations/${chat.dataset.id}/attachments`, { file }));
    if (uploading.delete(file) && stored) draft.files.push(stored);
    show();
  }

  function attachFrom(event, { files }) {
    if (!files.length) return;
    event.preventDefault();
    [...files].forEach(attach);
  }
  byId("attach").addEventListener("click", () => byId("picker").click());
  byId("picker").addEventListener("change", (event) => {
    attachFrom(event, event.target);
    event.target.value = "";
    text.focus();
  });
  // Spreadsheets copy a picture of the cells along with their text.
  text.addEventListener("paste", (event) => {
    const isRichText = ["text/html", "text/plain"].every((type) => event.clipboardData.getData(type));
    if (!isRichText) attachFrom(event, event.clipboardData);
  });
  chat.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  chat.addEventListener("drop", (event) => attachFrom(event, event.dataTransfer));

  text.addEventListener("input", save);
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || shell.isComposing(event)) return;
    event.preventDefault();
    send();
  });
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    send();
    text.focus();
  });
  for (const type of ["stop", "retry"]) {
    byId(type).addEventListener("click", () => {
      if (!live.send({ type })) shell.toast(shell.word("unreachable"));
      text.focus();
    });
  }
  for (const prompt of document.querySelectorAll("[data-prompt]")) {
    prompt.addEventListener("click", () => {
      text.value = prompt.textContent;
      save();
      byId("composer").requestSubmit();
    });
  }

  text.value ||= draft.text;
  show();
}
