// Keeps what the student types, and saves it as a file. The page knows no answers.
(() => {
  const form = document.getElementById("hand-in");
  const about = JSON.parse(form.dataset.about);
  const fields = [...document.querySelectorAll("input[data-key]")]; // the name has the key ""
  const status = document.getElementById("status");
  const place = `stepgrad homework ${about.assignment} ${about.id}`;
  const answers = () => Object.fromEntries(fields.map((x) => [x.dataset.key, x.value.trim()]));

  // A browser may forbid storage. Saving the file still works then.
  function withStorage(use) {
    try {
      use(localStorage);
    } catch {
      document.getElementById("forgets").hidden = false;
    }
  }

  function restore() {
    withStorage((storage) => {
      const kept = new Map(Object.entries(JSON.parse(storage.getItem(place)) ?? {}));
      for (const field of fields) field.value = kept.get(field.dataset.key) ?? field.value;
    });
    count();
  }

  function count(phrase = status.dataset.filled) {
    const filled = fields.filter((x) => x.dataset.key && x.value.trim()).length;
    status.textContent = phrase.replace("#", filled);
  }

  addEventListener("input", () => {
    withStorage((storage) => storage.setItem(place, JSON.stringify(answers())));
    count();
  });
  addEventListener("storage", restore); // the same page in another tab

  fields.forEach((field, at) =>
    field.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      (fields[at + 1] ?? form.querySelector("button")).focus();
    }),
  );

  form.querySelector("button").addEventListener("click", () => {
    const { "": name = about.name, ...given } = answers();
    const text = JSON.stringify({ ...about, name, answers: given }, null, 1) + "\n";
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    link.download = form.dataset.file;
    link.click();
    count(status.dataset.saved);
  });

  restore();
})();
