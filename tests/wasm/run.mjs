// node run.mjs MODULE FOLDER: runs the fits, checks the models in the folder, and adds this platform's.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";

const [module, folder] = process.argv.slice(2);
const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(module)));
const memory = (start) => new Uint8Array(exports.memory.buffer, start);

exports.check_fits();
for (const name of readdirSync(folder)) {
  const theirs = readFileSync(`${folder}/${name}`);
  const start = exports.reserve(theirs.length);
  memory(start).set(theirs);
  const own = memory(exports.exchange(start));
  writeFileSync(`${folder}/wasm32`, own.subarray(0, own.indexOf(0)));
}
