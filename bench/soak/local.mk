EXTRA_DIST += bench/soak/soak.py bench/soak/soak_load.py
