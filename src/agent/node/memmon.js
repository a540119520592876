// Reports a Node.js process's heap and Buffers to memmond. Load it with --require; see docs/runtimes.md.
//
// It lives in other people's programs. So it throws nothing into them, holds nothing that keeps them alive, and
// is written in syntax that any Node.js can parse. runtime/node/runtime.c describes the lines that it sends.
'use strict';

const MIB = 1 << 20;
const MAX_DEPTH = 128;
const MAX_LINE_BYTES = 12000;
const TICK_MS = 1000;
const QUIET_REPORT_MS = 10000;
const SEND_PATIENCE_MS = 10000;
const EXIT_PATIENCE_MS = 1000;
const RUN_PATIENCE_MS = 30000;

// V8 collects the whole heap before it lists its samples, and the program stands still meanwhile. So listings
// take at most this share of the time, and become rare while the heap does not grow.
const LISTING_SHARE = 0.01;
const MIN_LISTING_MS = 4000;
const MAX_LISTING_MS = 600000;

// A sampled Buffer lasts until a full collection, so only this much is sampled in a second.
const MAX_SAMPLED_BUFFER_BYTES = 4 * MIB;
const MAX_BUFFER_FRAMES = 32;

// The watchdog lists the heap when the process has grown by this much since any listing.
const WATCH_MS = 200;
const SURGE_RATIO = 1.5;
const SURGE_BYTES = 24 * MIB;

// In the memory that the two threads share.
const STATE = 0, LISTED_MIB = 1, ORDINAL = 2;
const IDLE = 0, WATCHDOG_IS_IN = 1, ENDING = 2;

// A test may replace these later.
const { setTimeout, setInterval } = require('timers');
const { stringify } = JSON;
const { hrtime } = process;
const bytesOf = Buffer.from.bind(Buffer);

const fs = require('fs');
const net = require('net');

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

// Sending

/** Returns where a daemon listens, in the order in which the native agent tries. */
function findSockets() {
    const { MEMMON_RUNTIME_DIR: chosen, XDG_RUNTIME_DIR: own } = process.env;
    const uid = process.geteuid();
    const folders = chosen ? [{ folder: require('path').resolve(chosen), mustOwn: false }] : [
        { folder: own && own[0] === '/' ? `${own}/memmond` : `/tmp/memmond-${uid}`, mustOwn: true },
        { folder: '/run/memmond', mustOwn: false },
    ].slice(uid === 0 ? 1 : 0);
    return folders.map(({ folder, mustOwn }) => ({ folder, owner: mustOwn ? uid : -1 }));
}

/** @param {ReturnType<typeof findSockets>} places */
function findDaemon(places) {
    return places
        .filter(({ folder, owner }) => fs.existsSync(`${folder}/agent/agent.sock`) &&
            (owner < 0 || fs.lstatSync(folder).uid === owner))
        .map(({ folder }) => `${folder}/agent/agent.sock`)[0];
}

/** Returns the number of bytes, 0 if it would have to wait, or -1.
 * @param {() => number} transfer */
function attempt(transfer) {
    try {
        return transfer() || -1;
    } catch (error) {
        return /** @type {any} */ (error).code === 'EAGAIN' ? 0 : -1;
    }
}

/**
 * Each report has a connection of its own, so no descriptor is held and a new daemon needs no finding. It
 * writes to the descriptor itself, since a write that is queued would keep the process alive.
 * @param {string} path @param {object[]} messages
 */
function open(path, messages) {
    const text = bytesOf(messages
        .map(message => stringify(Object.assign({ version: 1, runtime: 'node' }, message)) + '\n').join(''));
    const socket = net.connect(path).on('error', () => socket.destroy()).unref();
    let sent = 0;

    /** Returns whether there is more to write. */
    function write() {
        const count = socket.destroyed ? -1 : attempt(() => fs.writeSync(socket._handle.fd, text, sent));
        sent = count < 0 ? text.length : sent + count;
        return sent < text.length;
    }
    return { socket, write };
}

