// The page's backend under `stepgrad play`: each question goes to the server that sent the page.

const backend = {
  ready: Promise.resolve(),
  async ask(request) {
    const headers = { "Content-Type": "application/json" };
    return (await fetch("/ask", { method: "POST", headers, body: JSON.stringify(request) })).json();
  },
};
