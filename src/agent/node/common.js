// Reports a Node.js process's heap and Buffers to memmond. Load it with --require; see docs/runtimes.md.
//
// It lives in other people's programs. So it throws nothing into them, holds nothing that keeps them alive, and
// is written in syntax that any Node.js can parse. runtime/node/runtime.c describes the lines that it sends.
'use strict';

const MIB = 1 << 20;
const TICK_MS = 1000;

// In the memory that the two threads share.
const STATE = 0, LISTED_MIB = 1, ORDINAL = 2;

// A test may replace these later.
const { setTimeout, setInterval } = require('timers');
const { stringify } = JSON;
const { hrtime } = process;
const bytesOf = Buffer.from.bind(Buffer);

const fs = require('fs');

function now() {
    const [seconds, nanoseconds] = hrtime();
    return seconds * 1e3 + nanoseconds / 1e6;
}

/** @template T @param {(value: T) => void} work @returns {(value?: any) => void} */
function guarded(work) {
    return value => {
        try {
            work(value);
        } catch (error) {
            // A report is lost, and the program goes on.
        }
    };
}

module.exports = {
    MIB, TICK_MS, STATE, LISTED_MIB, ORDINAL, setTimeout, setInterval, stringify, bytesOf, fs, now, guarded,
};
