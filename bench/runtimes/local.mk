EXTRA_DIST += bench/runtimes/runtime_costs.py bench/runtimes/orders.py bench/runtimes/orders.js \
	bench/runtimes/orders.go
