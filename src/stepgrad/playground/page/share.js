// Share: the address, and files of what the open tab shows.

{
  const link = h("input", { readonly: true, label: "link", onfocus: () => link.select() });
  const copy = h("button", {
    class: "main",
    async onclick() {
      link.select();
      const isCopied = await navigator.clipboard?.writeText(link.value).then(() => true, () => false);
      copy.textContent = say(isCopied ? "copied" : "copy_by_hand");
    },
  });
  const where = h("p", { class: "hint" });
  const fault = h("p", { class: "message", role: "alert", hidden: true });

  async function save(kind, button) {
    button.setAttribute("aria-busy", true);
    const { file, error } = await ask({ ...current.view.subject(), save: kind });
    button.removeAttribute("aria-busy");
    setMessage(fault, error?.message);
    if (!file) return;
    const href = URL.createObjectURL(new Blob([file.text], { type: "application/octet-stream" }));
    h("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  const files = h("div", { class: "files" }, ["picture", "page", "code"].map((kind) =>
    h("button", { name: kind, onclick: ({ currentTarget }) => save(kind, currentTarget) },
      h("b", { say: `save_${kind}` }), h("span", { class: "hint", say: `about_${kind}` }))));
  const licences = h("details", { class: "licences hint" }, h("summary", { say: "licences" }), h("pre", { lang: "en", tabindex: 0 }));
  const dialog = h("dialog", { id: "share", "aria-labelledby": "share-title", onclick: ({ target }) => target === dialog && dialog.close() },
    h("div", {},
      h("div", { class: "top" },
        h("h2", { id: "share-title", say: "share" }),
        h("button", { class: "quiet", label: "close", onclick: () => dialog.close() }, "✕")),
      h("div", { class: "link" }, link, copy), where, files, fault, licences));

  function open() {
    writeAddress();
    link.value = location.href;
    copy.textContent = say("copy_link");
    const isLocal = location.protocol === "file:" || ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
    where.textContent = say(isLocal ? "link_local" : "link_public");
    files.hidden = !current.view.subject;
    licences.hidden = !backend.licences; // of the software that the single file holds
    licences.lastChild.textContent = backend.licences ?? "";
    setMessage(fault, "");
    dialog.showModal();
    copy.focus();
  }

  document.querySelector("header").append(h("button", { id: "open-share", say: "share", onclick: open }));
  document.body.append(dialog);
}
