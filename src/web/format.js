// Figures and names as people read them.

export const UNKNOWN = '–';

const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
/** @type {[string, number][]} */
const TIME_UNITS = [['d', 86400], ['h', 3600], ['min', 60]];

/** @param {Figure | undefined} value @returns {value is number} */
export function known(value) {
    return typeof value === 'number';
}

/** @param {Figure | undefined} bytes @param {number} [largestUnit] in bytes */
export function size(bytes, largestUnit = 2 ** 60) {
    if (!known(bytes))
        return UNKNOWN;
    let unit = 0;
    for (; Math.abs(bytes) >= 1023.5 && 1024 ** unit < largestUnit; unit++)
        bytes /= 1024;
    return `${Number(bytes.toFixed(unit === 0 || Math.abs(bytes) >= 100 ? 0 : 1))} ${SIZE_UNITS[unit]}`;
}

/**
 * A leak of 300 bytes a second is easier to judge as 1 MiB an hour.
 * @param {Figure | undefined} perSecond
 */
export function rate(perSecond) {
    if (!known(perSecond))
        return UNKNOWN;
    const megabytes = Math.abs(perSecond) / 2 ** 20;
    return megabytes >= 1 ? `${size(perSecond)}/s`
        : megabytes * 60 >= 1 ? `${size(perSecond * 60)}/min` : `${size(perSecond * 3600)}/h`;
}

/** @param {Figure | undefined} seconds */
export function duration(seconds) {
    if (!known(seconds))
        return UNKNOWN;
    const [name, length] = TIME_UNITS.find((unit) => seconds >= 1.5 * unit[1]) || ['s', 1];
    return `${count(seconds / length)} ${name}`;
}

/** @param {Figure | undefined} number */
export function count(number) {
    return known(number) ? Math.round(number).toLocaleString('en') : UNKNOWN;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
    const share = whole > 0 ? 100 * part / whole : 0;
    return `${share.toFixed(share > 0 && share < 10 ? 1 : 0)}%`;
}

/** @param {number} unixSeconds */
export function moment(unixSeconds) {
    return new Date(unixSeconds * 1000).toLocaleString([], {
        month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hour12: false,
    });
}

/**
 * Spells out control characters and direction overrides, with which a name could disguise itself or its neighbours.
 * @param {string | null | undefined} name
 */
export function visible(name) {
    return (name || '').replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
        (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** @param {string} path */
export function lastComponent(path) {
    return path.slice(path.lastIndexOf('/') + 1) || path;
}

/** @param {Kind} kind @param {Labels} labels @returns {string} */
export function nameOf(kind, labels) {
    switch (kind) {
    case 'host':
        return 'The host';
    case 'cgroup':
        if (labels.container_name)
            return `${podName(labels)}/${visible(labels.container_name)}`;
        if (labels.pod_name && !labels.container_id)
            return podName(labels);
        return visible(lastComponent(labels.cgroup || '')).replace(/([0-9a-f]{12})[0-9a-f]{20,}/, '$1');
    case 'group':
        return visible(labels.group);
    case 'pool':
        return `${visible(labels.pool)} of ${nameOf('process', labels)}`;
    default:
        return visible(labels.program || labels.comm) || (labels.pid ? `PID ${labels.pid}` : 'An unknown process');
    }
}

/**
 * As "namespace/name", or empty.
 * @param {Labels} labels
 */
export function podName({ pod_namespace: space, pod_name: name }) {
    return name ? `${visible(space)}/${visible(name)}` : '';
}

/**
 * The owner of a limit that processes share, or null for another kind.
 * @param {Limit} limit
 */
export function sharedBy({ limit_kind: kind, limit_cgroup: cgroup }) {
    return cgroup ? nameOf('cgroup', { cgroup }) : kind === 'host' || kind === 'commit' ? 'the host' : null;
}

/** @param {Limit} limit */
export function limitPhrase(limit) {
    const bytes = size(limit.limit_bytes), owner = sharedBy(limit);
    const flag = limit.limit_kind === 'rlimit_as' ? 'v' : limit.limit_kind === 'rlimit_data' && 'd';

    return owner ? `the ${bytes} ${limit.limit_kind === 'commit' ? 'commit ' : ''}limit of ${owner}`
        : `its ${bytes} limit${flag ? ` (ulimit -${flag})` : ''}`;
}

/**
 * The user's own line and its callers, or all frames if no line is the user's.
 * @param {Stack} stack
 */
export function ownFrames({ frames, site }) {
    return typeof site === 'number' ? frames.filter((frame) => !frame.library) : frames;
}

/** @param {Frame} frame */
export function frameName(frame) {
    return visible(frame.function || `${frame.module || 'unknown'}+${frame.offset || '?'}`);
}

/** @param {Frame} frame */
export function framePlace(frame) {
    return visible(frame.file ? lastComponent(frame.file) + (frame.line ? `:${frame.line}` : '') : frame.module);
}
