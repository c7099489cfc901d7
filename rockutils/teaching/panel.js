// The browser's half of `Panel`: it shows the HTML that Python sends, and sends back what is done.

// JupyterLab drops its connection at a message of over 10 MB, so files travel in pieces.
const PIECE = 512 * 1024;

async function upload(model, files) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  model.send({ action: "begin", size });
  if (size > model.get("most_bytes")) return;
  try {
    for (const [number, file] of files.entries()) {
      for (let start = 0; start === 0 || start < file.size; start += PIECE) {
        const piece = await file.slice(start, start + PIECE).arrayBuffer();
        model.send({ action: "piece", number, name: file.name }, undefined, [piece]);
      }
    }
    model.send({ action: "finish" });
  } catch (error) {
    model.send({ action: "finish", failure: String(error) });
  }
}

function render({ model, el }) {
  const page = el.appendChild(document.createElement("div"));
  const message = document.createElement("p");
  message.setAttribute("role", "alert");
  message.style.cssText = "color: #A84400; font-weight: bold; margin: 0";
  el.prepend(message);
  el.tabIndex = 0;
  el.dataset.lmSuppressShortcuts = "true"; // Else 1 would turn the cell into a heading.

  function draw() {
    const focused = el.contains(document.activeElement);
    page.innerHTML = model.get("html");
    if (focused) el.focus({ preventScroll: true });
  }

  el.addEventListener("click", (event) => {
    const control = event.target.closest("[data-action]:not(input)");
    if (!control) return;
    el.focus({ preventScroll: true });
    model.send({ ...control.dataset });
  });

  el.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const typing = event.target.matches("input[data-action]");
    if (typing && event.key === "Enter") {
      model.send({ ...event.target.dataset, text: event.target.value });
    }
    const control = el.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
    if (typing || !control || event.repeat) return;
    event.preventDefault();
    control.matches("input") ? control.focus() : control.click();
  });

  el.addEventListener("change", async ({ target }) => {
    if (!target.files?.length) return;
    target.disabled = true;
    await upload(model, [...target.files]);
    target.value = ""; // so that the same file can be chosen again
    target.disabled = false;
  });

  model.on("change:html", draw);
  model.on("change:message", () => (message.textContent = model.get("message")));
  draw();
}

export default { render };