/** @param {string} path @param {object[]} messages @param {(answer: string) => void} onEnd */
function send(path, messages, onEnd) {
    const { socket, write } = open(path, messages);
    const deadline = now() + SEND_PATIENCE_MS;
    let answer = '';

    const goOn = guarded(() => {
        if (now() > deadline)
            socket.destroy();
        else if (write())
            setTimeout(goOn, 5).unref();
        else
            socket.setTimeout(SEND_PATIENCE_MS, () => socket.destroy()).end();
    });
    socket.on('data', (/** @type {unknown} */ data) => answer += data).on('close', guarded(() => onEnd(answer)));
    goOn();
}

/** The daemon knows a process only while it lives, so this waits for the answer.
 * @param {string} path @param {object[]} messages @param {number} patienceMs */
function sendAtExit(path, messages, patienceMs) {
    const { socket, write } = open(path, messages);
    const deadline = now() + patienceMs, nap = new Int32Array(new SharedArrayBuffer(4));

    while (now() < deadline &&
           (write() || attempt(() => fs.readSync(socket._handle.fd, new Uint8Array(256), 0, 256, null)) === 0))
        Atomics.wait(nap, 0, 0, 1);
}

// Listings

/** @typedef {[number, string, string, number, ...number[]]} Call */

/** @param {number} depth @param {string} name @param {string} file @param {number} line @returns {Call} */
function makeCall(depth, name, file, line) {
    const path = file.startsWith('file:///') ? require('querystring').unescape(file.slice(7)) : file;
    /** JSON escapes some characters sixfold, and the daemon takes no NUL or half of a pair.
     * @param {string} text */
    const tame = text => bytesOf(text).toString().replace(/\0/g, '');

    return [depth, tame(name.slice(0, 250)) || '(anonymous)', tame(path.slice(-500)), line];
}

/** @param {string} source @param {Call[]} calls @param {object} summary */
function splitListing(source, calls, summary) {
    const listing = Math.random();
    /** @type {Call[][]} */
    const parts = [[]];
    let bytes = 0;

    for (const call of calls) {
        const size = Buffer.byteLength(stringify(call)) + 1;
        if ((bytes += size) > MAX_LINE_BYTES) {
            parts.push([]);
            bytes = size;
        }
        parts[parts.length - 1].push(call);
    }
    return parts.map((part, index) => Object.assign({ listing, part: index, source, calls: part },
        index === parts.length - 1 && Object.assign({ last: true }, summary)));
}

/** V8 forgets the file of a script that has run to its end and left no function behind. That is usual only for
 * the main one, which is the first that the loader compiles.
 * @param {any} head */
function nameMainScript(head) {
    const frames = [], main = process.mainModule;
    let mainId = Infinity;

    for (const nodes = [head]; nodes.length > 0;) {
        const { callFrame, children } = nodes.pop();

        frames.push(callFrame);
        for (const child of children) {
            nodes.push(child);
            if (callFrame.functionName.endsWith('._compile') && !child.callFrame.url && child.callFrame.scriptId > 0)
                mainId = Math.min(mainId, child.callFrame.scriptId);
        }
    }
    if (main && !frames.some(frame => frame.url.endsWith(main.filename)))
        frames.filter(frame => Number(frame.scriptId) === mainId).forEach(frame => frame.url = main.filename);
}

/** What this file's own work holds is not the program's.
 * @param {any} node */
function isOwnWork({ callFrame }) {
    return callFrame.url.endsWith(__filename) && ['start', 'tick', 'end'].includes(callFrame.functionName);
}

/** V8 numbers its samples, so those above the highest so far are new.
 * @param {any} profile @param {Int32Array} shared @param {object} summary */
function listHeap(profile, shared, summary) {
    const before = Atomics.load(shared, ORDINAL);
    const sums = new Map();
    let samples = 0, highest = before;

    for (const { nodeId, size, ordinal } of profile.samples) {
        const [live, fresh] = sums.get(nodeId) || [0, 0];
        const isNew = (ordinal - before | 0) > 0;

        sums.set(nodeId, [live + size, fresh + (isNew ? size : 0)]);
        samples += Number(isNew);
        highest = (ordinal - highest | 0) > 0 ? ordinal : highest;
    }
    Atomics.store(shared, ORDINAL, highest);

    /** @type {Call[]} */
    const calls = [];
    /** @param {any} node @param {number} depth */
    function visit({ id, callFrame, children }, depth) {
        const call = makeCall(depth, callFrame.functionName, callFrame.url, callFrame.lineNumber + 1);
        const length = calls.push(call);

        call.push(...sums.get(id) || []);
        for (const child of depth < MAX_DEPTH ? children : [])
            if (!isOwnWork(child))
                visit(child, depth + 1);
        if (calls.length === length && !sums.has(id))
            calls.pop();
    }
    nameMainScript(profile.head);
    visit(profile.head, 0);
    return splitListing('heap', calls, Object.assign({ samples }, summary));
}

