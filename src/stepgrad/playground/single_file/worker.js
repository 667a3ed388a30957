// The worker that runs Python. Its first message brings the files, in base64 and gzipped unless
// they are zip files. Each later one is a request. It replies { reply } or { failure, detail }.

const MAX_MEMORY = 2 ** 29; // bytes. Much more, and a phone would close the tab
let isOutOfMemory = false;

// A refusal reaches Python as a MemoryError.
const { grow } = WebAssembly.Memory.prototype;
WebAssembly.Memory.prototype.grow = function (pages) {
  if (this.buffer.byteLength + pages * 65536 <= MAX_MEMORY) return grow.call(this, pages);
  isOutOfMemory = true;
  throw new RangeError("out of memory");
};

function decoded(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

async function start({ files, warmUp }) {
  function opened(name) {
    const bytes = decoded(files[name]);
    if (name.endsWith(".zip")) return new Response(bytes);
    const headers = { "Content-Type": name.endsWith(".wasm") ? "application/wasm" : "text/javascript" };
    return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")), { headers });
  }
  const imported = async (name) => import(URL.createObjectURL(await opened(name).blob()));
  // Pyodide can only be told to fetch its binary and its standard library.
  self.fetch = async (url) => opened(String(url).split("/").pop());

  const [{ loadPyodide }, glue] = await Promise.all(["pyodide.mjs", "pyodide.asm.mjs"].map(imported));
  const [python, graphviz] = await Promise.all([
    loadPyodide({ indexURL: "file:///", createPyodideModule: glue.default, lockFileContents: await opened("lock.json").text() }),
    imported("viz.js").then((viz) => viz.instance()),
  ]);
  self.python = python; // for the browser's console, and for tests
  function unpack(name) {
    python.FS.writeFile(`/lib/${name}`, decoded(files[name]));
    return `/lib/${name}`;
  }
  python.pyimport("sys").path.append(unpack("stepgrad.zip"));
  const layOut = (dot) => graphviz.renderString(dot, { format: "plain" });
  const answer = python.pyimport("stepgrad.playground.single_file.in_browser").start(layOut, unpack);
  answer(warmUp); // so that the first edit does not wait for imports
  return answer;
}

let answer = null;

self.onmessage = async ({ data }) => {
  try {
    const reply = answer ? answer(data) : void (answer = await start(data));
    postMessage(isOutOfMemory ? { failure: "memory" } : { reply });
  } catch (error) {
    postMessage({ failure: isOutOfMemory ? "memory" : "crash", detail: String(error) });
  }
};
