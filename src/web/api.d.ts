// The parts of the JSON API that the page uses. For the type checker only.

type Figure = number | null;
type Kind = 'host' | 'cgroup' | 'group' | 'process' | 'pool';
type Trend = 'learning' | 'steady' | 'growing';
type Level = 'none' | 'warning' | 'critical';

interface Labels {
    pid?: number | null;
    comm?: string | null;
    program?: string | null;
    group?: string | null;
    cgroup?: string | null;
    unit?: string | null;
    pool?: string | null;
    container_id?: string | null;
    pod_uid?: string | null;
    pod_namespace?: string | null;
    pod_name?: string | null;
    container_name?: string | null;
}

interface Limit {
    limit_bytes?: Figure;
    limit_kind?: string | null;
    limit_cgroup?: string | null;
}

interface Forecast {
    trend?: Trend;
    alert?: Level;
    growth_bytes_per_second?: Figure;
    time_to_limit_seconds?: Figure;
    headroom_bytes?: Figure;
    doubling_seconds?: Figure;
}

// A field that does not apply to a kind is absent, and one that is unknown is null.
interface Subject extends Labels, Limit, Forecast {
    [field: `${string}_${'bytes' | 'seconds' | 'total' | 'processes'}`]: Figure | undefined;
    processes?: Figure;
    user?: string | null;
    runtime?: string;
    agent?: string | null;
    jvm_problem?: string | null;
    sparkline?: number[];
    growers?: Subject[];
    ending?: string | null;
}

interface Rising extends Subject {
    rise_bytes_per_second: number;
}

interface Why {
    cause: string | null;
    summary: string;
    next: string | null;
}

interface Part {
    kind: string;
    name: string | null;
    pid: Figure;
    bytes: Figure[];
}

interface Division {
    times: number[];
    bytes: Figure[];
    parts: Part[];
    marks: (Labels & { time: number; kind: string; count: number })[];
}

interface Version {
    version: string | null;
    pid: number;
    start_time_seconds: number;
    ran_seconds: number;
    starts: number;
    ending: string | null;
    level_bytes: Figure;
    peak_bytes: Figure;
    growth_bytes_per_second: Figure;
}

type Comparison = { by: string; age_seconds: number; versions: Version[] };
type Advice = Record<'limit_bytes' | 'request_bytes' | 'own_limit_bytes', Figure> & { summary: string };

type Listing = { time: number; total: number } & Record<'processes' | 'groups' | 'cgroups' | 'pools', Subject[]>;

interface Daemon {
    withheld?: string;
    version: string;
    hostname: string | null;
    start_time_seconds: number;
    history_seconds: number;
    runtimes: { name: string; language: string; agent_environment: string | null }[];
}

interface Alert extends Labels, Limit {
    alert: Level;
    time_to_limit_seconds?: Figure;
    reason: string;
    growers: Subject[];
    why: Why;
}

type Alerts = { time: number; alerts: Alert[]; rising: Rising[] };

interface Point {
    time: number;
    consumption_bytes: number;
}

interface Frame {
    function: string | null;
    file: string | null;
    line: number | null;
    module: string | null;
    offset: string | null;
    library?: boolean;
    language?: string;
}

interface Stack {
    bytes: number;
    objects: number | null;
    growth_bytes_per_second: Figure;
    type: string | null;
    frames: Frame[];
    site?: number | null;
    source?: string;
    cut?: boolean;
}

type SizeClass = Record<'max_bytes' | 'live' | 'births' | 'deaths', number>;

interface Heap {
    withheld?: string;
    view: string;
    sampling: boolean;
    problem: string | null;
    sample_bytes: number;
    dropped_samples: number;
    live_bytes: number;
    time: number;
    attach_time?: number | null;
    size_classes: SizeClass[];
    stacks: Stack[];
    symbols_pending?: boolean;
    missing_names?: { message: string }[];
}

interface Incident extends Labels, Limit {
    used_bytes: Figure;
    has_first: boolean;
    id: string;
    time: number;
    first_time: number;
    count: number;
    kind: string;
    killer: string | null;
    victim: string;
    oom_error: string | null;
    consumption_bytes: Figure;
    has_heap: boolean;
}

interface WholeIncident extends Incident {
    withheld?: string;
    process: Subject | null;
    forecast: Forecast | null;
    why: Why | null;
    history_subject: string | null;
    history: Point[];
    limit_history: Point[];
    neighbours: Subject[];
    heap: Heap | null;
    heap_views: Record<string, Heap> | null;
}
