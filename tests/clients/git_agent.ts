// Clones the URL into the folder with isomorphic-git, and lands a change to a.txt.

import fs from "node:fs";
import git from "isomorphic-git";
import http from "isomorphic-git/http/node";

const [url = "", dir = ""] = process.argv.slice(2);
await git.clone({ fs, http, dir, url, depth: 1 });
fs.writeFileSync(`${dir}/a.txt`, "two\n");
await git.add({ fs, dir, filepath: "a.txt" });
await git.commit({ fs, dir, message: "Say two", author: { name: "Author", email: "author@example.test" } });
await git.push({ fs, http, dir, url, remoteRef: "refs/for/main" });