// Buffers

/** Returns the calling frames, outermost first.
 * @param {Function} outside @returns {Call[]} */
function captureCalls(outside) {
    const errors = /** @type {any} */ (Error), holder = /** @type {any} */ ({});
    const { prepareStackTrace, stackTraceLimit } = errors;

    try {
        errors.prepareStackTrace = (/** @type {unknown} */ _, /** @type {any[]} */ sites) => sites;
        errors.stackTraceLimit = MAX_BUFFER_FRAMES;
        errors.captureStackTrace(holder, outside);
        return holder.stack.reverse().map((/** @type {any} */ site, /** @type {number} */ index) =>
            makeCall(index + 1, site.getFunctionName() || '', site.getFileName() || '', site.getLineNumber() || 0));
    } finally {
        Object.assign(errors, { prepareStackTrace, stackTraceLimit });
    }
}

/** V8's sampler does not see their bytes, so this stands before the functions that make them.
 * @param {number} sampleBytes @param {boolean} reportsAtExit */
function followBuffers(sampleBytes, reportsAtExit) {
    /** @typedef {{calls: Call[], bytes: number, objects: number, round: number}} Sample */
    /** @type {Set<Sample>} */
    const samples = new Set();
    const registry = new FinalizationRegistry((/** @type {Sample} */ sample) => samples.delete(sample));
    const owners = new WeakMap();
    const { random, log, expm1 } = Math;
    let mean = sampleBytes, countdown = -mean * log(1 - random()), sampledBytes = 0, round = 0, listedRound = 0;

    // A slice keeps the ArrayBuffer, and not the Buffer. But small Buffers share theirs.
    const take = guarded((/** @type {{buffer: Uint8Array, maker: Function}} */ { buffer, maker }) => {
        const objects = -1 / expm1(-buffer.length / mean);

        if ((sampledBytes += buffer.length) > MAX_SAMPLED_BUFFER_BYTES) {
            mean *= 2;
            sampledBytes = 0;
        }
        countdown = -mean * log(1 - random());

        const sample = { calls: captureCalls(maker), bytes: objects * buffer.length, objects, round };
        const owner = buffer.buffer.byteLength === buffer.length ? buffer.buffer : buffer;
        registry.register(owner, sample);
        if (reportsAtExit)
            owners.set(owner, { [inspect.custom]: () => samples.add(sample) && '' });
        samples.add(sample);
    });

    for (const name of ['alloc', 'allocUnsafe', 'allocUnsafeSlow', 'concat', 'from']) {
        const original = Buffer[name];

        /** If one of these is built on another, the inner has counted. A view of an ArrayBuffer is no new memory.
         * @this {unknown} @param {unknown} source */
        const maker = function (source) {
            const before = countdown, buffer = original.apply(this, arguments);

            if (before === countdown && (typeof source !== 'object' || !isArrayBuffer(source)) &&
                (countdown -= buffer.length) < 0)
                take({ buffer, maker });
            return buffer;
        };
        Object.defineProperties(maker, { name: { value: original.name }, length: { value: original.length } });
        Buffer[name] = maker;
    }

    return {
        tick() {
            mean = sampledBytes < MAX_SAMPLED_BUFFER_BYTES / 4 ? Math.max(mean / 2, sampleBytes) : mean;
            sampledBytes = 0;
        },
        noteCollection: () => ++round,

        /** At exit the registry is told nothing more, but inspecting a WeakMap visits what is left in it. Node.js
         * knows the exact sum, which includes typed arrays that are no Buffers. */
        settle() {
            samples.clear();
            inspect(owners, { showHidden: true, depth: 0, maxArrayLength: Infinity, customInspect: true });

            const exact = process.memoryUsage().arrayBuffers;
            const sampled = [...samples].reduce((sum, sample) => sum + sample.bytes, 0);
            if (sampled < exact)
                samples.add({ calls: [], bytes: exact - sampled, objects: 0, round: 0 });
            else
                samples.forEach(sample => sample.bytes *= exact / sampled);
        },

        /** Only those that have outlived the collection count.
         * @param {number} collection */
        list(collection) {
            const stacks = new Map();
            let count = 0;

            for (const sample of [...samples].filter(one => one.round < collection)) {
                const key = stringify(sample.calls), isNew = Number(sample.round >= listedRound);
                const stack = stacks.get(key) || { calls: sample.calls, sums: [0, 0, 0, 0] };

                [sample.bytes, isNew * sample.bytes, sample.objects, isNew * sample.objects]
                    .forEach((amount, index) => stack.sums[index] += amount);
                sample.calls = stack.calls;
                stacks.set(key, stack);
                count += isNew;
            }
            listedRound = Math.max(listedRound, collection);

            /** @type {Call[]} */
            const calls = [];
            for (const { calls: path, sums } of stacks.values())
                calls.push(...path.slice(0, -1), (path[path.length - 1] || [0, '', '', 0]).concat(sums));
            return splitListing('buffers', calls, { samples: count, sample_bytes: sampleBytes });
        },
    };
}

