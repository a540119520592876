// Keeps and drops memory as it is told: each line is a function's name and perhaps a count.
'use strict';

let kept = [];

function objects(count) { // objects
    for (let index = 0; index < count; index++)
        kept.push(new Array(1000).fill(index));
}

function buffers(count) {
    for (let index = 0; index < count; index++)
        kept.push(Buffer.alloc(10000).subarray(0, 8)); // buffers
}

function joined(count) {
    for (let index = 0; index < count; index++)
        kept.push(Buffer.concat([Buffer.from('x'.repeat(5000)), Buffer.allocUnsafe(5000)]));
}

function garbage(count) {
    for (let index = 0; index < count; index++)
        Buffer.from(Buffer.alloc(10000).buffer);
}

function drop() {
    kept = [new Array(300000).fill(0.5)];
}

function leakSlowly(count) {
    setInterval(function leak() { // leak
        for (let index = 0; index < count; index++)
            kept.push(new Array(1000).fill(index));
    }, 20);
}

// The event loop never turns again.
function leakAtOnce(count) {
    for (const nap = new Int32Array(new SharedArrayBuffer(4)); ; Atomics.wait(nap, 0, 0, 20))
        for (let index = 0; index < count; index++)
            kept.push(new Array(1000).fill(index));
}

const commands = { objects, buffers, joined, garbage, drop, leakSlowly, leakAtOnce, exit: process.exit };
require('readline').createInterface({ input: process.stdin }).on('line', line => {
    const [name, count] = line.split(' ');
    console.log(commands[name](Number(count)));
});
console.log('ready');
