// The main thread: starts the sampling, and reports every second and at the exit.
'use strict';

const { followBuffers } = require('./buffers.js');
const { MIB, TICK_MS, LISTED_MIB, setInterval, now, guarded } = require('./common.js');
const { listHeap } = require('./listing.js');
const { makeSchedule } = require('./schedule.js');
const { findSockets, findDaemon, send, sendAtExit } = require('./send.js');
const { watch, startWatchdog, stopWatchdog } = require('./watchdog.js');

const QUIET_REPORT_MS = 10000;
const EXIT_PATIENCE_MS = 1000;
const RUN_PATIENCE_MS = 30000;

function readSampleBytes() {
    const [, number, unit] = /^(\d+(?:\.\d+)?)([KMG]?)(?:i?B)?$/i.exec(process.env.MEMMON_SAMPLE_BYTES || '') ||
        ['', '512', 'K'];
    return Math.min(Math.max(Math.round(Number(number) * 1024 ** ' KMG'.indexOf(unit.toUpperCase() || ' ')), 128),
        1024 * MIB);
}

/** The old generation is what runs out, and V8 tells only the limit of the whole. The last option wins. */
function readLimitBytes() {
    const options = `${process.env.NODE_OPTIONS} ${process.execArgv.join(' ')}`;
    const [, mib] = /.*--max[-_]old[-_]space[-_]size=(\d+)/.exec(options) || [];
    const whole = require('v8').getHeapStatistics().heap_size_limit;

    return Math.min(Number(mib) * MIB || whole, whole);
}

function measure() {
    const v8 = require('v8');
    const { used_heap_size: used, total_physical_size: committed, external_memory: external } =
        v8.getHeapStatistics();
    let old = 0;

    for (const space of v8.getHeapSpaceStatistics())
        old += space.space_name.startsWith('new_') ? 0 : space.space_used_size;
    return { used, committed, old, external };
}

/** V8 drops a CommonJS module's variables with its last timer, and so a leak in them just before the exit. A function
 * that could evaluate any of them keeps them all, as Python keeps its globals. It is never called. */
function keepModuleVariables() {
    const { prototype } = require('module'), compile = prototype._compile;
    const keeper = '\n;globalThis[Symbol.for("memmon.modules")]?.push(() => eval(""));';

    Object.defineProperty(global, Symbol.for('memmon.modules'), { value: [] });
    /** @param {string} source @param {string} file @param {unknown[]} rest */
    prototype._compile = function (source, file, ...rest) {
        return compile.call(this, /node_modules/.test(file) ? source : source + keeper, file, ...rest);
    };
}

function start() {
    const inspector = require('inspector'), session = new inspector.Session();
    const settings = { places: findSockets(), shared: new Int32Array(new SharedArrayBuffer(12)),
        sampleBytes: readSampleBytes(), limitBytes: readLimitBytes() };
    const { places, shared, sampleBytes, limitBytes } = settings;
    const reportsAtExit = process.env.MEMMON_REPORT_AT_EXIT === '1';
    const schedule = makeSchedule();
    let kept = measure(), reported = { size: 0, at: -Infinity }, isSending = false, hasListed = false;
    let awaitedCollection = 0, hasWatchdog = false;

    /** In its own thread, a session answers at once.
     * @param {string} method */
    function ask(method, parameters = {}) {
        let answer = /** @type {any} */ (null);
        session.post(method, parameters, (/** @type {unknown} */ _, /** @type {any} */ result) => answer = result);
        return answer;
    }
    const startSampling = () => ask('HeapProfiler.startSampling', { samplingInterval: sampleBytes });

    // Only a full collection clears the registry's targets.
    const collections = new FinalizationRegistry(guarded(() => {
        kept = measure();
        collections.register({}, 0);
    }));
    collections.register({}, 0);
    if (reportsAtExit)
        keepModuleVariables();
    session.connect();
    startSampling();
    const buffers = followBuffers(sampleBytes, reportsAtExit);

    /** @param {ReturnType<typeof measure>} size */
    const figures = size => ({
        heap: { used_bytes: size.used, consumption_bytes: kept.old, committed_bytes: size.committed,
            limit_bytes: limitBytes },
        external: { used_bytes: size.external, consumption_bytes: kept.external },
        listed: hasListed,
    });

    /** Whoever else samples, as --heap-prof does, may have stopped V8's only sampler.
     * @param {number} size */
    function list(size) {
        const began = now(), usage = process.cpuUsage();
        const listed = ask('HeapProfiler.getSamplingProfile');
        const messages = listed ? listHeap(listed.profile, shared, { sample_bytes: sampleBytes, more: true }) : [];
        const { user, system } = process.cpuUsage(usage);

        if (!listed)
            startSampling();
        kept = measure();
        awaitedCollection = buffers.noteCollection();
        hasListed = hasListed || Boolean(listed);
        schedule.note(size, kept.old + kept.external, Math.max(now() - began, (user + system) / 1e3));
        Atomics.store(shared, LISTED_MIB, process.memoryUsage.rss() / MIB);
        return messages;
    }

    function ensureWatchdog() {
        if (!hasWatchdog && (hasWatchdog = Boolean(findDaemon(places)))) {
            Atomics.store(shared, LISTED_MIB, process.memoryUsage.rss() / MIB);
            startWatchdog(settings);
        }
    }

    function tick() {
        // While a session is open, the inspector keeps what the program logs.
        if (!inspector.url())
            ask('Runtime.discardConsoleEntries');
        buffers.tick();

        const path = !isSending && findDaemon(places);
        if (!path)
            return;
        ensureWatchdog();

        // The Buffers that a collection has freed are told of only after it.
        let size = measure();
        const messages = awaitedCollection ? buffers.list(awaitedCollection) : [];
        awaitedCollection = 0;
        if (schedule.isDue(size.old + size.external)) {
            messages.push(...list(size.old + size.external));
            size = kept;
        }
        kept = Object.assign({}, kept,
            { old: Math.min(kept.old, size.old), external: Math.min(kept.external, size.external) });
        if (messages.length === 0 && now() < reported.at + QUIET_REPORT_MS &&
            Math.abs(size.old + size.external - reported.size) < MIB / 4)
            return;

        reported = { size: size.old + size.external, at: now() };
        send(path, [...messages, figures(size)], answer => {
            isSending = false;
            if (answer.includes('again'))
                schedule.hurry();
        });
        isSending = true;
    }

    /** The bytes of dead ArrayBuffers are freed in the background, and the next collection waits for that. */
    function listAll() {
        ask('HeapProfiler.getSamplingProfile');
        const messages = list(0);

        buffers.settle();
        return [...messages, ...buffers.list(awaitedCollection)];
    }

    /** A heap that is nowhere near its limit will not be taken to have run out. */
    function end() {
        stopWatchdog(shared);

        const path = (reportsAtExit || process.memoryUsage.rss() > limitBytes / 4) && findDaemon(places);
        if (path)
            sendAtExit(path, [...reportsAtExit ? listAll() : [], Object.assign(figures(measure()), { ending: true })],
                reportsAtExit ? RUN_PATIENCE_MS : EXIT_PATIENCE_MS);
    }

    setInterval(guarded(tick), TICK_MS).unref();
    process.on('exit', guarded(end));
    ensureWatchdog();
}

guarded(() => {
    const { isMainThread, workerData } = require('worker_threads');
    const mark = Symbol.for('memmon');

    if (!isMainThread && require.main === module && workerData.memmon) {
        watch(workerData.memmon);
    } else if (isMainThread && !(mark in process)) {
        Object.defineProperty(process, mark, { value: true });
        start();
    }
})();
