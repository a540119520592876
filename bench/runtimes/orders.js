// Handles as many orders as its first argument says, and keeps the latest 100,000. With a second, it then waits
// for input.
'use strict';

// Global, or it would be collected once the last order is done.
const kept = globalThis.kept = new Array(100000).fill(null);

function handle(number) {
    const order = { id: number, lines: Array.from({ length: 20 }, (_, line) => ({ line, note: `note ${line}` })) };
    const parsed = JSON.parse(Buffer.from(JSON.stringify(order)).toString());

    kept[number % kept.length] = parsed.lines.slice(10);
}

function serve(first) {
    for (let number = first; number < first + 100; number++)
        handle(number);
    if (first < Number(process.argv[2]))
        setImmediate(serve, first + 100);
    else if (process.argv[3])
        process.stdout.write('0\n', () => process.stdin.resume());
}

serve(0);
