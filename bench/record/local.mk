EXTRA_DIST += bench/record/record.py bench/record/speed.py bench/record/workloads.py
