// An Express site on the port in its argument, with one route that keeps LEAK_BYTES of each request.
'use strict';

const express = require('express');

const visits = [];

express().use(express.json()).get('/', function front(request, response) { // planted
    visits.push(new Array(process.env.LEAK_BYTES / 8).fill(request.path));
    response.json({ rows: Array.from({ length: 10 }, (_, row) => `<li>${row}`) });
}).listen(Number(process.argv[2]), '127.0.0.1');