const { inspect, types: { isAnyArrayBuffer: isArrayBuffer } } = require('util');

// The watchdog: a thread that can list the heap of a program whose event loop never turns

/** @typedef {{places: ReturnType<typeof findSockets>, shared: Int32Array, sampleBytes: number,
 *     limitBytes: number}} Settings */

/** The inspector interrupts the main thread, and runs no JavaScript there.
 * @param {Settings} settings */
function watch({ places, shared, sampleBytes, limitBytes }) {
    const session = new (require('inspector').Session)();

    /** Node.js would wait for this session at its exit. */
    function leave() {
        session.disconnect();
        Atomics.store(shared, LISTED_MIB, process.memoryUsage.rss() / MIB);
        Atomics.compareExchange(shared, STATE, WATCHDOG_IS_IN, IDLE);
        Atomics.notify(shared, STATE);
    }

    setInterval(guarded(() => {
        const listedBytes = Atomics.load(shared, LISTED_MIB) * MIB;
        const surges = process.memoryUsage.rss() > Math.max(SURGE_RATIO * listedBytes, listedBytes + SURGE_BYTES);
        const path = surges && findDaemon(places);

        if (!path || Atomics.compareExchange(shared, STATE, IDLE, WATCHDOG_IS_IN) !== IDLE)
            return;
        session.connectToMainThread();
        session.post('HeapProfiler.getSamplingProfile', (/** @type {unknown} */ _, /** @type {any} */ listed) =>
            session.post('Runtime.getHeapUsage', (/** @type {unknown} */ __, /** @type {any} */ usage) => {
                leave();
                guarded(() => send(path, [
                    ...listHeap(listed.profile, shared, { sample_bytes: sampleBytes }),
                    { surging: true, heap: { used_bytes: usage.usedSize, consumption_bytes: usage.usedSize,
                        committed_bytes: usage.totalSize, limit_bytes: limitBytes } },
                ], () => {}))();
            }));
    }), WATCH_MS);
}

/** Under a limit on address space, V8 would abort if it could not reserve the thread's.
 * @param {Settings} settings */
function startWatchdog(settings) {
    if (process.env.MEMMON_WATCHDOG === '0' ||
        !/^Max address space +unlimited/m.test(fs.readFileSync('/proc/self/limits', 'latin1')))
        return;
    new (require('worker_threads').Worker)(__filename, {
        workerData: { memmon: settings }, execArgv: [], env: {}, stdout: true, stderr: true,
        resourceLimits: { maxYoungGenerationSizeMb: 1, codeRangeSizeMb: 16 },
    }).on('error', () => Atomics.compareExchange(settings.shared, STATE, WATCHDOG_IS_IN, IDLE)).unref();
}

// The main thread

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

/** Says when a listing is worth its pause. Sizes are of the old generation and the external memory together. */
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
        if (Atomics.compareExchange(shared, STATE, IDLE, ENDING) === WATCHDOG_IS_IN)
            Atomics.wait(shared, STATE, WATCHDOG_IS_IN, 5 * EXIT_PATIENCE_MS);
        Atomics.store(shared, STATE, ENDING);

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
