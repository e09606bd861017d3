// The page's socket. It reconnects when it closes, and also when its heartbeat stops.
"use strict";
const live = (() => {
  const SIGNED_OUT = 4401, NOT_FOUND = 4404;
  const LONGEST_PAUSE_MS = 5000;
  let path = document.body.dataset.socket;
  let version = byId("chat")?.dataset.version ?? 0;
  let socket, timer;
  let failures = 0;
  let patience = 15_000;
  let isLeaving = false;

  function after(ms, action) {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  function drop() {
    delete document.body.dataset.live;
    if (!socket) return;
    socket.onmessage = socket.onclose = null;
    socket.close();
  }

  function connect(to = path) {
    drop();
    path = to;
    const address = new URL(`${shell.root}ws/${path}`, location.href.replace(/^http/, "ws"));
    address.searchParams.set("language", shell.language);
    address.searchParams.set("version", version);
    socket = new WebSocket(address);
    socket.onmessage = ({ data }) => receive(JSON.parse(data));
    socket.onclose = ({ code }) => (code === SIGNED_OUT || code === NOT_FOUND ? reload(code) : lose());
    after(patience, lose);
  }

  function reload(cause) {
    // If a page loads but its socket is turned away, reloading again would never end.
    const isRepeat = sessionStorage.getItem("agentweb.reloaded") === `${cause} ${path}`;
    if (isRepeat) return lose();
    sessionStorage.setItem("agentweb.reloaded", `${cause} ${path}`);
    if (!isLeaving) location.reload();
  }

  function lose() {
    drop();
    if (!isLeaving) byId("offline").textContent = shell.word("offline");
    after(Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2), connect);
  }

  function receive(frame) {
    if (frame.reload) return location.reload();
    version = frame.version ?? version;
    if (frame.beat) patience = frame.beat * 2000 + 2000;
    after(patience, lose);
    emit("frame", frame);
    if (!frame.beat || "live" in document.body.dataset) return;
    // The first heartbeat follows whatever the page had missed.
    failures = 0;
    document.body.dataset.live = byId("offline").textContent = "";
    sessionStorage.removeItem("agentweb.reloaded");
    emit("connected");
  }

  function send(command) {
    const isOpen = "live" in document.body.dataset;
    if (isOpen) socket.send(JSON.stringify(command));
    return isOpen;
  }

  on("frame", (frame) => {
    if (!frame.parts && !frame.order && !frame.stream && !frame.conversation) return;
    const isHeld = parts.steadily(() => {
      if (frame.parts) parts.patch(frame.parts);
      emit("changing", frame);
    });
    emit("changed", { isHeld });
  });
  addEventListener("online", () => failures && connect());
  // Signing out and deleting both close the socket, while the next page is already on its way.
  document.addEventListener("submit", ({ target }) => {
    isLeaving = target.matches("#sign-out, #delete form");
    setTimeout(() => (isLeaving = false), LONGEST_PAUSE_MS);
  }, true);
  document.addEventListener("DOMContentLoaded", () => connect());

  return { connect, send };
})();
