// A shop that takes 250 orders a second, with temporaries and a full cache. Its argument names a leak.
'use strict';

const mode = process.argv[2], prices = new Map(), watchers = [], receipts = [];

function lookUp(article) {
    if (!prices.has(article))
        prices.set(article, new Array(400).fill(article));
    if (prices.size > 4000)
        prices.delete(prices.keys().next().value);
}

function watch(number) {
    const history = new Array(200).fill(number);
    watchers.push(() => history.length);
}

function keepReceipt(number) {
    receipts.push(Buffer.alloc(10000, number)); // buffer
}

let orders = 0;
function takeOrders() {
    for (const last = orders + 25; orders < last; orders++) {
        JSON.parse(JSON.stringify({ orders, lines: new Array(30).fill('line') }));
        lookUp(Math.floor(8000 * Math.random()));
        Buffer.alloc(10000);
        if (mode === 'closure')
            watch(orders);
        else if (mode === 'buffer' && orders % 5 === 0)
            keepReceipt(orders);
    }
}

for (let article = 0; article < 4000; article++)
    lookUp(article);
setInterval(takeOrders, 100);
