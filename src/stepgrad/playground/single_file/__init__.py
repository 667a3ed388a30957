"""The playground as one file, which runs stepgrad in the browser and needs no network.

packing      what the file holds
npm          Pyodide and Viz.js, fetched once and checked
archives     the Python that Pyodide imports, compiled once by `precompile.mjs` and `precompile.py`
backend.js   in the page: passes questions to a worker, and replaces one that fails
worker.js    in the worker: starts Pyodide, then `in_browser.py`
"""
