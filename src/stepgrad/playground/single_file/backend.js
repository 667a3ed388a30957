// The page's backend in the single file. Python runs in a worker, so the tab never waits for it,
// and a worker that hangs, crashes or fills its memory is replaced. `PACKED` is from packing.py.

const backend = (() => {
  const SECONDS = { toStart: 180, toAnswer: 30 };
  const FAILURES = {
    time: { en: "that took too long, so it was stopped; try something smaller", zh: "用时太长，已经停止；请换一个小一些的" },
    memory: { en: "that needs too much memory, so it was stopped; try something smaller", zh: "占用内存太多，已经停止；请换一个小一些的" },
    crash: { en: "Python failed on that, and has been started again", zh: "Python 处理时出错，已经重新启动" },
  };
  const isRead = new Promise((read) => addEventListener("DOMContentLoaded", read));
  let worker, started;

  function exchange(message, seconds) {
    let timer;
    return new Promise((settle) => {
      timer = setTimeout(() => settle({ failure: "time" }), 1000 * seconds);
      worker.onmessage = ({ data }) => settle(data);
      worker.onerror = (event) => settle({ failure: "crash", detail: event.message });
      worker.postMessage(message);
    }).finally(() => clearTimeout(timer));
  }

  async function start() {
    worker?.terminate();
    // Pyodide needs a module worker, and a page on file:// may not make one from a blob.
    worker = new Worker(`data:text/javascript,${encodeURIComponent(PACKED.worker)}`, { type: "module" });
    await isRead;
    const files = Object.fromEntries([...document.querySelectorAll("[data-file]")].map((x) => [x.dataset.file, x.text]));
    const { failure, detail } = await exchange({ files, warmUp: PACKED.warmUp }, SECONDS.toStart);
    if (failure) throw new Error(detail ?? "");
  }

  async function askNow(request) {
    await started;
    const { reply, failure } = await exchange(JSON.stringify(request), SECONDS.toAnswer);
    if (!failure) return JSON.parse(reply);
    started = start();
    return { error: { message: FAILURES[failure][request.lang ?? "en"] } };
  }

  // One at a time, so that the time limit and a failure fall on the request that caused them.
  let queue = (started = start());
  const ask = (request) => (queue = queue.catch(() => {}).then(() => askNow(request)));
  return { ready: started, ask, licences: PACKED.licences };
})();
