// Says when a listing is worth its pause.
'use strict';

const { MIB, TICK_MS, now } = require('./common.js');

// V8 collects the whole heap before it lists its samples, and the program stands still meanwhile. So listings
// take at most this share of the time, and become rare while the heap does not grow.
const LISTING_SHARE = 0.01;
const MIN_LISTING_MS = 4000;
const MAX_LISTING_MS = 600000;

/** Sizes are of the old generation and the external memory together. */
function makeSchedule() {
    let listedAt = -Infinity, earliest = 0, restMs = 0, listedSize = 0, highestSize = 0, highestKept = 0;

    return {
        /** @param {number} size */
        isDue: size => now() >= earliest && size >= listedSize + MIB &&
            (now() >= listedAt + restMs || size > 1.25 * highestSize),

        /** @param {number} size @param {number} kept @param {number} costMs */
        note(size, kept, costMs) {
            const grew = kept > highestKept * 1.005 + MIB / 4;

            listedAt = now();
            earliest = listedAt + Math.max(costMs / LISTING_SHARE, MIN_LISTING_MS) - TICK_MS / 2;
            restMs = grew ? 0 : Math.min(2 * (restMs || MIN_LISTING_MS), MAX_LISTING_MS);
            listedSize = kept;
            highestSize = Math.max(highestSize, size);
            highestKept = grew || kept < highestKept * 0.75 ? kept : highestKept;
        },
        hurry() {
            listedSize = restMs = 0;
        },
    };
}

module.exports = { makeSchedule };
