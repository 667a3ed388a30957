// Node.js runs this in a folder that has Pyodide's files and the archives. It writes compiled.zip.

import { readFileSync, writeFileSync } from "node:fs";
import { loadPyodide } from "./pyodide.mjs";

// Without docstrings, which would be a third of the bytes.
const python = await loadPyodide({ indexURL: process.cwd(), env: { PYTHONOPTIMIZE: "2" } });
for (const name of ["python_stdlib.zip", "stepgrad.zip", "sympy.zip"]) python.FS.writeFile(name, readFileSync(name));
python.runPython(`
import shutil, sys
sys.dont_write_bytecode = False  # so that each module is compiled only once
for name in "stepgrad.zip", "sympy.zip":
    shutil.unpack_archive(name)
from stepgrad.playground.single_file.precompile import main
main()
`);
writeFileSync("compiled.zip", python.FS.readFile("compiled.zip"));
