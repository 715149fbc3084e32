// Starts the page from its opening part, and fetches the rest when the visitor is about to need it.
// index.js puts this file into index.html, with a call of `start`.

/** The events that may need the rest, and so wait for it. */
const HELD = ["click", "pointerdown", "pointermove", "pointerup", "pointercancel", "wheel", "keydown", "focusin", "input", "change", "dragover", "dragleave", "drop", "hashchange"];
/** A shorter wait gets no notice. */
const PATIENCE_MS = 300;
const FAILED = "Part of Warren could not be loaded. Check the connection, then";

const notice = Object.assign(document.createElement("p"), { role: "alert" });

/**
 * @param {"info" | "bad"} tone
 * @param {string} text
 */
function tell(tone, text) {
  document.body.append(Object.assign(notice, { className: `note loading ${tone}`, textContent: text }));
}

/** @param {string} address */
async function compile(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`${address}: ${response.status}`);
  // Streaming needs the right media type, which not every host gives.
  const canStream = response.headers.get("content-type") === "application/wasm";
  return canStream ? WebAssembly.compileStreaming(response) : WebAssembly.compile(await response.arrayBuffer());
}

/**
 * For a call that cannot wait, such as a script's. A request that blocks can only give text.
 * @param {string} address
 */
function compileNow(address) {
  try {
    const request = new XMLHttpRequest();
    request.open("GET", address, false);
    request.overrideMimeType("text/plain; charset=x-user-defined");
    request.send();
    return new WebAssembly.Module(Uint8Array.from(request.responseText, (letter) => letter.charCodeAt(0)));
  } catch (error) {
    tell("bad", `${FAILED} reload the page.`);
    throw error;
  }
}

/**
 * Gives a function that does `event` again. The browser's own response to it is not repeated,
 * or else is put off until then.
 * @param {Event} event
 */
function postpone(event) {
  const { target, type } = event;
  const { value } = target;
  const again = new event.constructor(type, event);
  if (event.dataTransfer?.types.includes("Files")) {
    event.preventDefault();
    // The browser empties an event's own list of files when the event is over.
    const copy = new DataTransfer();
    for (const file of event.dataTransfer.files) copy.items.add(file);
    return () => target.dispatchEvent(new DragEvent(type, { bubbles: true, dataTransfer: copy }));
  }
  if (type === "click") event.preventDefault();
  return () => {
    // The page may have put a control back meanwhile.
    if (["input", "change"].includes(type)) target.value = value;
    target.dispatchEvent(again);
  };
}

/**
 * Calls `load` at the first sign of a visitor, and holds back their events until it has succeeded.
 * @param {() => Promise<void>} load
 */
function holdEvents(load) {
  const holding = new AbortController();
  const held = [];
  let [hasTried, isLoading, isReplaying] = [false, false, false];
  let slow;

  async function loadAndReplay() {
    [hasTried, isLoading] = [true, true];
    try {
      await load();
      while (held.length > 0) {
        isReplaying = true;
        held.shift()();
        isReplaying = false;
        // Lets the page render, as it would between two events.
        await Promise.resolve();
      }
      holding.abort();
      notice.remove();
    } catch {
      if (held.splice(0).length > 0) tell("bad", `${FAILED} try again or reload the page.`);
    }
    clearTimeout(slow);
    isLoading = false;
  }

  function hear(event) {
    // The opening part has the code for these: see profile.js.
    const needsNothing = event.type === "pointermove" ? !event.buttons : event.type === "input" && event.target.matches(".publisher input");
    if (isReplaying) return;
    if (!needsNothing) {
      event.stopImmediatePropagation();
      if (held.push(postpone(event)) === 1) slow = setTimeout(tell, PATIENCE_MS, "info", "Loading…");
    }
    if (!isLoading && !(hasTried && needsNothing)) loadAndReplay();
  }

  for (const type of HELD) addEventListener(type, hear, { capture: true, signal: holding.signal });
}

/** Whether the page is to show anything but its opening example. */
function needsRest() {
  if (!["", "#/"].includes(location.hash) || new URLSearchParams(location.search).has("embed")) return true;
  try {
    return Object.keys(localStorage).some((key) => key.startsWith("warren."));
  } catch {
    return false;
  }
}

/** @param {{glue: string, opening: string, rest: string, constantsAt: number}} parts */
export async function start(parts) {
  let [wasm, isWhole] = [undefined, false];

  function join(rest) {
    if (isWhole || !rest) return;
    // Each part has zeros where the other has its constants.
    const constants = new Uint8Array(WebAssembly.Module.customSections(rest, "constants")[0]);
    const memory = new Uint8Array(wasm.memory.buffer, parts.constantsAt);
    for (let at = 0; at < constants.length; at++) memory[at] |= constants[at];
    new WebAssembly.Instance(rest, { primary: wasm });
    isWhole = true;
  }

  /** Stands in a table for a function of the rest, until joining puts the function there. */
  const placeholder = (slot) => (...values) => {
    const tables = Object.values(wasm).filter((table) => table instanceof WebAssembly.Table && slot < table.length);
    const before = tables.map((table) => table.get(slot));
    join(compileNow(parts.rest));
    return tables.map((table) => table.get(slot)).find((entry, index) => entry !== before[index])(...values);
  };

  const loads = [import(parts.glue), compile(parts.opening), needsRest() && compile(parts.rest)];
  const [glue, opening, rest] = await Promise.all(loads).catch(() => []);
  if (!glue) return tell("bad", `${FAILED} reload the page.`);
  // wasm-bindgen's glue has no other way to add imports, or to act before the start function.
  const { instantiate } = WebAssembly;
  WebAssembly.instantiate = async (module, imports) => {
    WebAssembly.instantiate = instantiate;
    const instance = await instantiate(module, { ...imports, placeholder: new Proxy({}, { get: (_, slot) => placeholder(Number(slot)) }) });
    wasm = instance.exports;
    join(rest);
    return instance;
  };
  await glue.default({ module_or_path: opening });
  if (!isWhole) holdEvents(async () => join(isWhole || (await compile(parts.rest))));
}
