EXTRA_DIST += bench/page/page_speed.py
