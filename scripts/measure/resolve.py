"""Compares where a checkout's imports lead with what the TypeScript compiler says.

    resolve.py FT_BINARY CHECKOUT TYPESCRIPT_PACKAGE

TYPESCRIPT_PACKAGE is the folder of the `typescript` package, version 5.
"""

import json
import subprocess
import sys
from pathlib import Path

from rig import colony, git

# Prints, for each file named on standard input, the files that its imports resolve to.
ASK_COMPILER = """
const ts = require(process.argv[1]), path = require('path'), fs = require('fs'), answer = {}, configs = {}
for (const file of fs.readFileSync(0, 'utf8').split('\\n').filter(Boolean).map(name => path.resolve(name))) {
  const config = ts.findConfigFile(path.dirname(file), ts.sys.fileExists)
  configs[config] ??= ts.getParsedCommandLineOfConfigFile(config, {}, { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} }).options
  const imports = ts.preProcessFile(fs.readFileSync(file, 'utf8'), true, true).importedFiles
  const found = imports.map(it => ts.resolveModuleName(it.fileName, file, configs[config], ts.sys).resolvedModule)
  answer[path.relative('.', file)] = found.filter(Boolean).map(it => path.relative('.', it.resolvedFileName))
}
console.log(JSON.stringify(answer))
"""


def main(binary: str, folder: str, typescript: str) -> None:
    checkout = Path(folder)
    tracked, sources = set(git(checkout, "ls-files").splitlines()), git(checkout, "ls-files", "*.ts", "*.tsx", "*.mts")
    ask = ["node", "-e", ASK_COMPILER, str(Path(typescript).resolve())]
    expected = json.loads(
        subprocess.run(ask, input=sources, cwd=checkout, check=True, capture_output=True, text=True).stdout
    )
    agreed = total = further = 0
    with colony(Path(binary), checkout, "HEAD", "local") as trial:
        for file, targets in expected.items():
            theirs, ours = (set(targets) & tracked) - {file}, set(trial.ft("impact", file)["imports"])
            agreed, total, further = agreed + len(theirs & ours), total + len(theirs), further + len(ours - theirs)
            if theirs != ours:
                print(file, "lacks", sorted(theirs - ours), "and has", sorted(ours - theirs))
    print(f"{agreed} of the compiler's {total} imports agree. The server found {further} more.")


if __name__ == "__main__":
    main(*sys.argv[1:])
