EXTRA_DIST += bench/soak/run bench/soak/job bench/soak/soak.py bench/soak/soak_load.py bench/soak/soak_service.py
