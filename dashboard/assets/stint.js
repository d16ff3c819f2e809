// Every page works without this file. It adds the refresh, the theme switch and the shortcuts.
"use strict";
(() => {
  const root = document.documentElement;
  const $ = (selector) => document.querySelector(selector);

  // A browser may forbid storage, and then the choice lasts for one page.
  function stored(action) {
    try { return action(localStorage); } catch { return null; }
  }
  root.dataset.theme = stored((s) => s.getItem("stint-theme")) ?? "";

  function switchTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    stored((s) => s.setItem("stint-theme", root.dataset.theme));
  }

  const sameKind = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

  // patch makes a node like a fresh one in place, so that focus, scrolling and open details stay.
  function patch(node, fresh) {
    if (node.isEqualNode(fresh)) return;
    if (node.nodeType !== Node.ELEMENT_NODE) {
      node.nodeValue = fresh.nodeValue;
      return;
    }
    for (const { name } of [...node.attributes]) {
      if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    let next = node.firstChild;
    for (const child of [...fresh.childNodes]) {
      let match = next;
      while (child.id && match && !sameKind(match, child)) match = match.nextSibling;
      if (!match || !sameKind(match, child)) {
        node.insertBefore(child, next);
        continue;
      }
      while (next !== match) next = removeAndStep(next);
      next = match.nextSibling;
      patch(match, child);
    }
    while (next) next = removeAndStep(next);
  }

  function removeAndStep(node) {
    const next = node.nextSibling;
    node.remove();
    return next;
  }

  let shownAt = new Date();

  function showStale(why) {
    const banner = $("#stale");
    banner.hidden = !why;
    const text = why ? `${why}. This page is from ${shownAt.toISOString().slice(11, 19)} UTC, and will catch up by itself.` : "";
    if (banner.textContent !== text) banner.textContent = text;
  }

  async function refresh() {
    let response, page;
    try {
      response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
      page = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {
      return showStale("The dashboard's server is not answering");
    }
    if (!page.querySelector("#stale")) return showStale("Something other than the dashboard answered, so you may have to sign in again");
    if (response.status >= 500 && !$("#problem")) return showStale(page.querySelector("h1").textContent);
    if (held()) return;
    shownAt = new Date();
    showStale("");
    document.title = page.title;
    for (const part of ["main", ".bar nav"]) patch($(part), page.querySelector(part));
  }

  // Once a form is sent, its token must stay as it is for a second click. Nor may a button move under a finger.
  let sent = false, pressed = false;

  function held() {
    return sent || pressed || $("#live").ariaPressed !== "true" || !getSelection().isCollapsed ||
      Boolean($("main :popover-open, main :is(input, select, textarea):focus"));
  }

  function showHold() {
    $("#live").textContent = held() && !sent && !pressed ? "Paused" : "Live";
    $("#live").classList.toggle("good", $("#live").textContent === "Live");
  }

  async function keepFresh() {
    const live = $("#live");
    while (!(live.hidden = !$("main[data-live]"))) {
      await new Promise((resolve) => setTimeout(resolve, $("main").dataset.live));
      if (!document.hidden && !held()) await refresh();
    }
  }

  function stepRows(by) {
    const links = [...document.querySelectorAll("tbody tr")].map((row) => row.querySelector("a")).filter(Boolean);
    const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
    links[Math.max(at + by, 0)]?.focus();
  }

  let lastKey = "";
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
    const tab = lastKey === "g" && [...document.querySelectorAll("[data-key]")].find((a) => a.dataset.key === event.key);
    lastKey = event.key;
    if (tab) tab.click();
    else if (event.key === "/") $("#search").focus();
    else if (event.key === "j") stepRows(1);
    else if (event.key === "k") stepRows(-1);
    else return;
    event.preventDefault();
  });

  addEventListener("DOMContentLoaded", () => {
    $("#theme").hidden = false;
    $("#theme").addEventListener("click", switchTheme);
    $("#live").addEventListener("click", ({ currentTarget: live }) => {
      live.ariaPressed = String(live.ariaPressed !== "true");
      showHold();
    });
    for (const type of ["selectionchange", "toggle", "focusin", "focusout"]) document.addEventListener(type, () => setTimeout(showHold), true);
    for (const type of ["pointerdown", "pointerup", "pointercancel"]) addEventListener(type, () => { pressed = type === "pointerdown"; });
    addEventListener("submit", ({ target }) => { sent ||= target.method === "post"; });
    // Back may bring a page out of the browser's memory, with a notice that is no longer news.
    addEventListener("pageshow", ({ persisted }) => { if (persisted) location.reload(); });
    showHold();
    // On a phone a row of tabs scrolls sideways.
    for (const tab of document.querySelectorAll("[aria-current]")) {
      tab.parentNode.scrollLeft = tab.getBoundingClientRect().right + 32 - innerWidth;
    }
    // A notice is for this visit, not for a reload or a copied link.
    const url = new URL(location.href);
    if (url.searchParams.has("done")) {
      url.searchParams.delete("done");
      history.replaceState(null, "", url.search || url.pathname);
    }
    keepFresh();
  });
})();
